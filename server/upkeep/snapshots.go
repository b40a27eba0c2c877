package upkeep

import (
	"context"
	"errors"
	"io"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/fleet"
	"github.com/pilotlight/pilotlight/server/snapshots"
)

const (
	// snapshotTimeout is enough for etcd's largest database on a slow link.
	snapshotTimeout = 10 * time.Minute
	// quorumTimeout is ample on a rack's own network.
	quorumTimeout = 3 * time.Second
	// firstSnapshotAfter gives a new cluster time to get its workloads.
	firstSnapshotAfter = 10 * time.Minute
)

// Snapshots takes, prunes and restores snapshots of etcd.
type Snapshots struct {
	// Files is where the snapshots are saved.
	Files snapshots.Store

	*engine
	platform fleet.Platform

	// takeMu is held while a snapshot is taken. That can take minutes, so no pass waits for this lock.
	takeMu *semaphore.Weighted
	// filesMu is held while snapshots are listed or pruned, and while a restore reserves one.
	filesMu sync.Mutex
	// upgradeWaiting is true from when an upgrade signals requested until its snapshot has been taken or has failed.
	upgradeWaiting atomic.Bool
	requested      fleet.Signal

	lastMu  sync.Mutex
	latest  *inventory.Snapshot
	lastErr error
}

// Latest returns the latest snapshot, if any, and the error of the last attempt to take one.
func (s *Snapshots) Latest() (latest *inventory.Snapshot, lastErr error) {
	s.lastMu.Lock()
	defer s.lastMu.Unlock()
	return s.latest, s.lastErr
}

// Take saves etcd's data on the appliance, and drops the snapshots that are no longer kept.
func (s *Snapshots) Take(ctx context.Context) (none inventory.Snapshot, err error) {
	cluster, err := s.Cluster()
	if err != nil {
		return none, refusal{err}
	}
	if err := s.takeMu.Acquire(ctx, 1); err != nil {
		return none, err
	}
	defer s.takeMu.Release(1)
	ctx, cancel := context.WithTimeout(ctx, snapshotTimeout)
	defer cancel()
	rack := s.Store.Rack()
	members := s.OtherEtcdMembers(rack, "")
	snapshot, err := s.Files.Add(time.Now(), func(out io.Writer) error { return copyData(ctx, cluster.Etcd, members, out) })
	s.lastMu.Lock()
	s.lastErr = err
	s.lastMu.Unlock()
	if err != nil {
		return none, refusef("cannot take a snapshot of etcd: %w", err)
	}
	s.refreshLatest()
	s.Log.Info("took a snapshot of etcd", "component", "upkeep", "name", snapshot.Name, "bytes", snapshot.Size)
	if err := s.CheckRestorable(rack); err != nil {
		snapshot.Warning = err.Error()
		s.Log.Error(snapshot.Warning, "component", "upkeep")
	}
	upgrade := s.Store.Upgrade()
	s.filesMu.Lock()
	defer s.filesMu.Unlock()
	_, kept := rack.Upkeep.Snapshots()
	return snapshot, s.Files.Prune(kept, func(name string) bool {
		return name == upgrade.Snapshot || name == snapshot.Name ||
			slices.ContainsFunc(rack.Machines, func(m inventory.Machine) bool { return s.Store.State(m.Name).Chore.Snapshot == name })
	})
}

// copyData writes the data of the first member that has a quorum. An alarm, such as for etcd's size, is no obstacle.
func copyData(ctx context.Context, etcd fleet.EtcdAPI, members []netip.Addr, out io.Writer) error {
	for _, addr := range members {
		probe, cancel := context.WithTimeout(ctx, quorumTimeout)
		_, err := etcd.Members(probe, []netip.Addr{addr})
		cancel()
		if err == nil {
			return etcd.Snapshot(ctx, addr, out)
		}
	}
	return errors.New("no member of etcd answers for a quorum")
}

// Run takes snapshots in the background.
func (s *Snapshots) Run(ctx context.Context) error {
	for pause := fleet.HealthInterval; fleet.Await(ctx, s.requested, time.After(pause)); {
		pause = s.TakeDue(ctx)
	}
	return nil
}

// TakeDue takes the snapshot that an upgrade or the schedule calls for, if any, and returns when to look again.
// The schedule comes from the files, so a restart neither skips a snapshot nor adds one.
func (s *Snapshots) TakeDue(ctx context.Context) (pause time.Duration) {
	if s.upgradeWaiting.Load() {
		s.Failures.Report("", "cannot record the upgrade's snapshot", s.takeForUpgrade(ctx))
		s.upgradeWaiting.Store(false)
	}
	if s.isDue(s.refreshLatest()) {
		if _, err := s.Take(ctx); err != nil && ctx.Err() == nil {
			s.Log.Error(err.Error(), "component", "upkeep")
			return time.Minute
		}
	}
	return fleet.HealthInterval
}

func (s *Snapshots) isDue(latest *inventory.Snapshot) bool {
	rack := s.Store.Rack()
	interval, _ := rack.Upkeep.Snapshots()
	record := s.Store.Cluster()
	if !record.Initialised() || len(s.Restoring(rack)) > 0 {
		return false
	}
	if latest != nil {
		return time.Since(latest.Time).Abs() >= interval
	}
	return time.Since(record.InitialisedAt) >= min(interval, firstSnapshotAfter)
}

// refreshLatest returns the latest snapshot, if any, and caches it so that the status never waits for the disk.
func (s *Snapshots) refreshLatest() (latest *inventory.Snapshot) {
	s.filesMu.Lock()
	defer s.filesMu.Unlock()
	all, err := s.Files.List()
	s.Failures.Report("", "cannot list the snapshots of etcd", err)
	if len(all) > 0 {
		latest = &all[len(all)-1]
	}
	s.lastMu.Lock()
	defer s.lastMu.Unlock()
	s.latest = latest
	return latest
}

// takeForUpgrade takes the snapshot that an upgrade waits for. An upgrade that was
// paused meanwhile asks for another when it resumes.
func (s *Snapshots) takeForUpgrade(ctx context.Context) error {
	snapshot, err := s.Take(ctx)
	if ctx.Err() != nil {
		return nil
	}
	return s.Store.UpdateUpgrade(func(record *inventory.UpgradeRecord) error {
		switch {
		case record.State != inventory.UpgradeRunning:
		case err != nil:
			s.Log.Info("the upgrade is halted: "+err.Error(), "component", "upkeep")
			record.State, record.Reason = inventory.UpgradeHalted, err.Error()
		default:
			record.Snapshot, record.Reason = snapshot.Name, ""
		}
		return nil
	})
}
