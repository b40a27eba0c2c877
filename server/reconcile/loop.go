// Package reconcile does the daemon's slow work, so that no packet or request
// waits for it: fetching assets, building the cluster, pushing the platform, and upkeep.
// Each pass starts from stored facts, so a restart loses nothing.
package reconcile

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pilotlight/pilotlight/boot/mirror"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/platform/kube"
	"github.com/pilotlight/pilotlight/server/snapshots"
)

const apiTimeout = 10 * time.Second

// Loop drives the rack towards its file.
type Loop struct {
	// PKIDir, if set, holds the authorities that a new cluster is to have.
	PKIDir string
	// Mirror is where nodes reach the appliance's registry, and MirrorCA is its authority in PEM.
	Mirror, MirrorCA string
	// MirrorToken lets the Package operator read private charts there.
	MirrorToken string
	// Version is the daemon's.
	Version string
	// Netboot has a machine's BMC boot it from the network, and notes a failure on its timeline.
	Netboot   func(inventory.Machine)
	Snapshots snapshots.Store
	Fence     Fence

	store  *store.Store
	assets *mirror.Mirror
	log    *slog.Logger
	desk   desk
	// wake hears of what happens outside the store, and platformDue of an API that answers.
	wake, platformDue chan struct{}
	// syncDue hears of an operator who wants the assets tried again.
	syncDue chan struct{}
	// nextPass is when the next comes if no event does.
	nextPass time.Time
	// etcdProbedAt is when the stacked members were last asked for their versions.
	etcdProbedAt time.Time

	// admitting is held while chores are begun or advanced, and guards the times below.
	admitting cancellableMutex
	started   time.Time
	// gatedSince is when an upgrade began to wait for the rack's health.
	gatedSince time.Time
	// These are by machine, with the empty name for the whole rack.
	remarked, wellSince map[string]time.Time

	// snapshotting is held while a snapshot is taken, which can take minutes, so no pass waits for it.
	snapshotting cancellableMutex
	// shelf is held while snapshots are listed or pruned, and while a restore lays claim to one.
	shelf sync.Mutex
	// upgradeAwaitsSnapshot is true from when an upgrade asks for its snapshot, by snapshotWanted, until that has ended.
	upgradeAwaitsSnapshot atomic.Bool
	snapshotWanted        chan struct{}

	failures failures

	opening  sync.Mutex
	cluster  *kube.Cluster
	openedAs lifecycle.Cluster

	mu             sync.Mutex
	vrrp           string
	clusterStatus  inventory.ClusterStatus
	platformStatus inventory.PlatformStatus
	// pushed is the rack whose platform the cluster has, and pushedImage its controllers'.
	pushed          *inventory.Rack
	pushedImage     string
	latestSnapshot  *inventory.Snapshot
	snapshotTrouble error
	// These are as of the last pass.
	warnings     []string
	unrestorable bool
}

// New returns a loop that is not yet running.
func New(store *store.Store, assets *mirror.Mirror, shelf snapshots.Store, log *slog.Logger) *Loop {
	l := &Loop{
		store:          store,
		assets:         assets,
		log:            log,
		Snapshots:      shelf,
		desk:           desk{waiting: map[string]waiter{}, lastSeen: map[string]time.Time{}},
		started:        time.Now(),
		remarked:       map[string]time.Time{},
		wellSince:      map[string]time.Time{},
		wake:           make(chan struct{}, 1),
		syncDue:        make(chan struct{}, 1),
		platformDue:    make(chan struct{}, 1),
		snapshotWanted: make(chan struct{}, 1),
		clusterStatus:  inventory.ClusterStatus{Message: "the Kubernetes API has not been checked yet"},
		platformStatus: inventory.PlatformStatus{Message: "waiting for the Kubernetes API"},
	}
	l.lookAtShelf()
	return l
}

// Run makes a pass whenever something changes, until ctx ends.
func (l *Loop) Run(ctx context.Context) error {
	var beside sync.WaitGroup
	defer beside.Wait()
	beside.Go(func() { l.fetchAssets(ctx) })
	beside.Go(func() { l.tendPlatform(ctx) })
	beside.Go(func() { l.keepSnapshots(ctx) })
	beside.Go(func() { l.saveContacts(ctx) })
	beside.Go(func() { l.keepWatching(ctx, (*kube.Cluster).WatchNodes, l.wake) })
	beside.Go(func() { l.keepWatching(ctx, (*kube.Cluster).WatchPackages, l.platformDue) })
	for {
		changed := l.store.Changed()
		l.nextPass = time.Now().Add(healthInterval)
		l.pass(ctx)
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		case <-l.wake:
		case <-time.After(time.Until(l.nextPass)):
		}
		time.Sleep(burstPause)
	}
}

func (l *Loop) pass(ctx context.Context) {
	began, rack := time.Now(), l.store.Rack()
	o := &outlook{rack: rack, unreachable: ErrNoCluster}
	if rack.Kubernetes != nil {
		o = l.tendCluster(ctx, rack)
	}
	l.tendUpkeep(ctx, o)
	l.noteWarnings(rack)
	// Every task that is still due has been tried in this pass, or within one interval before it.
	l.failures.forgetBefore(began.Add(-healthInterval))
}

// tendCluster works towards a cluster if there is none, and otherwise towards its members.
func (l *Loop) tendCluster(ctx context.Context, rack *inventory.Rack) *outlook {
	l.tendBalancers(rack)
	etcdTrouble := l.tendEtcd(ctx, rack)
	record, err := l.store.Cluster()
	if err == nil {
		err = errors.Join(l.initialise(ctx, rack, record, etcdTrouble), l.noteClusterVersion(rack))
	}
	o := l.lookOut(ctx, rack)
	l.probeStackedEtcd(ctx, o)
	if err == nil && o.unreachable != nil {
		err = o.unreachable
		l.retry()
	}
	switch {
	case ctx.Err() != nil:
	case err != nil:
		l.setCluster(inventory.ClusterStatus{Message: err.Error()})
		l.store.NoteNodesChecked(false)
		if record, err := l.store.Cluster(); err == nil {
			l.holdMembers(rack, record)
		}
	default:
		l.setCluster(inventory.ClusterStatus{Ready: true, Message: "the Kubernetes API answers"})
		signal(l.platformDue)
		l.tendMembers(ctx, rack, o.cluster, o.nodes)
		l.store.NoteNodesChecked(true)
	}
	return o
}
