package server

import (
	"context"
	"fmt"
	"sync"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
	"github.com/pilotlight/pilotlight/inventory/store"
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
		s.rack, s.faults = rack, rackfile.Faults(rack, rackChecks...)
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
