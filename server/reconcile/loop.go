// Package reconcile does the daemon's slow work, so that no packet or request
// waits for it: fetching assets, building the cluster, pushing the platform, and upkeep.
// Each pass starts from stored facts, so a restart loses nothing.
package reconcile

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/pilotlight/pilotlight/boot/mirror"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/platform/kube"
	"github.com/pilotlight/pilotlight/server/snapshots"
)

const apiTimeout = 10 * time.Second

// Loop drives the rack towards its rack file. It connects the parts below, runs their
// background work and makes the passes. Callers use the parts directly.
type Loop struct {
	Agents         *WaitingAgents
	Assets         *AssetFetcher
	Cluster        *ClusterConnection
	Config         *Configurator
	Members        *Membership
	Platform       *PlatformPusher
	Snapshots      *SnapshotKeeper
	Status         *StatusBoard
	UpgradePlanner *UpgradePlanner
	Upkeep         *Upkeep

	store    *store.Store
	failures *failures
	schedule *schedule
	// passDue is signalled for events that do not change the store.
	passDue chan struct{}
}

// New returns a loop that is not yet running.
func New(db *store.Store, assets *mirror.Mirror, files snapshots.Store, log *slog.Logger) *Loop {
	l := &Loop{store: db, failures: &failures{store: db, log: log}, schedule: &schedule{}, passDue: make(chan struct{}, 1)}
	l.Agents = &WaitingAgents{store: db, log: log, passDue: l.passDue, waiting: map[string]waiter{}, lastSeen: map[string]time.Time{}}
	l.Cluster = &ClusterConnection{store: db}
	versions, health := &versions{store: db, assets: assets}, &healthChecker{store: db, agents: l.Agents}
	l.Config = &Configurator{store: db, assets: assets, versions: versions}
	l.Assets = &AssetFetcher{
		store: db, assets: assets, log: log, conn: l.Cluster, versions: versions,
		passDue: l.passDue, syncDue: make(chan struct{}, 1),
	}
	l.Platform = &PlatformPusher{
		store: db, assets: assets, log: log, conn: l.Cluster, versions: versions, fetcher: l.Assets,
		passDue: l.passDue, pushDue: make(chan struct{}, 1),
		status: inventory.PlatformStatus{Message: "waiting for the Kubernetes API"},
	}
	l.Snapshots = &SnapshotKeeper{
		Files: files, store: db, log: log, conn: l.Cluster, failures: l.failures, requested: make(chan struct{}, 1),
	}
	l.Members = &Membership{
		store: db, assets: assets, conn: l.Cluster, versions: versions, agents: l.Agents,
		platform: l.Platform, failures: l.failures, schedule: l.schedule,
	}
	l.UpgradePlanner = &UpgradePlanner{store: db, assets: assets, conn: l.Cluster, versions: versions, agents: l.Agents, health: health}
	l.Upkeep = &Upkeep{
		store: db, assets: assets, log: log, conn: l.Cluster, versions: versions, agents: l.Agents, health: health,
		planner: l.UpgradePlanner, platform: l.Platform, snapshots: l.Snapshots, failures: l.failures, schedule: l.schedule,
		syncDue: l.Assets.syncDue, started: time.Now(), lastNoted: map[string]time.Time{}, healthySince: map[string]time.Time{},
	}
	l.Status = &StatusBoard{
		store: db, assets: assets, log: log, platform: l.Platform, snapshots: l.Snapshots, failures: l.failures,
		clusterStatus: inventory.ClusterStatus{Message: "the Kubernetes API has not been checked yet"},
	}
	l.Snapshots.refreshLatest()
	return l
}

// Run makes a pass whenever something changes, until ctx ends.
func (l *Loop) Run(ctx context.Context) error {
	var background sync.WaitGroup
	defer background.Wait()
	background.Go(func() { l.Assets.run(ctx) })
	background.Go(func() { l.Platform.run(ctx) })
	background.Go(func() { l.Snapshots.run(ctx) })
	background.Go(func() { l.Agents.saveContacts(ctx) })
	background.Go(func() { l.Cluster.keepWatching(ctx, (*kube.Cluster).WatchNodes, l.passDue) })
	background.Go(func() { l.Cluster.keepWatching(ctx, (*kube.Cluster).WatchPackages, l.Platform.pushDue) })
	for {
		changed := l.store.Changed()
		l.schedule.nextPass = time.Now().Add(healthInterval)
		l.pass(ctx)
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		case <-l.passDue:
		case <-time.After(time.Until(l.schedule.nextPass)):
		}
		time.Sleep(debounceDelay)
	}
}

func (l *Loop) pass(ctx context.Context) {
	began, rack := time.Now(), l.store.Rack()
	view := &clusterView{rack: rack, unreachable: ErrNoCluster}
	if rack.Kubernetes != nil {
		view = l.reconcileCluster(ctx, rack)
	}
	l.Upkeep.reconcile(ctx, view)
	l.Status.updateWarnings(rack)
	// Every task that is still due has been tried in this pass, or within one interval before it.
	l.failures.forgetBefore(began.Add(-healthInterval))
}

// reconcileCluster creates the cluster if there is none, and otherwise reconciles its members.
func (l *Loop) reconcileCluster(ctx context.Context, rack *inventory.Rack) *clusterView {
	l.Members.reconcileBalancers(rack)
	etcdErr := l.Members.reconcileEtcd(ctx, rack)
	record, err := l.store.Cluster()
	if err == nil {
		err = errors.Join(l.Members.initialise(ctx, rack, record, etcdErr), recordClusterVersion(l.store, rack))
	}
	view := l.Cluster.view(ctx, rack)
	l.Members.probeStackedEtcd(ctx, view)
	if err == nil && view.unreachable != nil {
		err = view.unreachable
		l.schedule.retry()
	}
	switch {
	case ctx.Err() != nil:
	case err != nil:
		l.Status.setCluster(inventory.ClusterStatus{Message: err.Error()})
		l.store.NoteNodesChecked(false)
		if record, err := l.store.Cluster(); err == nil {
			l.Members.explainWaiting(rack, record)
		}
	default:
		l.Status.setCluster(inventory.ClusterStatus{Ready: true, Message: "the Kubernetes API answers"})
		signal(l.Platform.pushDue)
		l.Members.reconcileMembers(ctx, rack, view.cluster, view.nodes)
		l.store.NoteNodesChecked(true)
	}
	return view
}
