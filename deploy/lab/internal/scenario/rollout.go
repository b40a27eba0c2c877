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
)

// An upgradeStatus is what `pilotlight upgrade status` says.
type upgradeStatus struct {
	State, Reason, Snapshot string
	Pending                 []struct{ Machine string }
}

// upgradeIs returns the status, and an error unless it has that state.
func upgradeIs(ctx context.Context, r *rack.Rack, state string) (upgradeStatus, error) {
	status, err := ask[upgradeStatus](ctx, r, "upgrade", "status")
	if err != nil || status.State == state {
		return status, err
	}
	err = fmt.Errorf("the upgrade is not %s: %+v", state, status)
	if status.State == "halted" {
		err = rack.Hopeless(err)
	}
	return status, err
}

// A rollout watches an upgrade.
type rollout struct {
	r     *rack.Rack
	order []rack.Machine // as each was first seen upgrading
}

// await polls until done passes, given the machines that are upgrading. It gives
// up as soon as two of those are control planes, or two are etcd machines.
func (o *rollout) await(ctx context.Context, done func(ctx context.Context, busy []rack.Machine) error) error {
	return rack.Eventually(ctx, 25*time.Minute, func(ctx context.Context) error {
		statuses, err := o.r.MachineStatuses(ctx)
		if err != nil {
			return err
		}
		var busy, voters []rack.Machine
		for _, m := range o.r.Machines {
			if statuses[m.Name].Phase != "upgrading" {
				continue
			}
			busy = append(busy, m)
			if m.Has(controlPlane) || m.Has(etcd) {
				voters = append(voters, m)
			}
			if !slices.ContainsFunc(o.order, func(seen rack.Machine) bool { return seen.Name == m.Name }) {
				o.order = append(o.order, m)
			}
		}
		if len(voters) > 1 {
			return rack.Hopeless(fmt.Errorf("these are upgrading at once: %s", sortedNames(voters)))
		}
		return done(ctx, busy)
	})
}

// reach waits until the upgrade has a state, and no machine in hand.
func (o *rollout) reach(ctx context.Context, state string) error {
	return o.await(ctx, func(ctx context.Context, busy []rack.Machine) error {
		if _, err := upgradeIs(ctx, o.r, state); err != nil {
			return err
		}
		return prints("")(sortedNames(busy), nil)
	})
}

// went checks that the machines were upgraded group after group.
func (o *rollout) went(groups ...[]rack.Machine) error {
	rest := o.order
	for _, group := range groups {
		n := min(len(group), len(rest))
		if err := prints(sortedNames(group))(sortedNames(rest[:n]), nil); err != nil {
			return fmt.Errorf("the next to be upgraded: %w", err)
		}
		rest = rest[n:]
	}
	return nil
}

func startUpgrade(ctx context.Context, r *rack.Rack) error {
	return succeeds(follow(ctx, r, "upgrade", "--yes", "--detach"))
}

func osVersion(ctx context.Context, r *rack.Rack, m rack.Machine) (string, error) {
	return r.SSH(ctx, m, `. /usr/lib/os-release; echo "$VERSION_ID"`)
}

// nodesRun checks the versions by the machines' own word, their Nodes' and the daemon's.
func nodesRun(ctx context.Context, r *rack.Rack, machines []rack.Machine, os, kubernetes string) error {
	err := rack.Eventually(ctx, 2*time.Minute, func(ctx context.Context) error {
		statuses, err := r.MachineStatuses(ctx)
		if err != nil {
			return err
		}
		return each(machines, func(m rack.Machine) error {
			running := statuses[m.Name].Running
			return errors.Join(
				prints(os)(osVersion(ctx, r, m)),
				prints("v"+kubernetes)(r.Kubectl(ctx, "get", "node", m.Name, shortTimeout, "--output=jsonpath={.status.nodeInfo.kubeletVersion}")),
				prints(os+" "+kubernetes)(running.OS+" "+running.Kubernetes, nil),
			)
		})
	})
	if err != nil {
		return err
	}
	return r.PrintVersions(ctx)
}

// podsAreUpgraded checks that each of kubeadm's components has Ready pods, all with the new image.
func podsAreUpgraded(ctx context.Context, r *rack.Rack, stackedEtcd bool) error {
	tag := ":v" + r.LastKubernetes()
	// The first machine of each plan is a control plane, whose kubeadm is the new one by now.
	coreDNS, err := r.SSH(ctx, r.Machines[0], "kubeadm config images list --kubernetes-version="+r.LastKubernetes()+" | grep coredns")
	if err != nil {
		return err
	}
	wanted := map[string]string{
		"component=kube-apiserver": tag, "component=kube-controller-manager": tag, "component=kube-scheduler": tag,
		"k8s-app=kube-proxy": tag, "k8s-app=kube-dns": coreDNS,
	}
	if stackedEtcd {
		wanted["component=etcd"] = ":" + images.Etcd(r.LastKubernetes())
	}
	return rack.Eventually(ctx, 3*time.Minute, func(ctx context.Context) error {
		for selector, want := range wanted {
			pods := deployment{"kube-system", selector}
			if _, err := pods.nodes(ctx, r); err != nil {
				return fmt.Errorf("%s: %w", selector, err)
			}
			names, err := pods.kubectl(ctx, r, "get", "pods", "--output=jsonpath={.items[*].spec.containers[0].image}")
			for name := range strings.FieldsSeq(names) {
				err = errors.Join(err, contains(want)(name, nil))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func noneCordoned(ctx context.Context, r *rack.Rack) error {
	return prints("")(r.Kubectl(ctx, "get", "nodes", "--field-selector=spec.unschedulable=true", "--output=name"))
}
