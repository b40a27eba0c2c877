package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/client"
)

func discoveredCommand() *cobra.Command {
	var forget bool
	cmd := &cobra.Command{
		Use:   "discovered [NAME...]",
		Short: "Print rack-file entries for the machines that discovery has found",
		Long: "Print rack-file entries for the machines that discovery has found, or for those named.\n" +
			"Put them under machines, name them and apply the file. Each then restarts and, if its disk is blank, is installed.",
		Example:           "  pilotlight discovered found-k3v7qa\n  pilotlight discovered --forget",
		ValidArgsFunction: machineNames(isDiscovered),
	}
	cmd.Flags().BoolVar(&forget, "forget", false, "take the named machines, or all, off the list instead; one that still runs comes back")
	return withClient(cmd, func(daemon *client.Client, names []string) error {
		if forget {
			return forgetDiscovered(cmd, daemon, names)
		}
		machines, err := daemon.Machines(cmd.Context())
		if err != nil {
			return err
		}
		machines = slices.DeleteFunc(machines, func(m inventory.MachineView) bool {
			return !isDiscovered(m) || !allows(names, m.Name)
		})
		for _, name := range names {
			if !slices.ContainsFunc(machines, func(m inventory.MachineView) bool { return m.Name == name }) {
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
