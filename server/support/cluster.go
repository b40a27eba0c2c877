package support

import (
	"context"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/platform/kube"
)

const (
	// answerTimeout is all that an API or an etcd that hangs may cost. listTimeout is for an API that has answered.
	answerTimeout = 5 * time.Second
	listTimeout   = time.Minute
)

func (b *Bundler) addCluster(ctx context.Context, a *archive, rack *inventory.Rack, since time.Time) {
	if rack.Kubernetes == nil {
		return
	}
	cluster, err := b.Cluster.Get()
	if err != nil {
		a.addFailure("cluster", err)
		return
	}
	var etcd sync.WaitGroup
	defer etcd.Wait()
	etcd.Go(func() { b.addEtcd(ctx, a, rack, cluster) })
	addObjects(ctx, a, cluster, since)
}

func addObjects(ctx context.Context, a *archive, cluster *kube.Cluster, since time.Time) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	first, cancelFirst := context.WithTimeout(ctx, answerTimeout)
	defer cancelFirst()
	if err := cluster.CheckReachable(first); err != nil {
		a.addFailure("cluster", fmt.Errorf("the Kubernetes API does not answer, so there are no Nodes, pods, Events or Packages: %w", err))
		return
	}
	addSummaries(ctx, a, "cluster/nodes.json", cluster.NodeSummaries)
	addSummaries(ctx, a, "cluster/packages.json", cluster.PackageSummaries)
	addSummaries(ctx, a, "cluster/pods.json", cluster.PodSummaries)
	addSummaries(ctx, a, "cluster/events.json", func(ctx context.Context) (kube.Summaries[kube.EventSummary], error) {
		return cluster.EventSummaries(ctx, since)
	})
}

func addSummaries[T any](ctx context.Context, a *archive, name string, list func(context.Context) (kube.Summaries[T], error)) {
	if all, err := list(ctx); err != nil && len(all.Items) == 0 {
		a.addFailure(name, err)
	} else {
		a.addJSON(name, append([]T{}, all.Items...), all.Truncated, err)
	}
}

type etcdState struct {
	// Members is etcd's own list, which needs a quorum. Probes have each machine's answer, which needs none.
	Members []etcdMember `json:"members"`
	Probes  []etcdProbe  `json:"probes"`
}

type etcdMember struct {
	ID      string     `json:"id"`
	Name    string     `json:"name"`
	Address netip.Addr `json:"address"`
	Learner bool       `json:"learner"`
	Started bool       `json:"started"`
}

type etcdProbe struct {
	Machine string `json:"machine"`
	Version string `json:"version,omitempty"`
	Error   string `json:"error,omitempty"`
}

func (b *Bundler) addEtcd(ctx context.Context, a *archive, rack *inventory.Rack, cluster *kube.Cluster) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	var state etcdState
	var addrs []netip.Addr
	for _, m := range rack.Machines {
		if lifecycle.HoldsEtcd(rack.Topology(), b.Store.State(m.Name)) {
			state.Probes, addrs = append(state.Probes, etcdProbe{Machine: m.Name}), append(addrs, b.Store.Address(m))
		}
	}
	var probes sync.WaitGroup
	for i, addr := range addrs {
		probes.Go(func() {
			var err error
			if state.Probes[i].Version, err = cluster.Etcd().Probe(ctx, addr); err != nil {
				state.Probes[i].Error = err.Error()
			}
		})
	}
	members, err := cluster.Etcd().Members(ctx, addrs)
	if err != nil {
		err = fmt.Errorf("etcd does not list its members: %w", err)
	}
	for _, m := range members {
		state.Members = append(state.Members, etcdMember{fmt.Sprintf("%x", m.ID), m.Name, m.Address, m.Learner, m.Started})
	}
	probes.Wait()
	a.addJSON("cluster/etcd.json", state, false, err)
}
