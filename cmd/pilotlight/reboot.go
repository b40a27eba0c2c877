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

type rebootOptions struct {
	inventory.RebootRequest
	dryRun, detach, pause, resume, status bool
}

func rebootCommand() *cobra.Command {
	var opts rebootOptions
	cmd := &cobra.Command{
		Use:   "reboot MACHINES | --status | --pause | --resume",
		Short: "Drain and reboot machines in turn, without breaking etcd's quorum",
		Long: "Show the plan, and then drain each machine, reboot it, wait for its health and uncordon it: etcd, control planes and " +
			"balancers one at a time, and then workers. Unhealthy machines go first. It halts at the first failure. " +
			"The daemon does the work, and carries on if this command ends.",
		Example: "  pilotlight reboot w1\n  pilotlight reboot --all --batch 4\n  pilotlight reboot --role worker --dry-run\n" +
			"  pilotlight reboot --pause",
		ValidArgsFunction: machineNames(machineCheck(checkRebootable).passes),
	}
	chosen := selectionFlags(cmd)
	cmd.Flags().IntVar(&opts.Batch, "batch", 1, "how many workers to reboot at once")
	forceFlag(cmd, &opts.Force)
	skipDrainFlag(cmd, &opts.SkipDrain)
	cmd.Flags().BoolVar(&opts.dryRun, "dry-run", false, "only show the plan")
	cmd.Flags().BoolVar(&opts.detach, "detach", false, "return once the reboot has started")
	cmd.Flags().BoolVar(&opts.status, "status", false, "show how the latest reboot stands")
	cmd.Flags().BoolVar(&opts.pause, "pause", false, "finish the machines that have begun, and begin no more")
	cmd.Flags().BoolVar(&opts.resume, "resume", false, "carry on with a reboot that is paused or has halted")
	for _, option := range []string{"batch", "force", "skip-drain", "dry-run"} {
		cmd.MarkFlagsMutuallyExclusive(option, "status", "pause", "resume")
	}
	yesFlag(cmd)
	formatFlag(cmd)
	return withClient(cmd, func(daemon *client.Client, names []string) error {
		steers := opts.status || opts.pause || opts.resume
		switch err := chosen.parse(cmd, names); {
		case err != nil:
			return err
		case steers && (chosen.all || chosen.narrows()):
			return errors.New("--status, --pause and --resume are about the latest reboot; leave out the machines")
		case checkBatch(opts.Batch) != nil:
			return checkBatch(opts.Batch)
		case wantsData(cmd) && !opts.dryRun && !opts.status:
			return errors.New("-o goes with --dry-run or --status")
		case steers:
			return steerReboot(cmd, daemon, opts)
		}
		return chosen.run(cmd, daemon, checkRebootable, opts.start(cmd))
	})
}

func checkRebootable(m inventory.MachineView) error {
	if stale := m.Status.Stale; machineCheck(checkRunsItsSystem).passes(m) && (stale == inventory.StaleOff || stale == inventory.StaleSilent) {
		return fmt.Errorf("%s is %s, so it cannot be told to reboot; see `pilotlight explain %[1]s`", m.Name, stale)
	}
	return checkRunsItsSystem(m)
}

func (opts rebootOptions) start(cmd *cobra.Command) func(*client.Client, []inventory.MachineView) error {
	return func(daemon *client.Client, machines []inventory.MachineView) error {
		opts.Machines = namesOf(machines)
		plan, err := daemon.PlanReboot(cmd.Context(), opts.RebootRequest)
		if err != nil {
			return err
		}
		err = show(cmd, plan, func(t *term.Table) {
			t.Header("IN TURN", "GETS")
			showItems(t, plan.Pending)
			showObstacles(t, plan.Warnings, plan.Blockers)
		})
		if err != nil || opts.dryRun {
			return err
		} else if len(plan.Blockers) > 0 {
			return errors.New("the reboot cannot start: " + plan.Blockers[0])
		}
		if err := confirm(cmd, fmt.Sprintf("Reboot %d machine(s)?", len(plan.Pending)), "nothing will be rebooted"); err != nil {
			return err
		}
		if _, err := daemon.StartReboot(cmd.Context(), opts.RebootRequest); err != nil || opts.detach {
			return err
		}
		return followReboot(cmd, daemon)
	}
}

func steerReboot(cmd *cobra.Command, daemon *client.Client, opts rebootOptions) error {
	call := daemon.RebootStatus
	if opts.pause {
		call = daemon.PauseReboot
	} else if opts.resume {
		call = daemon.ResumeReboot
	}
	latest, err := call(cmd.Context())
	if err != nil {
		return err
	} else if opts.resume && !opts.detach {
		return followReboot(cmd, daemon)
	}
	return show(cmd, latest, func(t *term.Table) {
		t.Row("State: "+describeReboot(latest)).Paint(0, term.Bold)
		t.Section(len(latest.Pending), "LEFT", "GETS")
		showItems(t, latest.Pending)
	})
}

func followReboot(cmd *cobra.Command, daemon *client.Client) error {
	return followMachines(cmd, nil, func(rack rackUpdate) (bool, error) {
		switch rack.Status.Reboot {
		case inventory.UpgradeRunning:
			return false, nil
		case inventory.UpgradeDone:
			return true, printResult(cmd, "The reboot is done.")
		}
		latest, err := daemon.RebootStatus(cmd.Context())
		return true, cmp.Or(err, errors.New(describeReboot(latest)))
	})
}

func describeReboot(r inventory.RebootStatus) string {
	const resume = "`pilotlight reboot --resume` carries on"
	switch r.State {
	case inventory.UpgradeNone:
		return "no reboot has been started"
	case inventory.UpgradePaused:
		return "the reboot is paused; machines that have begun will finish, and " + resume
	case inventory.UpgradeHalted:
		return "the reboot has halted: " + r.Reason + "; once that is put right, " + resume
	}
	return strings.TrimSuffix(fmt.Sprintf("the reboot is %s: %s", r.State, r.Reason), ": ")
}
