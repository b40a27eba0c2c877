package server

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/server/fleet"
)

// maxFaultNotices keeps a fault that every machine has from filling the status.
const maxFaultNotices = 10

// storedFaults remembers what this release's checks refuse in the stored rack.
type storedFaults struct {
	mu     sync.Mutex
	rack   *inventory.Rack
	faults inventory.Problems
}

func (s *storedFaults) of(db *store.Store) inventory.Problems {
	s.mu.Lock()
	defer s.mu.Unlock()
	// No edit adds a fault, so a rack without any is never checked again.
	if rack := db.Rack(); s.rack == nil || rack != s.rack && len(s.faults) > 0 {
		s.rack, s.faults = rack, rackfile.Faults(rack, RackChecks...)
	}
	return s.faults
}

func (d *daemon) faultNotices() (notices []string) {
	faults := d.faults.of(d.store)
	for _, fault := range faults[:min(len(faults), maxFaultNotices)] {
		if fault.File == "" {
			fault.Line = 0 // It counts from the field, in no file.
		}
		notices = append(notices, inventory.StoredFaultNotice+": "+fault.String())
	}
	if more := len(faults) - maxFaultNotices; more > 0 {
		notices = append(notices, fmt.Sprintf("the stored rack has %d more faults; `pilotlight validate` lists those of its export", more))
	}
	return notices
}

// logFaults is a part of its own, so that checking a large rack delays no start.
func (d *daemon) logFaults(context.Context) error {
	for _, notice := range d.faultNotices() {
		d.Log.Warn(notice)
	}
	return nil
}

// minFreeBytes is twice the step by which a large database grows.
const minFreeBytes = 32 << 20

// diskFaults says why the data directory cannot be written, or soon will not be.
func (d *daemon) diskFaults() []string {
	const effect = "boots, leases and changes that need a write"
	var disk unix.Statfs_t
	if unix.Statfs(d.DataDir, &disk) == nil && disk.Blocks > 0 && disk.Bavail*uint64(disk.Bsize) < minFreeBytes {
		return []string{
			fmt.Sprintf("the disk is full: %s has under %d MiB free, so %s may fail; free some space, or run `pilotlight assets prune`",
				d.DataDir, minFreeBytes>>20, effect),
		}
	}
	if err := d.store.WriteError(); err != nil {
		return []string{fmt.Sprintf("the last write to the database failed (%v), and so may %s; check the disk", err, effect)}
	}
	return nil
}

func (d *daemon) watchDisk(ctx context.Context) error {
	log := faultLog{log: d.Log.With("component", "store")}
	log.update(d.diskFaults())
	for recheck := time.Tick(recheckInterval); fleet.Await(ctx, nil, recheck); {
		d.store.ProbeDisk()
		log.update(d.diskFaults())
	}
	return nil
}

// faultLog logs a lasting fault once when it begins, and once when it ends.
type faultLog struct {
	log     *slog.Logger
	current []string
}

func (l *faultLog) update(faults []string) {
	for _, fault := range l.current {
		if !slices.Contains(faults, fault) {
			l.log.Info("a fault has ended", "fault", fault)
		}
	}
	for _, fault := range faults {
		if !slices.Contains(l.current, fault) {
			l.log.Error(fault)
		}
	}
	l.current = faults
}
