package reconcile

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

const (
	// snapshotTimeout is enough for etcd's largest database on a slow link.
	snapshotTimeout = 10 * time.Minute
	// firstSnapshotAfter leaves a new cluster to fill.
	firstSnapshotAfter = 10 * time.Minute
)

// TakeSnapshot saves etcd's data on the appliance, and drops the snapshots that are no longer kept.
func (l *Loop) TakeSnapshot(ctx context.Context) (none inventory.Snapshot, err error) {
	cluster, err := l.Cluster()
	if err != nil {
		return none, refusal{err}
	}
	if err := l.snapshotting.LockContext(ctx); err != nil {
		return none, err
	}
	defer l.snapshotting.Unlock()
	ctx, cancel := context.WithTimeout(ctx, snapshotTimeout)
	defer cancel()
	rack := l.store.Rack()
	snapshot, err := l.Snapshots.Add(time.Now(), func(out io.Writer) error { return cluster.Etcd(l.etcdBeside(rack, "")).Snapshot(ctx, out) })
	l.mu.Lock()
	l.snapshotTrouble = err
	l.mu.Unlock()
	if err != nil {
		return none, refusef("cannot take a snapshot of etcd: %w", err)
	}
	l.lookAtShelf()
	l.log.Info("took a snapshot of etcd", "component", "upkeep", "name", snapshot.Name, "bytes", snapshot.Size)
	if err := l.checkRestorable(rack); err != nil {
		snapshot.Warning = err.Error()
		l.log.Error(snapshot.Warning, "component", "upkeep")
	}
	upgrade, err := l.store.Upgrade()
	if err != nil {
		return snapshot, err
	}
	l.shelf.Lock()
	defer l.shelf.Unlock()
	_, kept := rack.Upkeep.Snapshots()
	return snapshot, l.Snapshots.Prune(kept, func(name string) bool {
		return name == upgrade.Snapshot || name == snapshot.Name ||
			slices.ContainsFunc(rack.Machines, func(m inventory.Machine) bool { return l.store.State(m.Name).Chore.Snapshot == name })
	})
}

// keepSnapshots takes them beside the passes. It goes by the files, so a restart neither skips one nor adds one.
func (l *Loop) keepSnapshots(ctx context.Context) {
	for pause := healthInterval; await(ctx, l.snapshotWanted, time.After(pause)); {
		if l.upgradeAwaitsSnapshot.Load() {
			l.report(task{failure: "cannot record the upgrade's snapshot"}, l.snapshotForUpgrade(ctx))
			l.upgradeAwaitsSnapshot.Store(false)
		}
		if pause = healthInterval; !l.snapshotDue(l.lookAtShelf()) {
			continue
		}
		if _, err := l.TakeSnapshot(ctx); err != nil && ctx.Err() == nil {
			l.log.Error(err.Error(), "component", "upkeep")
			pause = time.Minute
		}
	}
}

func (l *Loop) snapshotDue(latest *inventory.Snapshot) bool {
	rack := l.store.Rack()
	interval, _ := rack.Upkeep.Snapshots()
	record, err := l.store.Cluster()
	if err != nil || !record.Initialised() || l.restoring(rack) {
		return false
	}
	if latest != nil {
		return time.Since(latest.Time).Abs() >= interval
	}
	return time.Since(record.InitialisedAt) >= min(interval, firstSnapshotAfter)
}

// lookAtShelf returns the latest snapshot, if any, and keeps it for the status, which
// so waits for no directory.
func (l *Loop) lookAtShelf() (latest *inventory.Snapshot) {
	l.shelf.Lock()
	defer l.shelf.Unlock()
	all, err := l.Snapshots.List()
	l.report(task{failure: "cannot list the snapshots of etcd"}, err)
	if len(all) > 0 {
		latest = &all[len(all)-1]
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.latestSnapshot = latest
	return latest
}
