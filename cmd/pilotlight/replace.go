package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/client"
)

func replaceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replace NAME | --drifted",
		Short: "Rebuild a machine, dead or alive, on the same or new hardware",
		Long: "Drain a machine, take it out of etcd and the cluster, revoke its identity, and install it again with the same name, " +
			"address and roles. For new hardware, apply its macs and disk first. The command ends when the machine has left. " +
			"With --drifted, it reinstalls each machine whose changes need that, and waits for one to be ready before the next.",
		Example: "  pilotlight replace cp1 && pilotlight wait cp1\n  pilotlight replace w7 --force --yes\n  pilotlight replace --drifted",
	}
	drifted := cmd.Flags().Bool("drifted", false, "all machines whose changes need a reinstall, one at a time")
	withLeave(cmd, inventory.ChoreReplace)
	oneName, replaceOne := cmd.Args, cmd.RunE
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if *drifted && len(args) > 0 {
			return errors.New("give a name or --drifted, not both")
		} else if *drifted {
			return nil
		}
		return oneName(cmd, args)
	}
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if !*drifted {
			return replaceOne(cmd, args)
		}
		daemon, err := clientOf(cmd)
		if err != nil {
			return err
		}
		return replaceDrifted(cmd, daemon)
	}
	return cmd
}

func removeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove NAME",
		Short: "Retire a machine, dead or alive",
		Long: "Drain a machine, take it out of etcd and the cluster, and revoke its identity. If it is alive, it deletes the " +
			"cluster's keys and powers off. Its disk is not erased. Afterwards, drop it from the rack file.",
		Example: "  pilotlight remove w7",
	}
	return withLeave(cmd, inventory.ChoreRemove)
}

// withLeave makes cmd a command that takes one machine out of the cluster.
func withLeave(cmd *cobra.Command, kind inventory.ChoreKind) *cobra.Command {
	leaveFlags(cmd)
	return withMachine(cmd, isListed, func(daemon *client.Client, m inventory.MachineView) error { return leave(cmd, daemon, kind, m) })
}

func leaveFlags(cmd *cobra.Command) {
	cmd.Flags().Bool("force", false, "skip the drain, and continue if the BMC fails to cut the power; etcd's quorum is still protected")
	yesFlag(cmd)
}

// leave replaces or removes a machine, and follows it until it has left the cluster. cmd must have the leaveFlags.
func leave(cmd *cobra.Command, daemon *client.Client, kind inventory.ChoreKind, m inventory.MachineView) error {
	var opts client.LeaveOptions
	opts.Force, _ = cmd.Flags().GetBool("force")
	start, question := daemon.Remove, "Remove "+m.Name+"?"
	outcome := []string{m.Name + " then powers off with its disk as it is, and only a reinstall brings it back."}
	if kind == inventory.ChoreReplace {
		opts.Disk = m.Status.Disk
		start, question, outcome = daemon.Replace, "Replace "+m.Name+"?", describeReplacement(m)
	}
	if !hasYes(cmd) {
		impact, err := daemon.Impact(cmd.Context(), m.Name)
		if err != nil {
			return err
		}
		if err := confirm(cmd, question, "nothing has changed", append(describeLeaving(m, impact, opts.Force), outcome...)...); err != nil {
			return err
		}
	}
	if _, err := start(cmd.Context(), m.Name, opts); err != nil {
		return err
	}
	return awaitLeaving(cmd, daemon, kind, m)
}

func describeReplacement(m inventory.MachineView) []string {
	lines := []string{"Its successor is installed if its disk is blank, and otherwise waits for you."}
	if disk := m.Status.Disk; disk != nil {
		lines[0] = fmt.Sprintf("Its disk %s, serial %s, will be erased. It holds %s.",
			disk, cmp.Or(disk.Serial, "unknown"), cmp.Or(disk.Contents, "nothing"))
	}
	if m.BMC != nil {
		lines = append(lines, "Its BMC will cut its power and boot it from the network.")
	}
	return lines
}

func describeLeaving(m inventory.MachineView, impact inventory.Impact, force bool) []string {
	how := "be drained and leave the cluster"
	if force {
		how = "leave the cluster, and its pods will end without a drain"
	}
	lines := []string{fmt.Sprintf("%s (%s) %s. It will %s.", m.Name, joined(m.Roles), isNow(m.Status), how)}
	lines = append(lines, describeImpact(m.Name, impact)...)
	switch {
	case impact.Fencing == inventory.FenceByHand:
		return append(lines, "Its agent is not connected, and the rack has no BMC for its hardware.",
			"Make sure that it is off: its pods start elsewhere once its Node is deleted.")
	case impact.Fencing == inventory.FenceByBMC && force:
		return append(lines, "Its agent is not connected, so its BMC will power it off before its Node is deleted.",
			"With --force, the Node is deleted even if the BMC fails.")
	case impact.Fencing == inventory.FenceByBMC:
		return append(lines, "Its agent is not connected. If its Node is not Ready, its BMC will power it off before the Node is deleted.")
	}
	return lines
}

// awaitLeaving also fails if someone calls the chore off.
func awaitLeaving(cmd *cobra.Command, daemon *client.Client, kind inventory.ChoreKind, before inventory.MachineView) error {
	if err := awaitChores(cmd, kind, []string{before.Name}); err != nil {
		return err
	}
	after, err := daemon.Machine(cmd.Context(), before.Name)
	if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Status == http.StatusNotFound {
		err = printResult(cmd, "%s: it has left the cluster, and its address is free; its disk is not erased", before.Name)
	} else if err == nil && after.Status.AgentKey != "" && after.Status.AgentKey == before.Status.AgentKey {
		err = fmt.Errorf("the %s of %s was called off", kind, before.Name)
	}
	return err
}
