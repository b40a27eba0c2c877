package scenario

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
)

// replace proves that a cluster outlives its first control plane, a worker, the appliance and its own data.
var replace = Scenario{
	Name: "replace",
	Plan: slices.Concat(fiveNodes, rack.Plan{{Name: "w3", Roles: []string{worker}, Unlisted: true}}),
	Steps: func(ctx context.Context, r *rack.Rack) []Step {
		planes, listed := r.Machines[:3], r.Machines[:5]
		w1, w2, w3 := r.Machines[3], r.Machines[4], r.Machines[5]
		var (
			load workload
			dead rack.Machine
			id   string
		)
		up := Step{"three control planes and two workers get Ready", func() (err error) {
			if err = bringUp(ctx, r, listed, rack.AddSections("upkeep: {snapshotInterval: 1m, snapshotsKept: 3}")); err == nil {
				id, err = clusterID(ctx, r)
			}
			return err
		}}
		watched := load.throughout(ctx, r, []Step{
			{"a control plane that initialised the cluster dies", func() (err error) {
				if dead, err = initialiser(ctx, r, planes); err != nil {
					return err
				}
				dead.PowerOff()
				return awaitKubectl(ctx, r, prints("ok"), "get", "--raw=/readyz", shortTimeout)
			}},
			{"replacing a healthy one is then refused, for quorum", func() error {
				healthy := without(planes, dead)[0]
				return errors.Join(
					failsWith("quorum")(follow(ctx, r, "replace", healthy.Name, "--yes")),
					prints("ready")(phaseOf(ctx, r, healthy)),
					noneCordoned(ctx, r),
					prints(sortedNames(planes))(stackedMembers(ctx, r, healthy)),
				)
			}},
			{"the dead one is taken out of the cluster and of etcd", func() error {
				if err := takeOut(ctx, r, dead); err != nil {
					return err
				}
				return awaitStacked(ctx, r, id, without(planes, dead))
			}},
			{"new hardware takes its name, in the same cluster, as the third member of etcd", func() error {
				if err := swapIn(ctx, r, dead); err != nil {
					return err
				}
				return errors.Join(nodesReady(ctx, r, listed...), awaitStacked(ctx, r, id, planes))
			}},
			{"a live worker is replaced: it reboots by itself, and returns with an erased disk", func() error {
				return errors.Join(replaceLive(ctx, r, w1), nodesReady(ctx, r, listed...), noneCordoned(ctx, r))
			}},
			{"a lost appliance is restored from a backup, takes the old token, and reboots and installs nothing", func() error {
				return applianceIsRestored(ctx, r, listed)
			}},
			{"it adds a worker to the old cluster", func() error {
				if err := addMachine(ctx, r, w3); err != nil {
					return err
				}
				return errors.Join(nodesReady(ctx, r, r.Machines...), prints(id)(clusterID(ctx, r)))
			}},
			{"another worker is removed, powers itself off, and is dropped from the file", func() error { return retire(ctx, r, w2) }},
			{"snapshots are taken on a schedule, and no more than three are kept", func() error { return snapshotArrives(ctx, r, 3) }},
		})
		return slices.Concat([]Step{up}, watched, []Step{
			{"a restored snapshot has an earlier ConfigMap and not a later one, and every Node is Ready", func() error {
				if err := snapshotRestores(ctx, r, without(r.Machines, w2)...); err != nil {
					return err
				}
				return awaitStacked(ctx, r, id, planes)
			}},
			{"the workload answers after that", func() error { return load.answersAgain(ctx) }},
		})
	},
}

func initialiser(ctx context.Context, r *rack.Rack, planes []rack.Machine) (rack.Machine, error) {
	for _, m := range planes {
		if n, err := timesSaid(ctx, r, m, initialising); err != nil || n > 0 {
			return m, err
		}
	}
	return rack.Machine{}, errors.New("no timeline has the init")
}

// awaitStacked waits until each of the planes serves the cluster id, and knows just the planes as members of etcd.
func awaitStacked(ctx context.Context, r *rack.Rack, id string, planes []rack.Machine) error {
	return rack.Eventually(ctx, 2*time.Minute, func(ctx context.Context) error {
		return each(planes, func(m rack.Machine) error {
			return errors.Join(
				prints(id)(clusterID(ctx, r, shortTimeout, fmt.Sprintf("--server=https://%s:%d", m.Address, apiPort))),
				prints(sortedNames(planes))(stackedMembers(ctx, r, m)),
			)
		})
	})
}

func replaceLive(ctx context.Context, r *rack.Rack, m rack.Machine) error {
	since := time.Now()
	return inOrder(
		func() error { return succeeds(r.SSH(ctx, m, "touch from-before")) },
		func() error { return succeeds(follow(ctx, r, "replace", m.Name, "--yes")) },
		func() error { return awaitInstalledSince(ctx, r, m, since) },
		func() error { return prints("")(r.SSH(ctx, m, "find . -name from-before")) },
	)
}

func applianceIsRestored(ctx context.Context, r *rack.Rack, machines []rack.Machine) error {
	before, bootsErr := currentBoots(ctx, r, machines)
	token, tokenErr := r.Token()
	statuses, statusErr := r.MachineStatuses(ctx)
	passphrase, err := r.WriteFile("passphrase", "a passphrase for the lab's backup\n")
	if err := errors.Join(bootsErr, tokenErr, statusErr, err); err != nil {
		return err
	}
	backup := filepath.Join(filepath.Dir(passphrase), "rack.backup")
	return inOrder(
		func() error { return succeeds(follow(ctx, r, "backup", "-o", backup, "--passphrase-file", passphrase)) },
		r.StopDaemon,
		r.LoseData,
		func() error { return r.Restore(ctx, backup, passphrase) },
		func() error { return r.StartDaemon(ctx) },
		func() error { return prints(token)(r.Token()) },
		func() error { return r.AwaitAssets(ctx) },
		func() error { return before.unchanged(ctx, r, machines) },
		func() error { return nodesReady(ctx, r, machines...) },
		func() error {
			now, err := r.MachineStatuses(ctx)
			return each(machines, func(m rack.Machine) error {
				return prints(fmt.Sprint(statuses[m.Name].Installs))(fmt.Sprint(now[m.Name].Installs), err)
			})
		},
	)
}
