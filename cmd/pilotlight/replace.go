package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/inventory"
)

func replaceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replace MACHINES",
		Short: "Rebuild machines, dead or alive, on the same or new hardware",
		Long: "Drain a machine, take it out of etcd and the cluster, revoke its identity, and install it again with the same name, " +
			"address and roles. For new hardware, apply its macs and disk first. The command ends when the machine has left. " +
			"With several machines, or --drifted, it waits for each to be ready again before the next. " +
			"--drifted chooses only those whose changes need a reinstall.",
		Example: "  pilotlight replace cp1 && pilotlight wait cp1\n  pilotlight replace w7 --force --yes\n  pilotlight replace --drifted",
	}
	d := departureFlags(cmd, inventory.ChoreReplace)
	drifted := func() bool { return cmd.Flag("drifted").Value.String() == "true" }
	cmd.PreRun = func(*cobra.Command, []string) { d.rolls = drifted() }
	return withMachines(cmd, func(m inventory.MachineView) error {
		if drifted() && len(m.Status.Reinstall) == 0 {
			return notMeant{fmt.Errorf("%s needs no reinstall; `pilotlight upgrade` makes its changes", m.Name)}
		}
		return checkCanLeave(m)
	}, d.run)
}

func removeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove MACHINES",
		Short: "Retire machines, dead or alive",
		Long: "Drain a machine, take it out of etcd and the cluster, and revoke its identity. If it is alive, it deletes the " +
			"cluster's keys and powers off. Its disk is not erased: wipe does that. Afterwards, drop it from the rack file.",
		Example: "  pilotlight remove w7\n  pilotlight remove --group old",
	}
	return withMachines(cmd, checkCanLeave, departureFlags(cmd, inventory.ChoreRemove).run)
}

// checkCanLeave leaves it to the daemon to say why a named machine cannot.
func checkCanLeave(m inventory.MachineView) error {
	if err := checkInstalled(m); err != nil {
		return cmp.Or(checkListed(m), error(unlessNamed{err}))
	}
	return checkNotSetAside(m)
}
