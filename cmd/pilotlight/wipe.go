package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/server/client"
)

func wipeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wipe NAME [--disk DISK... | --all-disks | --cancel]",
		Short: "Erase disks of a retired machine, and verify and record that",
		Long: "Erase disks of a machine that `pilotlight remove` has retired, by each drive's own secure erase if it has one, " +
			"and otherwise with zeros. The machine boots from the network for that, by its BMC if it has one, and then powers off. " +
			"It stays retired. The command fails unless every disk was erased and verified.\n\n" +
			"Without a flag, list the machine's disks and the outcome of its last wipe, or follow the wipe that is under way.",
		Example: "  pilotlight wipe w7\n  pilotlight wipe w7 --disk S64HNE0T512345 --disk /dev/sdb\n" +
			"  pilotlight wipe w7 --all-disks --yes\n  pilotlight wipe w7 --cancel",
	}
	names := cmd.Flags().StringArray("disk", nil, "a disk to erase, by serial, WWN or path; can be repeated")
	all := cmd.Flags().Bool("all-disks", false, "erase every disk that is listed")
	cancel := cmd.Flags().Bool("cancel", false, "withdraw the wipe, or stop it")
	cmd.MarkFlagsMutuallyExclusive("disk", "all-disks", "cancel")
	yesFlag(cmd)
	isRetired := func(m inventory.MachineView) bool { return m.Status.Phase == inventory.PhaseRetired }
	return withMachine(cmd, isRetired, func(daemon *client.Client, m inventory.MachineView) error {
		if *cancel {
			return cancelWipe(cmd, daemon, m.Name)
		}
		if _, err := m.DisksToWipe(nil); err != nil {
			return err
		}
		switch named := *all || cmd.Flags().Changed("disk"); {
		case !named && m.Status.Wipe.UnderWay():
			return followWipe(cmd, m, false)
		case !named:
			return listDisks(cmd, m)
		}
		disks, err := chooseDisks(m, *names, *all)
		if err != nil {
			return err
		}
		if err := confirm(cmd, "Wipe "+m.Name+"?", "nothing will be erased", describeWipe(m, disks)...); err != nil {
			return err
		}
		if m, err = daemon.Wipe(cmd.Context(), m.Name, disks); err != nil {
			return err
		}
		return followWipe(cmd, m, *all)
	})
}

func cancelWipe(cmd *cobra.Command, daemon *client.Client, name string) error {
	m, err := daemon.CancelWipe(cmd.Context(), name)
	if err == nil && m.Status.Wipe != nil {
		for _, d := range m.Status.Wipe.Disks {
			printDiskWipe(cmd, name, d)
		}
	}
	return err
}

func listDisks(cmd *cobra.Command, m inventory.MachineView) error {
	t := term.NewTable(cmd.OutOrStdout())
	t.Wide = true // A serial that is cut names nothing.
	t.Header("PATH", "SERIAL", "WWN", "SIZE", "KIND", "MODEL")
	for _, d := range m.Status.Hardware.Disks {
		t.Row(d.Path, cmp.Or(d.Serial, "-"), cmp.Or(d.WWN, "-"), fmt.Sprintf("%.1f GB", float64(d.SizeBytes)/1e9),
			cmp.Or(string(d.Kind), "-"), cmp.Or(d.Model, "-"))
	}
	if err := t.Flush(); err != nil {
		return err
	}
	if wipe := m.Status.Wipe; wipe != nil {
		term.Linef(cmd.OutOrStdout(), "The wipe that %s armed at %s:", wipe.By, wipe.ArmedAt.UTC().Format("2006-01-02 15:04 UTC"))
		for _, d := range wipe.Disks {
			printDiskWipe(cmd, m.Name, d)
		}
	}
	term.Linef(cmd.ErrOrStderr(), "These are the disks as of the last network boot. To erase some, run "+
		"`pilotlight wipe %s --disk DISK`, with a serial, WWN or path for each, or add --all-disks.", m.Name)
	return nil
}

// chooseDisks resolves each name against the disks that were last reported.
func chooseDisks(m inventory.MachineView, names []string, all bool) ([]inventory.Disk, error) {
	var disks []inventory.Disk
	if all {
		disks = m.Status.Hardware.Disks
	}
	for _, name := range names {
		matches := inventory.FilterDisks(m.Status.Hardware.Disks, func(d inventory.Disk) bool {
			return name != "" && (name == d.Serial || strings.EqualFold(name, d.WWN) || name == d.Path || slices.Contains(d.Links, name))
		})
		if len(matches) > 1 {
			return nil, fmt.Errorf("%q matches %d disks of %s; name each by its WWN or path", name, len(matches), m.Name)
		}
		if len(matches) == 0 {
			return nil, fmt.Errorf("%s has no disk with the serial, WWN or path %q; `pilotlight wipe %[1]s` lists its disks", m.Name, name)
		}
		disks = append(disks, matches[0])
	}
	if len(disks) == 0 {
		return nil, fmt.Errorf("%s has reported no disks", m.Name)
	}
	return m.DisksToWipe(disks)
}

func describeWipe(m inventory.MachineView, disks []inventory.Disk) []string {
	lines := []string{"Everything on these disks of " + m.Name + " will be destroyed:"}
	for _, d := range disks {
		lines = append(lines, fmt.Sprintf("  %s, %s", d, d.Identity()))
	}
	for _, d := range otherDisks(m, disks) {
		lines = append(lines, fmt.Sprintf("%s, %s, is left as it is.", d, d.Identity()))
	}
	for _, d := range m.Status.Hardware.Unusable {
		lines = append(lines, d+" is read-only or removable, and cannot be wiped.")
	}
	if m.BMC != nil {
		return append(lines, "Its BMC will cut its power and boot it from the network. It powers off afterwards.")
	}
	return append(lines, "It has no BMC, so boot it from the network within the hour. It powers off afterwards.")
}

func otherDisks(m inventory.MachineView, named []inventory.Disk) []inventory.Disk {
	return inventory.FilterDisks(m.Status.Hardware.Disks, func(d inventory.Disk) bool { return !slices.ContainsFunc(named, d.SameAs) })
}

func printDiskWipe(cmd *cobra.Command, name string, d inventory.DiskWipe) {
	term.Linef(cmd.OutOrStdout(), "%s: %s: %s", name, d.Disk.Identity(), d)
}

// followWipe prints the progress of the wipe that armed shows, until that ends. If it was
// meant for all disks, a disk that the machine has gained since its last report is a failure.
func followWipe(cmd *cobra.Command, armed inventory.MachineView, all bool) error {
	if armed.Status.Wipe == nil {
		return fmt.Errorf("%s is no longer retired", armed.Name)
	}
	shown := make([]string, len(armed.Status.Wipe.Disks))
	var message string
	// No machine has the empty name, so no message is printed but those below.
	return followMachines(cmd, []string{""}, func(rack rackUpdate) (bool, error) {
		m, _ := collect.Find(rack.Machines, func(m inventory.MachineView) bool { return m.Name == armed.Name })
		wipe := m.Status.Wipe
		if wipe == nil || !wipe.ArmedAt.Equal(armed.Status.Wipe.ArmedAt) {
			return true, fmt.Errorf("that wipe of %s is no longer in its status; see `pilotlight explain %[1]s`", armed.Name)
		}
		if now := wipeMessage(m.Status); now != message {
			if message = now; message != "" {
				term.Linef(cmd.OutOrStdout(), "%s: %s", m.Name, message)
			}
		}
		for i, d := range wipe.Disks {
			if line := d.String(); line != shown[i] {
				shown[i] = line
				printDiskWipe(cmd, m.Name, d)
			}
		}
		if wipe.UnderWay() {
			return false, nil
		}
		return true, wipeOutcome(cmd, m, all)
	})
}

// wipeMessage says what the wipe waits for, if that is not its disks.
func wipeMessage(status inventory.MachineStatus) string {
	switch {
	case status.Wipe.UnderWay() && status.Diagnosis != nil:
		return status.Diagnosis.Reason + "; " + status.Diagnosis.Next
	case status.Wipe.State == inventory.WipeArmed:
		return status.Message
	}
	return ""
}

func wipeOutcome(cmd *cobra.Command, m inventory.MachineView, all bool) error {
	wipe := m.Status.Wipe
	if wipe.State != inventory.WipeSucceeded {
		return fmt.Errorf("%d of %d disk(s) of %s were not erased and verified", len(wipe.Disks)-wipe.Erased(), len(wipe.Disks), m.Name)
	}
	others := otherDisks(m, collect.Map(wipe.Disks, func(d inventory.DiskWipe) inventory.Disk { return d.Disk }))
	if all && len(others) > 0 {
		return fmt.Errorf("%s also has %s, which it had not reported before, so that was not erased; run the command again",
			m.Name, strings.Join(collect.Map(others, inventory.Disk.String), " and "))
	}
	unusable := m.Status.Hardware.Unusable
	if all && len(unusable) > 0 {
		return fmt.Errorf("%s also has %s, which is read-only or removable, and so was not erased", m.Name, strings.Join(unusable, " and "))
	}
	return printResult(cmd, "%s: %d disk(s) erased and verified, and %d left as they were; it powers off, and stays retired",
		m.Name, len(wipe.Disks), len(others)+len(unusable))
}
