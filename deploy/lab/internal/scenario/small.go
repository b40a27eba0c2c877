package scenario

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/images"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/standin"
)

const crashingNetwork = `components: {bridge: {patches: [{target: {kind: DaemonSet}, patch: "[{op: replace, path: /spec/template/spec/containers/0/args, value: [no-such-command]}]"}]}}`

const twoReplicas = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {terminationGracePeriodSeconds: 1, containers: [{name: web, image: "` + images.Busybox + `", command: [sleep, 1d]}]}}}}`

// small proves that a rack with one worker says what holds it up.
var small = Scenario{
	Name:    "small",
	Plan:    rack.Plan{{Name: "cp1", Roles: []string{controlPlane}}, {Name: "w1", Roles: []string{worker}}},
	Updates: true,
	Steps: func(ctx context.Context, r *rack.Rack) []Step {
		cp1 := r.Machines[0]
		return []Step{
			{"with the pod network's pod crashing, `explain` gives the Package's message", func() error {
				if err := editAndApply(ctx, r, rack.AddToPlatform(crashingNetwork)); err != nil {
					return err
				}
				r.PowerOn(ctx, r.Machines...)
				if err := r.Await(ctx, 10*time.Minute, rack.Phase("joining"), r.Machines...); err != nil {
					return err
				}
				return awaitCause(ctx, r, cp1, "pod-network", "cozystack.networking", "keeps crashing", "exit code 1")
			}},
			{"with that mended, both Nodes are Ready", func() error {
				if err := editAndApply(ctx, r, rack.Edit{Old: crashingNetwork}); err != nil {
					return err
				}
				return errors.Join(nodesReady(ctx, r, r.Machines...), platformReady(ctx, r))
			}},
			{"two replicas run on the worker, and a newer OS is applied", func() error {
				return inOrder(
					func() error { return r.Apply(ctx, twoReplicas) },
					func() error { return succeeds(r.Kubectl(ctx, "rollout", "status", "deployment/web", "--timeout=3m")) },
					func() error { return editAndApply(ctx, r, rack.SetVersion(standin.Version, standin.GoodVersion)) },
					func() error { return r.AwaitAssets(ctx) },
				)
			}},
			{"the plan is blocked by a budget that allows no eviction", func() error {
				return budgetBlocks(ctx, r, "maxUnavailable: 0",
					"the drain of w1 cannot finish: the PodDisruptionBudget default/web requires 2 of 2 pods")
			}},
			{"and by one that wants a replica on another Node, so the upgrade does not start", func() error {
				const reason = "2 have no other Node"
				if err := budgetBlocks(ctx, r, "minAvailable: 1", reason); err != nil {
					return err
				}
				return failsWith(reason)(follow(ctx, r, "upgrade", "--yes"))
			}},
			{"with the budget that ingress-nginx gets on such a rack, the upgrade ends", func() error {
				if err := budgetBlocks(ctx, r, "maxUnavailable: 100%", ""); err != nil {
					return err
				}
				return contains("The upgrade is done")(follow(ctx, r, "upgrade", "--yes"))
			}},
		}
	},
}

// budgetBlocks gives the two replicas a budget, and waits for the plan to have that blocker, or none if it is empty.
func budgetBlocks(ctx context.Context, r *rack.Rack, limit, blocker string) error {
	const budget = `{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}}, %s}}`
	if err := r.Apply(ctx, fmt.Sprintf(budget, limit)); err != nil {
		return err
	}
	return rack.Eventually(ctx, 2*time.Minute, func(ctx context.Context) error {
		plan, err := ask[struct{ Blockers []string }](ctx, r, "upgrade", "--dry-run")
		if blocker == "" {
			return prints("")(strings.Join(plan.Blockers, "; "), err)
		}
		return contains(blocker)(strings.Join(plan.Blockers, "; "), err)
	})
}
