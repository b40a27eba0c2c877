// Package reconcile takes machines from bare to Ready. The planner decides each agent's next step, and
// the loop keeps the stored facts in line with the cluster. Both start from those facts, so a restart loses nothing.
package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/server/fleet"
	"github.com/pilotlight/pilotlight/server/upkeep"
)

const (
	// debounceDelay gathers a burst of changes into one pass. A pass looks at every machine, so a large rack gets fewer.
	debounceDelay      = 100 * time.Millisecond
	debouncePerMachine = 250 * time.Microsecond
	// contactsInterval bounds how much of the agents' last calls a crash can lose.
	contactsInterval = 10 * time.Minute
)

// Loop makes a pass over the rack and its cluster whenever something changes. It gives no agent a step.
type Loop struct {
	*fleet.Fleet
	upkeep   *upkeep.Upkeep
	platform fleet.Platform

	workerJoins *semaphore.Weighted
	latest      atomic.Pointer[pass]
	// etcdProbedAt is when the stacked etcd members were last asked for their versions.
	etcdProbedAt time.Time
}

// A pass is what the loop has seen in one round. It does not change.
type pass struct {
	// view is nil before the first pass.
	view  *fleet.View
	index *inventory.Index
	// initBlocked says what the cluster's founders have to wait for.
	initBlocked  error
	cluster      inventory.ClusterStatus
	warnings     []string
	unrestorable bool
	chartImages  []string
	// superseded is closed at the end of the next pass, and outdated at the end of
	// the next one that is news to an idle worker: the API has come or gone, or there are other images to pull.
	superseded, outdated chan struct{}
}

// NewLoop returns a loop that is not yet running.
func NewLoop(f *fleet.Fleet, u *upkeep.Upkeep, platform fleet.Platform) *Loop {
	l := &Loop{Fleet: f, upkeep: u, platform: platform, workerJoins: semaphore.NewWeighted(maxWorkerJoins)}
	l.latest.Store(&pass{superseded: make(chan struct{}), outdated: make(chan struct{})})
	return l
}

// Run makes passes until ctx ends.
func (l *Loop) Run(ctx context.Context) error {
	var background sync.WaitGroup
	defer background.Wait()
	background.Go(func() { l.saveContacts(ctx) })
	for {
		changed := l.Store.Changed()
		l.Pass(ctx)
		if !fleet.Await(ctx, changed, l.Schedule.Pass.C) {
			return nil
		}
		fleet.Await(ctx, nil, time.After(debounceDelay+debouncePerMachine*time.Duration(len(l.Store.Rack().Machines))))
	}
}

// saveContacts stores when each agent last called, periodically and when the daemon stops.
func (l *Loop) saveContacts(ctx context.Context) {
	for running := true; running; {
		running = fleet.Await(ctx, nil, time.After(contactsInterval))
		if err := l.Store.SaveContacts(); err != nil {
			l.Log.Error("cannot store when the machines were last seen", "component", "upkeep", "error", err)
		}
	}
}

// Pass looks at the cluster, advances upkeep, and has the waiting agents' steps planned again. Calls must not overlap.
func (l *Loop) Pass(ctx context.Context) {
	l.Schedule.BeginPass()
	began, index, before := time.Now(), l.Store.Index(), l.latest.Load()
	rack := index.Rack
	p := &pass{index: index, superseded: make(chan struct{}), outdated: before.outdated}
	p.view = &fleet.View{Rack: rack, Unreachable: lifecycle.ErrNoCluster}
	if rack.Kubernetes != nil {
		l.reconcileCluster(ctx, p)
	}
	l.upkeep.Reconcile(ctx, p.view)
	if ctx.Err() != nil {
		return
	}
	p.warnings, p.unrestorable = l.Warnings(rack), l.CheckRestorable(rack) != nil
	// Every task that is still due has been tried in this pass, or within one interval before it.
	l.Failures.ForgetBefore(began.Add(-fleet.HealthInterval))
	if p.cluster.Ready != before.cluster.Ready {
		l.Log.Info(p.cluster.Message, "component", "cluster")
	}
	if p.chartImages = l.Assets.ChartImages(); p.cluster.Ready != before.cluster.Ready || !slices.Equal(p.chartImages, before.chartImages) {
		p.outdated = make(chan struct{})
		defer close(before.outdated)
	}
	l.latest.Store(p)
	close(before.superseded)
}

func (l *Loop) reconcileCluster(ctx context.Context, p *pass) {
	rack := p.view.Rack
	l.reconcileBalancers(rack)
	p.initBlocked = cmp.Or(l.reconcileEtcd(ctx, rack), l.checkBalancerUp(rack))
	err := l.updateClusterRecord(rack, p.initBlocked)
	p.view = l.View(ctx, rack)
	l.probeStackedEtcd(ctx, p.view)
	if err == nil && p.view.Unreachable != nil {
		err = p.view.Unreachable
		l.Schedule.Retry()
	}
	p.cluster = inventory.ClusterStatus{Ready: err == nil, Message: "the Kubernetes API answers"}
	if err != nil {
		p.cluster.Message = err.Error()
	} else {
		l.Schedule.Push.Send()
		l.reconcileNodes(ctx, p.view)
	}
	l.Store.NoteNodesChecked(err == nil)
}

// checkBalancerUp returns nil if the rack needs no load balancer, or at least one is up.
func (l *Loop) checkBalancerUp(rack *inventory.Rack) error {
	balancers := rack.Topology().Balancers
	up := func(m inventory.Machine) bool {
		state := l.Store.State(m.Name)
		return state.Configured+state.Unconfigured != "" // HAProxy runs even if something else has failed.
	}
	if len(balancers) > 0 && !slices.ContainsFunc(balancers, up) {
		return errors.New("waiting for a load balancer")
	}
	return nil
}

// updateClusterRecord stores that kubeadm init has succeeded, and the newest version that a control plane reports, which
// also corrects a restored database. Until the cluster is initialised, it returns what that is waiting for.
func (l *Loop) updateClusterRecord(rack *inventory.Rack, initBlocked error) (waiting error) {
	err := l.Store.UpdateCluster(func(record *lifecycle.Cluster) error {
		if !record.Initialised() && slices.ContainsFunc(record.Founders, func(name string) bool { return l.Store.State(name).InCluster }) {
			record.InitialisedAt, record.InitDue = time.Now().UTC(), nil
		} else if !record.Initialised() {
			founders := cmp.Or(strings.Join(record.Founders, ", "), "a control plane")
			waiting = cmp.Or(initBlocked, fmt.Errorf("waiting for %s to initialise the cluster", founders))
		}
		for _, m := range rack.Topology().ControlPlanes {
			state := l.Store.State(m.Name)
			reached := cmp.Or(state.Running.Kubeadm, state.KubernetesVersion())
			if state.IsControlPlane() && lifecycle.MayHaveKeys(rack, m, state) &&
				(record.Kubernetes == "" || inventory.Older(record.Kubernetes, reached)) {
				record.Kubernetes = reached
			}
		}
		return nil
	})
	return errors.Join(waiting, err)
}
