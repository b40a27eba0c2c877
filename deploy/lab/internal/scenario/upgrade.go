package scenario

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/standin"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/tools"
)

// upgrade proves that Kubernetes, the OS and the agents move on together, though the daemon is killed.
var upgrade = Scenario{
	Name:               "upgrade",
	Plan:               ha.Plan,
	KubernetesVersions: []string{tools.OldKubernetesVersion, tools.KubernetesVersion},
	Updates:            true,
	Steps: func(ctx context.Context, r *rack.Rack) []Step {
		planes, workers := r.Machines[:3], r.Machines[3:]
		roll := rollout{r: r}
		var (
			before             boots
			oldBuild, oldImage string
		)
		up := Step{"five Nodes are Ready on " + r.FirstKubernetes(), func() error {
			if err := bringUp(ctx, r, r.Machines); err != nil {
				return err
			}
			return nodesRun(ctx, r, r.Machines, standin.Version, r.FirstKubernetes())
		}}
		return append([]Step{up}, new(workload).throughout(ctx, r, []Step{
			{"an apply that skips a minor version, or goes back one, is refused", func() error {
				return errors.Join(versionIsRefused(ctx, r, +2), versionIsRefused(ctx, r, -1))
			}},
			{"newer versions of Kubernetes and the OS are applied, and need an upgrade", func() (err error) {
				if before, err = currentBoots(ctx, r, r.Machines); err != nil {
					return err
				}
				if err := r.Edit(newKubernetes(r), rack.SetVersion(standin.Version, standin.GoodVersion)); err != nil {
					return err
				}
				return errors.Join(says(needsUpgrade, "kubernetes.version", "os.version")(apply(ctx, r)), r.AwaitAssets(ctx))
			}},
			{"the daemon is restarted as another build", func() error {
				return inOrder(
					func() (err error) { oldBuild, err = r.Build(); return err },
					func() (err error) { oldImage, err = controllersImage(ctx, r); return err },
					r.StopDaemon,
					r.UseAnotherBuild,
					func() error { return r.StartDaemon(ctx) },
					func() error { return r.AwaitAssets(ctx) },
					func() error { return platformReady(ctx, r) },
				)
			}},
			{"the plan names every machine", func() error {
				plan, err := follow(ctx, r, "upgrade", "--dry-run")
				if err != nil {
					return err
				}
				_, err = upgradeIs(ctx, r, "none")
				return errors.Join(err, each(r.Machines, func(m rack.Machine) error { return contains(m.Name)(plan, nil) }))
			}},
			{"none of that has rebooted a machine, or changed a version, an agent or a controller", func() error {
				return errors.Join(
					before.unchanged(ctx, r, r.Machines),
					nodesRun(ctx, r, r.Machines, standin.Version, r.FirstKubernetes()),
					agentsAre(ctx, r, oldBuild),
					prints(oldImage)(controllersImage(ctx, r)),
				)
			}},
			{"the upgrade starts, and the daemon is killed while the second machine is upgrading", func() error {
				return inOrder(
					func() error { return startUpgrade(ctx, r) },
					func() error { return roll.awaitSecond(ctx) },
					r.KillDaemon,
					func() error { return r.StartDaemon(ctx) },
				)
			}},
			{"it goes on by itself to the end: one control plane at a time, and then the workers", func() error {
				if err := roll.reach(ctx, "done"); err != nil {
					return err
				}
				return roll.went(planes, workers)
			}},
			{"it took a snapshot, and has nothing pending", func() error { return upgradeLeftSnapshot(ctx, r) }},
			{"every Node is Ready on the new OS and Kubernetes, uncordoned, and was installed once", func() error {
				return errors.Join(
					nodesRun(ctx, r, r.Machines, standin.GoodVersion, r.LastKubernetes()),
					nodesReady(ctx, r, r.Machines...), noneCordoned(ctx, r), installedOnce(ctx, r),
				)
			}},
			{"the static pods, kube-proxy and CoreDNS are new", func() error { return podsAreUpgraded(ctx, r, true) }},
			{"so are the agents and the controllers", func() error {
				build, err := r.Build()
				return errors.Join(err, agentsAre(ctx, r, build), controllersLeave(ctx, r, oldImage))
			}},
		})...)
	},
}

func newKubernetes(r *rack.Rack) rack.Edit {
	return rack.SetVersion(r.FirstKubernetes(), r.LastKubernetes())
}

// versionIsRefused applies a copy, since the daemon reads the rack file at every start.
func versionIsRefused(ctx context.Context, r *rack.Rack, minorsAhead int) error {
	var minor int
	if _, err := fmt.Sscanf(r.FirstKubernetes(), "1.%d", &minor); err != nil {
		return err
	}
	text, err := r.Edited(rack.SetVersion(r.FirstKubernetes(), fmt.Sprintf("1.%d.0", minor+minorsAhead)))
	if err != nil {
		return err
	}
	path, err := r.WriteFile("refused.yaml", text)
	if err != nil {
		return err
	}
	return failsWith("kubernetes.version")(r.Pilotlight(ctx, "apply", "-f", path))
}

func (o *rollout) awaitSecond(ctx context.Context) error {
	return o.await(ctx, func(ctx context.Context, _ []rack.Machine) error {
		if len(o.order) >= 2 {
			return nil
		}
		if status, err := upgradeIs(ctx, o.r, "running"); status.State == "done" {
			return rack.Hopeless(err)
		} else if err != nil {
			return err
		}
		return fmt.Errorf("only these have begun: %s", sortedNames(o.order))
	})
}

func upgradeLeftSnapshot(ctx context.Context, r *rack.Rack) error {
	status, err := upgradeIs(ctx, r, "done")
	if err != nil {
		return err
	}
	list, err := snapshots(ctx, r)
	if err == nil && (len(status.Pending) > 0 || !slices.ContainsFunc(list, func(s snapshot) bool { return s.Name == status.Snapshot && s.Size > 0 })) {
		return fmt.Errorf("the status is %+v, and the snapshots are %+v", status, list)
	}
	return err
}

// agentsAre checks the file on each machine, and that a process runs it.
func agentsAre(ctx context.Context, r *rack.Rack, build string) error {
	return each(r.Machines, func(m rack.Machine) error {
		return awaitOutput(ctx, r, m, time.Minute, build+"\n"+build,
			`sudo sha256sum /opt/bin/pilotlight /proc/$(pgrep --oldest --full '^/opt/bin/pilotlight')/exe | cut -d ' ' -f 1`)
	})
}

// controllersImage returns the digests of what the Package operator's pods run, once they are Ready.
func controllersImage(ctx context.Context, r *rack.Rack) (image string, err error) {
	operator := platformDeployments[0]
	err = rack.Eventually(ctx, 2*time.Minute, func(ctx context.Context) error {
		if _, err := operator.nodes(ctx, r); err != nil {
			return err
		}
		ids, err := operator.kubectl(ctx, r, "get", "pods", "--output=jsonpath={.items[*].status.containerStatuses[*].imageID}")
		image = strings.Join(slices.Compact(slices.Sorted(strings.FieldsSeq(ids))), " ")
		return err
	})
	return image, err
}

func controllersLeave(ctx context.Context, r *rack.Rack, oldImage string) error {
	return rack.Eventually(ctx, 3*time.Minute, func(ctx context.Context) error {
		image, err := controllersImage(ctx, r)
		if err == nil && strings.Contains(image, oldImage) {
			return fmt.Errorf("the operator still runs %s", oldImage)
		}
		return err
	})
}
