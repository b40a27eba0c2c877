package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/server/client"
)

// replaceDrifted reinstalls one machine at a time, and stops at the first that does not come back.
// Which are left follows from their drift, so running it again carries on.
func replaceDrifted(cmd *cobra.Command, daemon *client.Client) error {
	all, err := daemon.Machines(cmd.Context())
	if err != nil {
		return err
	}
	drifted := collect.Filter(all, func(m inventory.MachineView) bool {
		return len(m.Status.Reinstall) > 0 && m.Status.Phase != inventory.PhaseRetired
	})
	if len(drifted) == 0 {
		return printResult(cmd, "No machine needs a reinstall.")
	}
	// Workers go first, so that a fault in the new file costs none of the cluster's own machines.
	slices.SortStableFunc(drifted, func(a, b inventory.MachineView) int { return cmp.Compare(otherRoles(a), otherRoles(b)) })
	if err := confirmReinstalls(cmd, daemon, drifted); err != nil {
		return err
	}
	for i, m := range drifted {
		if err := replaceOne(cmd, daemon, m, all); err != nil {
			return fmt.Errorf("%w\n%d of %d machine(s) are reinstalled; once %s is put right, `pilotlight replace --drifted` carries on",
				err, i, len(drifted), m.Name)
		}
	}
	return printResult(cmd, "%d machine(s) are reinstalled.", len(drifted))
}

func replaceOne(cmd *cobra.Command, daemon *client.Client, m inventory.MachineView, all []inventory.MachineView) error {
	awaitReady := func(names ...string) error {
		return (&waiter{goal: goalReady, names: names, timeout: time.Hour, stuckTimeout: time.Minute}).run(cmd)
	}
	force, _ := cmd.Flags().GetBool("force")
	// One that an earlier run has left on its way has no drift any more, and the cluster must not lose a second.
	peers := collect.Filter(all, func(other inventory.MachineView) bool {
		return other.Name != m.Name && otherRoles(other) > 0 && other.Status.Phase != inventory.PhaseRetired
	})
	if otherRoles(m) > 0 && len(peers) > 0 && !force {
		if err := awaitReady(collect.Map(peers, func(peer inventory.MachineView) string { return peer.Name })...); err != nil {
			return err
		}
	}
	// The daemon erases only the disk that was shown.
	if _, err := daemon.Replace(cmd.Context(), m.Name, client.LeaveOptions{Force: force, Disk: m.Status.Disk}); err != nil {
		return err
	}
	if err := awaitLeaving(cmd, daemon, inventory.ChoreReplace, m); err != nil {
		return err
	}
	return awaitReady(m.Name)
}

func otherRoles(m inventory.MachineView) int { return len(collect.Without(m.Roles, inventory.Worker)) }

func confirmReinstalls(cmd *cobra.Command, daemon *client.Client, machines []inventory.MachineView) error {
	if hasYes(cmd) {
		return nil
	}
	force, _ := cmd.Flags().GetBool("force")
	var details []string
	for _, m := range machines {
		impact, err := daemon.Impact(cmd.Context(), m.Name)
		if err != nil {
			return err
		}
		details = append(details, m.Name+" differs from the rack file in "+strings.Join(m.Status.Reinstall, ", ")+":")
		for _, line := range append(describeLeaving(m, impact, force), describeReplacement(m)...) {
			details = append(details, "  "+line)
		}
	}
	return confirm(cmd, fmt.Sprintf("Erase and reinstall %d machine(s), one at a time?", len(machines)), "nothing has changed", details...)
}
