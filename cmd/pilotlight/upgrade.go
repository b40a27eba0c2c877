package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/client"
)

func upgradeCommand() *cobra.Command {
	var opts inventory.UpgradeOptions
	cmd := &cobra.Command{
		Use:   "upgrade",
		Short: "Roll changed settings, Kubernetes, Flatcar and the agent through the rack",
		Long: "Show what differs from the applied rack file's settings and versions and the daemon's build, and bring that up to date: etcd, " +
			"control planes and balancers one at a time, and then workers. It stops at the first failure, and erases no disk. " +
			"Run it again to resume an upgrade that is paused or has halted.",
		Example: "  pilotlight upgrade --dry-run\n  pilotlight upgrade --batch 4\n  pilotlight upgrade pause\n  pilotlight upgrade status",
	}
	cmd.Flags().IntVar(&opts.Batch, "batch", 1, "how many workers to upgrade at once")
	forceFlag(cmd, &opts.Force)
	dryRun := cmd.Flags().Bool("dry-run", false, "only show the plan")
	detach := cmd.Flags().Bool("detach", false, "return once the upgrade has started")
	yesFlag(cmd)
	formatFlag(cmd)
	cmd.AddCommand(upgradeStatusCommand(), upgradePauseCommand())
	return withClient(cmd, func(daemon *client.Client, _ []string) error {
		if err := checkBatch(opts.Batch); err != nil {
			return err
		} else if wantsData(cmd) && !*dryRun {
			return errors.New("-o goes with --dry-run; for an upgrade's progress, see `pilotlight upgrade status`")
		}
		plan, err := daemon.PlanUpgrade(cmd.Context())
		if err == nil {
			err = show(cmd, plan, func(t *term.Table) { showPlan(t, plan) })
		}
		if err != nil || *dryRun {
			return err
		}
		if started, err := startUpgrade(cmd, daemon, plan, opts); !started || *detach {
			return err
		}
		return followUpgrade(cmd)
	})
}

func checkBatch(batch int) error {
	if batch < 1 || batch > 1000 {
		return fmt.Errorf("--batch is %d, and must be between 1 and 1000", batch)
	}
	return nil
}

func startUpgrade(cmd *cobra.Command, daemon *client.Client, plan inventory.UpgradePlan, opts inventory.UpgradeOptions) (bool, error) {
	latest, err := daemon.UpgradeStatus(cmd.Context())
	if err != nil || len(plan.Pending) == 0 && (latest.State == inventory.UpgradeNone || latest.State == inventory.UpgradeDone) {
		return false, err
	}
	// An upgrade that is under way has been through its checks, and is only resumed or followed.
	underWay := latest.Target == plan.Target && latest.UnderWay()
	// With --force it is for the daemon to say which blockers still count.
	if len(plan.Blockers) > 0 && !underWay && !opts.Force {
		return false, errors.New("the upgrade cannot start: " + plan.Blockers[0])
	}
	if len(plan.Pending) > 0 && (!underWay || latest.State == inventory.UpgradePaused) {
		if err := confirm(cmd, "Upgrade?", "nothing will be upgraded"); err != nil {
			return false, err
		}
	}
	_, err = daemon.StartUpgrade(cmd.Context(), plan, opts)
	return err == nil, err
}

func showPlan(t *term.Table, plan inventory.UpgradePlan) {
	showPending(t, plan.Pending, plan.Unresolved)
	showObstacles(t, plan.Warnings, plan.Blockers)
}

func showObstacles(t *term.Table, warnings, blockers []string) {
	for _, warning := range warnings {
		t.Row("Warning: "+warning).Paint(0, term.Yellow)
	}
	for _, blocker := range blockers {
		t.Row("Blocked: "+blocker).Paint(0, term.Red)
	}
}

func showItems(t *term.Table, items []inventory.UpgradeItem) {
	for _, item := range items {
		t.Row(cmp.Or(item.Machine, "(cluster)"), strings.Join(item.Changes, "; "))
	}
}

func showPending(t *term.Table, pending, unresolved []inventory.UpgradeItem) {
	switch {
	case len(pending) > 0:
		t.Header("IN TURN", "CHANGES")
		showItems(t, pending)
	case len(unresolved) > 0:
		t.Row(fmt.Sprintf("There is nothing to upgrade, but %d machine(s) may not be as the rack file says.", len(unresolved)))
	default:
		t.Row("Everything runs what the rack file says, and the daemon's own build.")
	}
	t.Section(len(unresolved), "MACHINE", "NOT RESOLVED BY AN UPGRADE")
	showItems(t, unresolved)
}

func followUpgrade(cmd *cobra.Command) error {
	return followMachines(cmd, nil, func(rack rackUpdate) (bool, error) {
		switch rack.Status.Upgrade {
		case inventory.UpgradeRunning:
			return false, nil
		case inventory.UpgradeDone:
			return true, printResult(cmd, "The upgrade is done.")
		}
		daemon, err := clientOf(cmd)
		if err != nil {
			return true, err
		}
		latest, err := daemon.UpgradeStatus(cmd.Context())
		return true, cmp.Or(err, errors.New(describeUpgrade(latest)))
	})
}

func describeUpgrade(u inventory.UpgradeStatus) string {
	switch u.State {
	case inventory.UpgradeNone:
		return "no upgrade has been started"
	case inventory.UpgradePaused:
		return "the upgrade is paused; machines that have begun will finish, and `pilotlight upgrade` resumes it"
	case inventory.UpgradeHalted:
		return "the upgrade has halted: " + u.Reason
	}
	return strings.TrimSuffix(fmt.Sprintf("the upgrade is %s: %s", u.State, u.Reason), ": ")
}

func upgradeStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the state of the latest upgrade, and what is left",
		Example: "  pilotlight upgrade status\n  pilotlight upgrade status -o json",
	}
	return withReport(cmd, (*client.Client).UpgradeStatus, func(t *term.Table, latest inventory.UpgradeStatus) {
		t.Row("State: "+describeUpgrade(latest)).Paint(0, term.Bold)
		if latest.Snapshot != "" {
			t.Row("Snapshot from before the upgrade: " + latest.Snapshot)
		}
		showPending(t, latest.Pending, latest.Unresolved)
	})
}

func upgradePauseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pause",
		Short: "Finish the machines that are being upgraded, and begin no more",
	}
	return withClient(cmd, func(daemon *client.Client, _ []string) error {
		latest, err := daemon.PauseUpgrade(cmd.Context())
		if err != nil {
			return err
		}
		return printResult(cmd, "%s", describeUpgrade(latest))
	})
}
