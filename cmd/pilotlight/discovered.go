package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/merge"
	"github.com/pilotlight/pilotlight/server/client"
)

func discoveredCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "discovered [NAME...]",
		Short: "Print rack-file entries for the machines that discovery has found",
		Long: "Print rack-file entries for the machines that discovery has found, or for those named. " +
			"Put them under machines, name them and apply the file. Each then restarts and, if its disk is blank, is installed. " +
			"--into fills in the entries that they match by BMC address or switch port, and appends the other machines.",
		Example:           "  pilotlight discovered found-k3v7qa\n  pilotlight discovered --into rack.yaml\n  pilotlight discovered --forget",
		Args:              cobra.ArbitraryArgs,
		ValidArgsFunction: machineNames(isDiscovered),
	}
	forget := cmd.Flags().Bool("forget", false, "remove the named machines, or all, from the list; a machine that still runs reappears")
	into := intoFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("forget", "into")
	return withClient(cmd, func(daemon *client.Client, names []string) error {
		if *forget {
			return forgetDiscovered(cmd, daemon, names)
		}
		machines, err := daemon.Machines(cmd.Context())
		if err != nil {
			return err
		}
		awaitsPort := slices.ContainsFunc(machines, func(m inventory.MachineView) bool { return len(m.MACs) == 0 && len(m.SwitchPorts) > 0 })
		machines = collect.Filter(machines, func(m inventory.MachineView) bool { return isDiscovered(m) && allows(names, m.Name) })
		for _, name := range names {
			if !slices.Contains(namesOf(machines), name) {
				return fmt.Errorf("no discovered machine is named %q; see `pilotlight machines`", name)
			}
		}
		if len(machines) == 0 {
			return errors.New("no machine has been discovered; set `discovery: true` in the rack file, and boot one from the network")
		}
		if *into != "" {
			return mergeDiscovered(cmd, *into, machines, awaitsPort && len(names) == 0)
		}
		entries, err := entriesOf(machines)
		if err == nil {
			_, err = cmd.OutOrStdout().Write(entries)
		}
		return err
	})
}

func entriesOf(machines []inventory.MachineView) (entries []byte, err error) {
	for _, m := range machines {
		entry, err := m.Entry()
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry...)
	}
	return entries, nil
}

// lldpDelay covers a switch's 30 seconds between announcements, and the agent's between reports.
const lldpDelay = 75 * time.Second

// mergeDiscovered writes no BMC's address, since a password would then go where a machine has said.
func mergeDiscovered(cmd *cobra.Command, path string, machines []inventory.MachineView, awaitPorts bool) error {
	options := merge.Options{Reported: map[string]inventory.Identity{}}
	var ready []inventory.MachineView
	for _, m := range machines {
		reported := m.Reported()
		// It would be appended beside the entry that it is about to match.
		if awaitPorts && len(reported.SwitchPorts) == 0 && time.Since(m.Status.Since) < lldpDelay {
			term.Linef(cmd.OutOrStdout(), "Left out %s, which may not have heard its switch yet; try again in a minute, or name it.", m.Name)
		} else {
			ready, options.Reported[m.Name] = append(ready, m), reported
		}
	}
	entries, err := entriesOf(ready)
	if err != nil {
		return err
	}
	if err := mergeInto(cmd, path, append([]byte("machines:\n"), entries...), options); err != nil || len(ready) == 0 {
		return err
	}
	return printResult(cmd, "Nothing verifies what a machine reports. Check a control plane's serial against its label before you apply.")
}

func forgetDiscovered(cmd *cobra.Command, daemon *client.Client, names []string) error {
	if len(names) == 0 {
		forgotten, err := daemon.ForgetAllDiscovered(cmd.Context())
		if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "forgot %d discovered machine(s)\n", len(forgotten))
		}
		return err
	}
	for _, name := range names {
		if err := daemon.ForgetDiscovered(cmd.Context(), name); err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), "forgot", name)
	}
	return nil
}
