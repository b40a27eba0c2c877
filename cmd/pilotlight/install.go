package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/client"
)

func installCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "install MACHINES [--erase | --cancel]",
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
	d := departureFlags(cmd, inventory.ChoreReplace)
	check := func(m inventory.MachineView) error {
		switch {
		case *cancel && m.Status.Erase == nil:
			return unlessNamed{notMeant{errors.New("no erase is armed")}}
		case *cancel:
			return nil
		case *erase:
			return cmp.Or(checkListed(m), checkHasDisk(m), checkNotSetAside(m))
		}
		return checkCanNetboot(m)
	}
	return withMachines(cmd, check, func(daemon *client.Client, machines []inventory.MachineView) error {
		if *erase {
			return eraseDisks(d, daemon, machines)
		} else if !*cancel {
			return netbootNew(cmd, daemon, machines)
		}
		var failed error
		for _, m := range machines {
			if _, err := daemon.CancelErase(cmd.Context(), m.Name); err != nil {
				failed = errors.Join(failed, err)
			} else {
				failed = errors.Join(failed, showErase(cmd, daemon, m))
			}
		}
		return failed
	})
}

func checkHasDisk(m inventory.MachineView) error {
	if m.Status.Hardware == nil && m.BMC != nil && m.Status.Phase == inventory.PhaseNew {
		return fmt.Errorf("%s has not shown its disks yet; run `pilotlight install %[1]s` to boot it from the network first", m.Name)
	} else if m.Status.Disk == nil {
		return fmt.Errorf("%s has no target disk yet: %s", m.Name, term.Printable(m.Status.Message))
	}
	return nil
}

// eraseDisks asks once for the machines that are in no cluster, and once more for the members, which are replaced.
func eraseDisks(d *departure, daemon *client.Client, machines []inventory.MachineView) error {
	cmd := d.cmd
	var members, others []inventory.MachineView
	var details []string
	for _, m := range machines {
		switch impact, err := daemon.Impact(cmd.Context(), m.Name); {
		case err != nil:
			return err
		case impact.Member:
			members = append(members, m)
		default:
			others, details = append(others, m), append(details, describeErase(m, impact)...)
		}
	}
	if len(others) > 0 {
		if err := confirm(cmd, "Erase the disk of "+someOf(namesOf(others))+"?", "nothing will be erased", details...); err != nil {
			return err
		}
	}
	if err := d.confirm(daemon, members); err != nil {
		return err
	}
	for _, m := range others {
		after, err := daemon.Erase(cmd.Context(), m.Name, m.Status.Disk)
		if err == nil && after.Status.Chore != nil { // It has joined since the question was asked.
			err = awaitLeaving(cmd, daemon, inventory.ChoreReplace, after)
		} else if err == nil {
			err = showErase(cmd, daemon, m)
		}
		if err != nil {
			return err
		}
	}
	return d.carryOut(daemon, members)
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

func checkCanNetboot(m inventory.MachineView) error {
	const orErase = "to install over a disk that holds something, add --erase"
	if m.Status.Phase != inventory.PhaseNew {
		return notMeant{fmt.Errorf("%s is %s, not new; %s", m.Name, m.Status.Phase, orErase)}
	} else if m.BMC == nil {
		return fmt.Errorf("%s has no bmc in the rack file, so boot it from the network yourself; %s", m.Name, orErase)
	}
	return nil
}

// netbootNew asks first if any machine is on, since a new machine may be running anything.
// A BMC that fails keeps no other machine off.
func netbootNew(cmd *cobra.Command, daemon *client.Client, machines []inventory.MachineView) error {
	var reachable, running []inventory.MachineView
	var failed error
	for i, result := range requestPower(cmd.Context(), daemon, machines, 0, sameRequest(inventory.PowerRequest{Action: "status"})) {
		if result.Error != "" {
			failed = errors.Join(failed, fmt.Errorf("%s: %s", result.Name, result.Error))
		} else if reachable = append(reachable, machines[i]); result.State != inventory.PoweredOff {
			running = append(running, machines[i])
		}
	}
	if len(running) > 0 {
		if err := confirmCut(cmd, running...); err != nil {
			return err
		}
	}
	request := func(m inventory.MachineView) inventory.PowerRequest {
		if slices.Contains(namesOf(running), m.Name) {
			return inventory.PowerRequest{Action: inventory.PowerCycle, Netboot: true}
		}
		return inventory.PowerRequest{Action: inventory.PowerOn, Netboot: true}
	}
	for _, result := range requestPower(cmd.Context(), daemon, coreFirst(reachable), defaultStagger, request) {
		if result.Error != "" {
			failed = errors.Join(failed, fmt.Errorf("%s: %s", result.Name, result.Error))
		} else {
			term.Linef(cmd.OutOrStdout(), "%s: %s", result.Name, result.Message)
		}
	}
	return failed
}

func describeErase(m inventory.MachineView, impact inventory.Impact) []string {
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
	return lines
}
