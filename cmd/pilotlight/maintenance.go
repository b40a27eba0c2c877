package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/server/client"
)

func maintenanceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "maintenance",
		Short: "Take machines out of service for a while, and list those that are",
		Long: "A machine in maintenance is drained and stays cordoned. It raises no alert, may be switched off, " +
			"and is not counted on for etcd's quorum.",
		Example: "  pilotlight maintenance\n  pilotlight maintenance start w7 --reason 'new DIMM'\n  pilotlight maintenance end w7",
	}
	cmd.AddCommand(maintenanceStartCommand(), maintenanceEndCommand())
	return withAnswer(cmd, (*client.Client).Machines, func(all []inventory.MachineView) error {
		away := collect.Filter(all, func(m inventory.MachineView) bool { return m.Status.Maintenance != nil })
		return showList(cmd, away, listLayout[inventory.MachineView]{
			[]string{"NAME", "FOR", "BY", "REASON"},
			func(t *term.Table, m inventory.MachineView) {
				t.Row(m.Name, term.Age(m.Status.Maintenance.Since), m.Status.Maintenance.By, m.Status.Maintenance.Reason)
			},
			"No machine is in maintenance.",
		})
	})
}

func maintenanceStartCommand() *cobra.Command {
	var request inventory.MaintenanceRequest
	cmd := &cobra.Command{
		Use:   "start MACHINES --reason TEXT",
		Short: "Drain machines, and keep them out of service",
		Long: "Drain machines, and keep them out of service. It is refused if the cluster cannot do without one. " +
			"The command ends when they may be switched off, and asks first if there are several.",
		Example: "  pilotlight maintenance start cp2 --reason 'firmware update' && pilotlight power off cp2",
	}
	cmd.Flags().StringVar(&request.Reason, "reason", "", "why, for whoever sees it; up to 200 characters")
	cobra.CheckErr(cmd.MarkFlagRequired("reason"))
	forceFlag(cmd, &request.Force)
	yesFlag(cmd)
	return withMachines(cmd, checkRunsItsSystem, func(daemon *client.Client, machines []inventory.MachineView) error {
		if len(machines) > 1 {
			if err := confirm(cmd, "Drain "+someOf(namesOf(machines))+"?", "nothing has changed"); err != nil {
				return err
			}
		}
		// Workers drain together, so that no pod moves twice. The daemon takes the others one at a time.
		var workers []string
		var batches [][]string
		for _, m := range machines {
			if isCore(m) {
				batches = append(batches, []string{m.Name})
			} else {
				workers = append(workers, m.Name)
			}
		}
		for _, names := range append(batches, workers) {
			if err := startMaintenance(cmd, daemon, names, request); err != nil {
				return err
			}
		}
		return nil
	})
}

func startMaintenance(cmd *cobra.Command, daemon *client.Client, names []string, request inventory.MaintenanceRequest) (refused error) {
	var begun []string
	for _, name := range names {
		if _, refused = daemon.StartMaintenance(cmd.Context(), name, request); refused != nil {
			break
		}
		begun = append(begun, name)
	}
	if len(begun) == 0 {
		return refused
	}
	if err := errors.Join(refused, awaitChores(cmd, inventory.ChoreMaintenance, begun)); err != nil {
		return err
	}
	// A script goes on to cut the power, so a drain that someone has called off must not pass for one that has ended.
	all, err := daemon.Machines(cmd.Context())
	for _, m := range all {
		if slices.Contains(begun, m.Name) && m.Status.Maintenance == nil {
			return fmt.Errorf("the maintenance of %s was called off", m.Name)
		}
	}
	return err
}

func maintenanceEndCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "end MACHINES",
		Short:   "Put machines back in service",
		Long:    "Put machines back in service, or call their drains off. Each is uncordoned, and gets pods once its Node is Ready.",
		Example: "  pilotlight power on cp2 && pilotlight wait cp2 && pilotlight maintenance end cp2\n  pilotlight maintenance end --all",
	}
	return withMachines(cmd, checkInMaintenance, func(daemon *client.Client, machines []inventory.MachineView) error {
		for _, m := range machines {
			m, err := daemon.EndMaintenance(cmd.Context(), m.Name)
			if err != nil {
				return err
			}
			term.Linef(cmd.OutOrStdout(), "%s: its maintenance has ended, and it is %s", m.Name, phaseOf(m.Status))
		}
		return nil
	})
}

func checkInMaintenance(m inventory.MachineView) error {
	if m.Status.Maintenance == nil && !hasChore(m.Status, inventory.ChoreMaintenance) {
		return notMeant{fmt.Errorf("%s is not in maintenance", m.Name)}
	}
	return nil
}
