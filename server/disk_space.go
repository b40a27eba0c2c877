package server

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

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
	for recheck := time.Tick(recheckInterval); ; {
		log.update(d.diskFaults())
		select {
		case <-ctx.Done():
			return nil
		case <-recheck:
			d.store.ProbeDisk()
		}
	}
}
