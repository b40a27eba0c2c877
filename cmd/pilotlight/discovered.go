package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/server/client"
)

func discoveredCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "discovered [NAME...]",
		Short: "Print rack-file entries for the machines that discovery has found",
		Long: "Print rack-file entries for the machines that discovery has found, or for those named. " +
			"Put them under machines, name them and apply the file. Each then restarts and, if its disk is blank, is installed.",
		Example:           "  pilotlight discovered found-k3v7qa\n  pilotlight discovered --forget",
		Args:              cobra.ArbitraryArgs,
		ValidArgsFunction: machineNames(isDiscovered),
	}
	forget := cmd.Flags().Bool("forget", false, "remove the named machines, or all, from the list; a machine that still runs reappears")
	return withClient(cmd, func(daemon *client.Client, names []string) error {
		if *forget {
			return forgetDiscovered(cmd, daemon, names)
		}
		machines, err := daemon.Machines(cmd.Context())
		if err != nil {
			return err
		}
		machines = collect.Filter(machines, func(m inventory.MachineView) bool { return isDiscovered(m) && allows(names, m.Name) })
		for _, name := range names {
			if !slices.Contains(namesOf(machines), name) {
				return fmt.Errorf("no discovered machine is named %q; see `pilotlight machines`", name)
			}
		}
		if len(machines) == 0 {
			return errors.New("no machine has been discovered; set `discovery: true` in the rack file, and boot one from the network")
		}
		for _, m := range machines {
			entry, err := m.Entry()
			if err != nil {
				return err
			}
			if _, err := cmd.OutOrStdout().Write(entry); err != nil {
				return err
			}
		}
		return nil
	})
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
