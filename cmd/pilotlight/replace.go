package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/client"
)

func replaceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replace NAME",
		Short: "Rebuild a machine, dead or alive, on the same or new hardware",
		Long: "Drain a machine, take it out of etcd and the cluster, revoke its identity, and install it again with the same name,\n" +
			"address and roles. For new hardware, apply its macs and disk first. The command ends when the machine has left.",
		Example: "  pilotlight replace cp1 && pilotlight wait cp1\n  pilotlight replace w7 --force --yes",
	}
	return leaving(cmd, replace)
}

// replace follows the machine until it has left the cluster.
func replace(cmd *cobra.Command, daemon *client.Client, m inventory.MachineView, opts client.LeaveOptions) error {
	fate := "Its successor is installed if its disk is blank, and otherwise waits for you."
	if opts.Disk = m.Status.Disk; opts.Disk != nil {
		fate = fmt.Sprintf("Its disk %s, serial %s, will be erased. It holds %s.",
			opts.Disk, cmp.Or(opts.Disk.Serial, "unknown"), cmp.Or(opts.Disk.Contents, "nothing"))
	}
	if m.BMC != nil {
		fate += " Its BMC will cut its power and boot it from the network."
	}
	if err := confirmLeaving(cmd, daemon, m, opts, fate, "Replace it?"); err != nil {
		return err
	}
	if _, err := daemon.Replace(cmd.Context(), m.Name, opts); err != nil {
		return err
	}
	return awaitLeaving(cmd, daemon, inventory.ChoreReplace, m)
}

func removeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove NAME",
		Short: "Retire a machine, dead or alive",
		Long: "Drain a machine, take it out of etcd and the cluster, and revoke its identity. If it is alive, it deletes the\n" +
			"cluster's keys and powers off. Its disk is not erased. Afterwards, drop it from the rack file.",
		Example: "  pilotlight remove w7",
	}
	return leaving(cmd, func(cmd *cobra.Command, daemon *client.Client, m inventory.MachineView, opts client.LeaveOptions) error {
		if err := confirmLeaving(cmd, daemon, m, opts, "It then powers off with its disk as it is, and only a reinstall brings it back.",
			"Remove it?"); err != nil {
			return err
		}
		if _, err := daemon.Remove(cmd.Context(), m.Name, opts); err != nil {
			return err
		}
		return awaitLeaving(cmd, daemon, inventory.ChoreRemove, m)
	})
}

func skipDrainFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("force", false,
		"do not drain it, and go on if its BMC cannot power it off; etcd's quorum is protected all the same")
}

// leaving completes a command that takes one machine out of the cluster.
func leaving(
	cmd *cobra.Command, run func(*cobra.Command, *client.Client, inventory.MachineView, client.LeaveOptions) error,
) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = cobra.ExactArgs(1), onlyFirst(machineNames(isListed))
	force := skipDrainFlag(cmd)
	yesFlag(cmd)
	return withClient(cmd, func(daemon *client.Client, args []string) error {
		m, err := daemon.Machine(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		return run(cmd, daemon, m, client.LeaveOptions{Force: *force})
	})
}

func confirmLeaving(
	cmd *cobra.Command, daemon *client.Client, m inventory.MachineView, opts client.LeaveOptions, fate, question string,
) error {
	how := "be drained and leave the cluster"
	if opts.Force {
		how = "leave the cluster, and its pods will end without a drain"
	}
	if yes, _ := cmd.Flags().GetBool("yes"); yes {
		return nil
	}
	impact, err := daemon.Impact(cmd.Context(), m.Name)
	if err != nil {
		return err
	}
	intro := fmt.Sprintf("%s (%s) %s. It will %s.", m.Name, joined(m.Roles), isNow(m.Status), how)
	lines := slices.Concat([]string{intro}, describeImpact(m.Name, impact),
		describeFencing(impact.Fencing, opts.Force), []string{fate, question})
	return confirm(cmd, "nothing has changed", lines...)
}

func describeFencing(fencing inventory.Fencing, force bool) []string {
	switch {
	case fencing == inventory.FenceByHand:
		return []string{"Its agent is not connected, and the rack has no BMC for its hardware. Make sure that it is off: its pods start elsewhere once its Node is deleted."}
	case fencing == inventory.FenceByBMC && force:
		return []string{"Its agent is not connected, so its BMC will power it off before its Node is deleted. With --force, the Node is deleted even if the BMC fails."}
	case fencing == inventory.FenceByBMC:
		return []string{"Its agent is not connected. If its Node is not Ready, its BMC will power it off before the Node is deleted."}
	}
	return nil
}

// awaitLeaving also fails if someone calls the chore off.
func awaitLeaving(cmd *cobra.Command, daemon *client.Client, kind inventory.ChoreKind, before inventory.MachineView) error {
	if err := awaitChores(cmd, kind, []string{before.Name}); err != nil {
		return err
	}
	after, err := daemon.Machine(cmd.Context(), before.Name)
	if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Status == http.StatusNotFound {
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s: it has left the cluster, and its address is free; its disk is not erased\n", before.Name)
	} else if err == nil && after.Status.AgentKey != "" && after.Status.AgentKey == before.Status.AgentKey {
		err = fmt.Errorf("the %s of %s was called off", kind, before.Name)
	}
	return err
}
