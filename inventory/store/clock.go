package store

import (
	"maps"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

// minClockStep is more than any time service slews between two requests.
const minClockStep = time.Minute

// leaseTimeLocked returns the time by which to judge leases. A client counts its lease
// down whatever our clock does, so when that has been set, the expiries follow.
func (s *Store) leaseTimeLocked() time.Time {
	now := s.now()
	// Round drops the monotonic reading, and leaves what the wall clock says.
	if step := now.Round(0).Sub(s.leasesJudged.Round(0)) - now.Sub(s.leasesJudged); step.Abs() >= minClockStep {
		s.log.Warn("the clock has been set, and the leases' ends follow it", "component", "dhcp", "by", step.Round(time.Second))
		s.leases.shift(step, now)
	}
	s.leasesJudged = now
	return now
}

// shift errs towards holding an address. A lease from before this start may have been dated by
// a clock that was right, and none has longer to run than a new one.
func (t leaseTable) shift(by time.Duration, now time.Time) {
	latest := now.UTC().Add(inventory.LeaseTime)
	for addr, l := range maps.Clone(t.byAddress) {
		if l.forGood() {
			continue
		}
		if by > 0 || l.offered {
			l.Expires = l.Expires.Round(0).Add(by)
		}
		if l.Expires.After(latest) {
			l.Expires = latest
		}
		if t.byAddress[addr] = l; t.byHolder[l.Holder].Address == addr {
			t.byHolder[l.Holder] = l
		}
		if !l.offered {
			t.unfolded[addr], t.unsynced[addr] = l, l
		}
	}
}
