package reconcile

import (
	"context"
	"io"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/server/snapshots"
)

const (
	// snapshotTimeout is enough for etcd's largest database on a slow link.
	snapshotTimeout = 10 * time.Minute
	// firstSnapshotAfter gives a new cluster time to get its workloads.
	firstSnapshotAfter = 10 * time.Minute
)

// SnapshotKeeper takes and prunes snapshots of etcd.
type SnapshotKeeper struct {
	// Files is where the snapshots are saved.
	Files snapshots.Store

	store    *store.Store
	log      *slog.Logger
	conn     *ClusterConnection
	failures *failures

	// takeMu is held while a snapshot is taken. That can take minutes, so no pass waits for this lock.
	takeMu cancellableMutex
	// filesMu is held while snapshots are listed or pruned, and while a restore reserves one.
	filesMu sync.Mutex
	// upgradeWaiting is true from when an upgrade signals requested until its snapshot has been taken or has failed.
	upgradeWaiting atomic.Bool
	requested      chan struct{}

	mu      sync.Mutex
	latest  *inventory.Snapshot
	lastErr error
}

// state returns the latest snapshot, if any, and the error of the last attempt to take one.
func (k *SnapshotKeeper) state() (latest *inventory.Snapshot, lastErr error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.latest, k.lastErr
}

// Take saves etcd's data on the appliance, and drops the snapshots that are no longer kept.
func (k *SnapshotKeeper) Take(ctx context.Context) (none inventory.Snapshot, err error) {
	cluster, err := k.conn.Get()
	if err != nil {
		return none, refusal{err}
	}
	if err := k.takeMu.LockContext(ctx); err != nil {
		return none, err
	}
	defer k.takeMu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, snapshotTimeout)
	defer cancel()
	rack := k.store.Rack()
	snapshot, err := k.Files.Add(time.Now(), func(out io.Writer) error {
		return cluster.Etcd(otherEtcdMembers(k.store, rack, "")).Snapshot(ctx, out)
	})
	k.mu.Lock()
	k.lastErr = err
	k.mu.Unlock()
	if err != nil {
		return none, refusef("cannot take a snapshot of etcd: %w", err)
	}
	k.refreshLatest()
	k.log.Info("took a snapshot of etcd", "component", "upkeep", "name", snapshot.Name, "bytes", snapshot.Size)
	if err := checkRestorable(k.store, rack); err != nil {
		snapshot.Warning = err.Error()
		k.log.Error(snapshot.Warning, "component", "upkeep")
	}
	upgrade, err := k.store.Upgrade()
	if err != nil {
		return snapshot, err
	}
	k.filesMu.Lock()
	defer k.filesMu.Unlock()
	_, kept := rack.Upkeep.Snapshots()
	return snapshot, k.Files.Prune(kept, func(name string) bool {
		return name == upgrade.Snapshot || name == snapshot.Name ||
			slices.ContainsFunc(rack.Machines, func(m inventory.Machine) bool { return k.store.State(m.Name).Chore.Snapshot == name })
	})
}

// run takes snapshots in the background. The schedule comes from the files, so a restart neither skips a snapshot nor adds one.
func (k *SnapshotKeeper) run(ctx context.Context) {
	for pause := healthInterval; await(ctx, k.requested, time.After(pause)); {
		if k.upgradeWaiting.Load() {
			k.failures.report(task{failure: "cannot record the upgrade's snapshot"}, k.takeForUpgrade(ctx))
			k.upgradeWaiting.Store(false)
		}
		pause = healthInterval
		if !k.isDue(k.refreshLatest()) {
			continue
		}
		if _, err := k.Take(ctx); err != nil && ctx.Err() == nil {
			k.log.Error(err.Error(), "component", "upkeep")
			pause = time.Minute
		}
	}
}

func (k *SnapshotKeeper) isDue(latest *inventory.Snapshot) bool {
	rack := k.store.Rack()
	interval, _ := rack.Upkeep.Snapshots()
	record, err := k.store.Cluster()
	if err != nil || !record.Initialised() || restoring(k.store, rack) {
		return false
	}
	if latest != nil {
		return time.Since(latest.Time).Abs() >= interval
	}
	return time.Since(record.InitialisedAt) >= min(interval, firstSnapshotAfter)
}

// refreshLatest returns the latest snapshot, if any, and caches it so that the status never waits for the disk.
func (k *SnapshotKeeper) refreshLatest() (latest *inventory.Snapshot) {
	k.filesMu.Lock()
	defer k.filesMu.Unlock()
	all, err := k.Files.List()
	k.failures.report(task{failure: "cannot list the snapshots of etcd"}, err)
	if len(all) > 0 {
		latest = &all[len(all)-1]
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.latest = latest
	return latest
}

// takeForUpgrade takes the snapshot that an upgrade waits for. An upgrade that was
// paused meanwhile asks for another when it resumes.
func (k *SnapshotKeeper) takeForUpgrade(ctx context.Context) error {
	snapshot, err := k.Take(ctx)
	if ctx.Err() != nil {
		return nil
	}
	return k.store.UpdateUpgrade(func(record *inventory.UpgradeRecord) error {
		switch {
		case record.State != inventory.UpgradeRunning:
		case err != nil:
			k.log.Info("the upgrade is halted: "+err.Error(), "component", "upkeep")
			record.State, record.Reason = inventory.UpgradeHalted, err.Error()
		default:
			record.Snapshot, record.Reason = snapshot.Name, ""
		}
		return nil
	})
}
