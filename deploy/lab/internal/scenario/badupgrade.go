package scenario

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/standin"
)

// badUpgrade proves that a bad release costs one machine at most, and that a good one mends it.
var badUpgrade = Scenario{
	Name: "bad-upgrade",
	Plan: rack.Plan{
		{Name: "cp1", Roles: []string{controlPlane, worker}},
		{Name: "cp2", Roles: []string{controlPlane, worker}},
		{Name: "cp3", Roles: []string{controlPlane, worker}},
	},
	Updates: true,
	Steps: func(ctx context.Context, r *rack.Rack) []Step {
		roll := rollout{r: r}
		var (
			first  boots
			broken rack.Machine
		)
		up := Step{"three control planes that are workers too get Ready", func() (err error) {
			if err = bringUp(ctx, r, r.Machines, rack.AddSections("upkeep: {healthTimeout: 2m}")); err == nil {
				first, err = currentBoots(ctx, r, r.Machines)
			}
			return err
		}}
		// halts expects that only one machine has rebooted since the start, however many upgrades have halted.
		halts := func(from, to string) (upgradeStatus, error) {
			if err := applyOS(ctx, r, from, to); err != nil {
				return upgradeStatus{}, err
			}
			output, followErr := follow(ctx, r, "upgrade", "--yes")
			if followErr == nil {
				return upgradeStatus{}, fmt.Errorf("the command succeeded:\n%s", output)
			}
			status, err := upgradeIs(ctx, r, "halted")
			if err != nil {
				return status, errors.Join(followErr, err)
			}
			touched, err := first.rebooted(ctx, r, r.Machines, 1)
			if err == nil {
				broken = touched[0]
			}
			return status, err
		}
		return append([]Step{up}, new(workload).throughout(ctx, r, []Step{
			{"a release that does not boot is tried once, rolls back, and halts the upgrade after one machine", func() error {
				status, err := halts(standin.Version, standin.UnbootableVersion)
				if err != nil {
					return err
				}
				tries, err := consoleCount(broken, standin.Panic)
				return errors.Join(
					contains("rolled back")(status.Reason, nil),
					prints("1")(fmt.Sprint(tries), err),
					nodesRun(ctx, r, r.Machines, standin.Version, r.LastKubernetes()),
				)
			}},
			{"one whose containerd does not start halts it too, with the other two untouched", func() error {
				if _, err := halts(standin.UnbootableVersion, standin.NoContainerdVersion); err != nil {
					return err
				}
				return errors.Join(
					prints(standin.NoContainerdVersion)(osVersion(ctx, r, broken)),
					prints("")(r.SSH(ctx, broken, "pgrep --exact containerd-shim || true")),
					nodesRun(ctx, r, without(r.Machines, broken), standin.Version, r.LastKubernetes()),
				)
			}},
			{"with a good release applied, the upgrade resumes at the broken machine", func() error {
				return inOrder(
					func() error { return applyOS(ctx, r, standin.NoContainerdVersion, standin.GoodVersion) },
					func() error { return startUpgrade(ctx, r) },
					func() error {
						return roll.await(ctx, func(ctx context.Context, _ []rack.Machine) error {
							ctx, cancel := context.WithTimeout(ctx, 10*time.Second) // a machine that reboots may leave SSH hanging
							defer cancel()
							_, err := upgradeIs(ctx, r, "running")
							return errors.Join(err, prints(standin.GoodVersion)(osVersion(ctx, r, broken)))
						})
					},
				)
			}},
			{"paused, it finishes the machine in hand and begins no other", func() error { return roll.pause(ctx) }},
			{"resumed, it takes all three to the good release, Ready, uncordoned and installed once", func() error {
				if _, err := follow(ctx, r, "upgrade", "--yes"); err != nil {
					return err
				}
				_, err := upgradeIs(ctx, r, "done")
				return errors.Join(err,
					nodesRun(ctx, r, r.Machines, standin.GoodVersion, r.LastKubernetes()),
					nodesReady(ctx, r, r.Machines...), noneCordoned(ctx, r), installedOnce(ctx, r),
				)
			}},
		})...)
	},
}

func applyOS(ctx context.Context, r *rack.Rack, from, to string) error {
	if err := editAndApply(ctx, r, rack.SetVersion(from, to)); err != nil {
		return err
	}
	return r.AwaitAssets(ctx)
}

func (o *rollout) pause(ctx context.Context) error {
	if _, err := follow(ctx, o.r, "upgrade", "pause"); err != nil {
		return err
	}
	if err := o.reach(ctx, "paused"); err != nil {
		return err
	}
	before, err := currentBoots(ctx, o.r, o.r.Machines)
	if err != nil {
		return err
	}
	if err := before.unchanged(ctx, o.r, o.r.Machines); err != nil {
		return err
	}
	status, err := upgradeIs(ctx, o.r, "paused")
	if err == nil && len(status.Pending) == 0 {
		return errors.New("no machine is pending")
	}
	return errors.Join(err, noneCordoned(ctx, o.r))
}
