package scenario

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/images"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/standin"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/tools"
)

// etcdUpkeep proves every kind of upkeep on an etcd that has machines of its own.
var etcdUpkeep = Scenario{
	Name: "etcd-upkeep",
	Plan: rack.Plan{
		{Name: "cp1", Roles: []string{controlPlane, worker}},
		{Name: "e1", Roles: []string{etcd}},
		{Name: "e2", Roles: []string{etcd}},
		{Name: "e3", Roles: []string{etcd}},
		{Name: "e4", Roles: []string{etcd}, Unlisted: true},
	},
	KubernetesVersions: []string{tools.OldKubernetesVersion, tools.KubernetesVersion},
	Steps: func(ctx context.Context, r *rack.Rack) []Step {
		planes, firstThree, allFour := r.Machines[:1], r.Machines[1:4], r.Machines[1:]
		cp1, e1, e2, e4 := r.Machines[0], r.Machines[1], r.Machines[2], r.Machines[4]
		lastThree := without(allFour, e2)
		roll := rollout{r: r}
		var id string
		// then runs a change, and waits until the same cluster runs on just the members.
		then := func(change func() error, members []rack.Machine) error {
			if err := change(); err != nil {
				return err
			}
			return rack.Eventually(ctx, 5*time.Minute, func(ctx context.Context) error {
				return errors.Join(membersAre(ctx, r, members), apiServerUses(ctx, r, cp1, members), prints(id)(clusterID(ctx, r, shortTimeout)),
					// The daemon refuses the next change until it has seen the API server come back.
					succeeds(r.Pilotlight(ctx, "wait", "--for=machines", "--timeout=0")))
			})
		}
		return []Step{
			{"a control plane gets Ready on " + r.FirstKubernetes() + ", with three members of etcd", func() (err error) {
				if err := bringUp(ctx, r, r.Machines[:4]); err != nil {
					return err
				}
				id, err = clusterID(ctx, r)
				return errors.Join(err, platformReady(ctx, r), etcdRuns(ctx, r, firstThree, images.Etcd(r.FirstKubernetes())))
			}},
			{"a member dies, and is taken out of etcd", func() error {
				e1.PowerOff()
				if err := takeOut(ctx, r, e1); err != nil {
					return err
				}
				return membersAre(ctx, r, without(firstThree, e1))
			}},
			{"new hardware takes its place", func() error { return then(func() error { return swapIn(ctx, r, e1) }, firstThree) }},
			{"an apply adds a fourth, and the API server's --etcd-servers follows", func() error {
				return then(func() error { return addMachine(ctx, r, e4) }, allFour)
			}},
			{"a member is removed, powers itself off and is dropped, and the flag follows again", func() error {
				return then(func() error { return retire(ctx, r, e2) }, lastThree)
			}},
			{"certs renew changes the members' certificates, one machine at a time", func() error {
				return watchRenewal(ctx, 10*time.Minute, renewAll(ctx, r), lastThree, etcdPort)
			}},
			{"an upgrade takes the members in turn, and then the control plane", func() error {
				return inOrder(
					func() error { return editAndApply(ctx, r, newKubernetes(r)) },
					func() error { return r.AwaitAssets(ctx) },
					func() error { return startUpgrade(ctx, r) },
					func() error { return roll.reach(ctx, "done") },
					func() error { return roll.went(lastThree, planes) },
				)
			}},
			{"they run the etcd of Kubernetes " + r.LastKubernetes(), func() error {
				return then(func() error {
					return errors.Join(etcdRuns(ctx, r, lastThree, images.Etcd(r.LastKubernetes())),
						nodesRun(ctx, r, planes, standin.Version, r.LastKubernetes()), podsAreUpgraded(ctx, r, false))
				}, lastThree)
			}},
			{"a restored snapshot has an earlier ConfigMap and not a later one, on the same three members", func() error {
				return then(func() error { return snapshotRestores(ctx, r, without(r.Machines, e2)...) }, lastThree)
			}},
		}
	},
}

// membersAre waits until each of the members knows just those.
func membersAre(ctx context.Context, r *rack.Rack, members []rack.Machine) error {
	return rack.Eventually(ctx, time.Minute, func(ctx context.Context) error {
		return each(members, func(m rack.Machine) error {
			return prints(sortedNames(members))(etcdMembers(ctx, r, m, "/etc/pilotlight/etcd", "member"))
		})
	})
}

// apiServerUses reads the flag of the running process, not of its manifest.
func apiServerUses(ctx context.Context, r *rack.Rack, plane rack.Machine, members []rack.Machine) error {
	var want []string
	for _, m := range members {
		want = append(want, fmt.Sprintf("https://%s:%d", m.Address, etcdPort))
	}
	slices.Sort(want)
	return prints(strings.Join(want, "\n"))(r.SSH(ctx, plane,
		`pgrep --list-full --exact kube-apiserver | tr ' ' '\n' | sed -n 's/^--etcd-servers=//p' | tr , '\n' | sort`))
}

func etcdRuns(ctx context.Context, r *rack.Rack, members []rack.Machine, version string) error {
	return each(members, func(m rack.Machine) error {
		return contains(`"` + version + `"`)(r.SSH(ctx, m, "curl --silent http://127.0.0.1:2381/metrics | grep '^etcd_server_version'"))
	})
}
