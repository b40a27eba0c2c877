package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/client"
)

func installCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "install NAME [--erase | --cancel]",
		Short: "Netboot a new machine, or permit one install over whatever its disk holds",
		Long: "Without --erase, have the BMC of a new machine boot it from the network. Only a blank disk is then installed.\n\n" +
			"With --erase, permit one install over whatever the machine's disk holds. A machine that is waiting starts at once. " +
			"Any other machine starts when it next boots from the network; if it has a BMC, that boot is triggered now. " +
			"Until then nothing changes, and --cancel withdraws the permit.\n\n" +
			"A member of the cluster is replaced instead: it is drained and leaves the cluster first. --cancel works until the drain ends.",
		Example: "  pilotlight install w1\n  pilotlight install w1 --erase\n  pilotlight install w1 --cancel\n" +
			"  pilotlight install w1 --erase --yes && pilotlight wait w1",
	}
	erase := cmd.Flags().Bool("erase", false, "destroy what is on the disk")
	cancel := cmd.Flags().Bool("cancel", false, "withdraw the permit to erase the disk")
	cmd.MarkFlagsMutuallyExclusive("erase", "cancel")
	leaveFlags(cmd)
	return withMachine(cmd, isListed, func(daemon *client.Client, m inventory.MachineView) error {
		switch {
		case *cancel:
			if _, err := daemon.CancelErase(cmd.Context(), m.Name); err != nil {
				return err
			}
			return showErase(cmd, daemon, m)
		case !*erase:
			return netbootNew(cmd, daemon, m)
		}
		if m.Status.Hardware == nil && m.BMC != nil && m.Status.Phase == inventory.PhaseNew {
			return fmt.Errorf("%s has not shown its disks yet; run `pilotlight install %[1]s` to boot it from the network first", m.Name)
		}
		if m.Status.Disk == nil {
			return fmt.Errorf("%s has no target disk yet: %s", m.Name, term.Printable(m.Status.Message))
		}
		impact, err := daemon.Impact(cmd.Context(), m.Name)
		if err != nil {
			return err
		} else if impact.Member {
			return leave(cmd, daemon, inventory.ChoreReplace, m)
		}
		if err := confirmErase(cmd, m, impact); err != nil {
			return err
		}
		if m, err = daemon.Erase(cmd.Context(), m.Name, m.Status.Disk); err != nil {
			return err
		} else if m.Status.Chore != nil { // It has joined since the question was asked.
			return awaitLeaving(cmd, daemon, inventory.ChoreReplace, m)
		}
		return showErase(cmd, daemon, m)
	})
}

// showErase prints the timeline since the permit was given or withdrawn, which includes what the BMC did.
func showErase(cmd *cobra.Command, daemon *client.Client, m inventory.MachineView) error {
	timeline, err := daemon.Timeline(cmd.Context(), m.Name)
	if err != nil {
		return err
	}
	var since []inventory.Entry
	for _, entry := range timeline {
		if entry.Event == inventory.EventOperator || entry.Event == inventory.EventPermit {
			since = nil
		}
		since = append(since, entry)
	}
	for _, entry := range since {
		term.Linef(cmd.OutOrStdout(), "%s: %s", m.Name, entry.Message)
	}
	return nil
}

// netbootNew asks first if the machine is on, since a new machine may be running anything.
func netbootNew(cmd *cobra.Command, daemon *client.Client, m inventory.MachineView) error {
	const orErase = "to install over a disk that holds something, add --erase"
	if m.Status.Phase != inventory.PhaseNew {
		return fmt.Errorf("%s is %s, not new; %s", m.Name, m.Status.Phase, orErase)
	} else if m.BMC == nil {
		return fmt.Errorf("%s has no bmc in the rack file, so boot it from the network yourself; %s", m.Name, orErase)
	}
	status, err := daemon.Power(cmd.Context(), m.Name)
	if err != nil {
		return err
	}
	request := inventory.PowerRequest{Action: inventory.PowerOn, Netboot: true}
	if status.State != inventory.PoweredOff {
		request.Action = inventory.PowerCycle
		if err := confirmCut(cmd, m); err != nil {
			return err
		}
	}
	if status, err = daemon.SwitchPower(cmd.Context(), m.Name, request); err != nil {
		return err
	}
	return printResult(cmd, "%s: %s", m.Name, status.Message)
}

func confirmErase(cmd *cobra.Command, m inventory.MachineView, impact inventory.Impact) error {
	disk := m.Status.Disk
	lines := []string{fmt.Sprintf("%s %s. Its disk %s, serial %s, holds %s.",
		m.Name, isNow(m.Status), disk, cmp.Or(disk.Serial, "unknown"), cmp.Or(disk.Contents, "nothing"))}
	lines = append(lines, describeImpact(m.Name, impact)...)
	if hardware := m.Status.Hardware; hardware != nil {
		if err := hardware.Fit(*disk); err != nil {
			lines = append(lines, "With the hardware last reported, the install would then wait: "+err.Error()+".")
		}
	}
	if m.BMC != nil {
		lines = append(lines, "Unless "+m.Name+" is in the live system, its BMC will cut its power and boot it from the network.")
	}
	return confirm(cmd, "Erase the disk of "+m.Name+"?", "nothing will be erased", lines...)
}
