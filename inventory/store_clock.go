package inventory

import (
	"maps"
	"time"
)

// minClockStep is more than any time service slews between two requests.
const minClockStep = time.Minute

// leaseTimeLocked returns the time by which to judge leases. A client counts its lease
// down whatever our clock does, so when that has been set, every expiry moves with it.
func (s *Store) leaseTimeLocked() time.Time {
	now := s.now()
	// Round drops the monotonic reading, and leaves what the wall clock says.
	if step := now.Round(0).Sub(s.leasesJudged.Round(0)) - now.Sub(s.leasesJudged); step.Abs() >= minClockStep {
		s.log.Warn("the clock has been set, and the leases' ends move with it", "component", "dhcp", "by", step.Round(time.Second))
		s.leases.shift(step)
	}
	s.leasesJudged = now
	return now
}

func (t leaseTable) shift(by time.Duration) {
	for addr, l := range maps.Clone(t.byAddress) {
		if l.forGood() {
			continue
		}
		l.Expires = l.Expires.Round(0).Add(by)
		if t.byAddress[addr] = l; t.byHolder[l.Holder].Address == addr {
			t.byHolder[l.Holder] = l
		}
		if !l.offered {
			t.unfolded[addr], t.unsynced[addr] = l, l
		}
	}
}
