package scenario

import (
	"context"
	"errors"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
)

// lostQuorum proves the way back when most of etcd has died, and that the rack can be upgraded afterwards.
var lostQuorum = Scenario{
	Name: "lost-quorum",
	Plan: fiveNodes,
	Steps: func(ctx context.Context, r *rack.Rack) []Step {
		cp1, cp2, cp3, workers := r.Machines[0], r.Machines[1], r.Machines[2], r.Machines[3:]
		var id, name string
		return []Step{
			{"three control planes and two workers get Ready, and a snapshot is taken", func() (err error) {
				if err = errors.Join(bringUp(ctx, r, r.Machines), platformReady(ctx, r)); err != nil {
					return err
				}
				if id, err = clusterID(ctx, r); err == nil {
					name, err = takeSnapshot(ctx, r)
				}
				return err
			}},
			{"two control planes die, and a restore that does not name them is refused", func() error {
				cp2.PowerOff()
				cp3.PowerOff()
				if err := sleep(ctx, 70*time.Second); err != nil {
					return err
				}
				return failsWith("add --without")(follow(ctx, r, "snapshots", "restore", name, "--yes"))
			}},
			{"restored without them, the same cluster answers from the third alone", func() error {
				if _, err := follow(ctx, r, "snapshots", "restore", name, "--without=cp2,cp3", "--yes"); err != nil {
					return err
				}
				return errors.Join(awaitStacked(ctx, r, id, []rack.Machine{cp1}), prints("retired")(phaseOf(ctx, r, cp2)))
			}},
			{"both are replaced, and etcd has three members again", func() error {
				return inOrder(
					func() error { return takeOut(ctx, r, cp2) },
					func() error { return takeOut(ctx, r, cp3) },
					func() error { return swapIn(ctx, r, cp2) },
					func() error { return swapIn(ctx, r, cp3) },
					func() error { return awaitStacked(ctx, r, id, r.Machines[:3]) },
					func() error { return nodesReturn(ctx, r, r.Machines...) },
				)
			}},
			{"another build's agents go to one control plane at a time, and with --batch=2 to both workers at once", func() error {
				roll := rollout{r: r}
				return inOrder(
					r.StopDaemon,
					r.UseAnotherBuild,
					func() error { return r.StartDaemon(ctx) },
					func() error {
						return rack.Eventually(ctx, 2*time.Minute, func(ctx context.Context) error {
							return succeeds(follow(ctx, r, "upgrade", "--yes", "--detach", "--batch=2"))
						})
					},
					func() error {
						return roll.await(ctx, func(ctx context.Context, busy []rack.Machine) error {
							if _, err := upgradeIs(ctx, r, "running"); err != nil {
								return rack.Hopeless(err)
							}
							return prints(sortedNames(workers))(sortedNames(busy), nil)
						})
					},
					func() error { return roll.reach(ctx, "done") },
					func() error { return roll.went(r.Machines[:3], workers) },
				)
			}},
		}
	},
}
