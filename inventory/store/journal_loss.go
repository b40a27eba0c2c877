package store

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/internal/boltfile"
)

const (
	lossKey = "journal-loss" // in the meta bucket: journalLoss

	// maxJournalLeases is more than a journal has room for.
	maxJournalLeases = 1 << 15
)

// journalLoss is the last time that a start found the journal damaged.
type journalLoss struct {
	At     time.Time `json:"at"`
	Damage string    `json:"damage"`
}

// recoverLeases loads what is known of the journal, and holds back the addresses that a damaged one may
// have leased. It writes nothing, so that the store opens on a full disk. The next fold does that.
func (s *Store) recoverLeases(tx *bolt.Tx, rolledBackAt time.Time) error {
	state := &s.journalState
	scope, err := boltfile.Get[journalScope](tx, boltfile.Meta, scopeKey)
	if err != nil {
		return err
	}
	state.scope = scope
	earlier, err := boltfile.Get[journalLoss](tx, boltfile.Meta, lossKey)
	if err != nil {
		return err
	}
	now := s.now().UTC()
	widen := func(count int) {
		scope.Since = cmp.Or(scope.Since, now)
		for _, subnet := range s.Rack().Network.Subnets {
			scope.Addresses = slices.Concat(scope.Addresses, s.leases.upcoming(subnet.Pool, scope.Since, count))
		}
	}
	switch {
	case rolledBackAt.After(earlier.At):
		// The lost transaction may have been a fold, with its own leases and the scope of those after it.
		state.loss.Damage = "ahead of the database"
		widen(3 * maxSetAside)
	case state.loss.Damage == "":
		state.loss = earlier
		return nil
	case scope.Since.IsZero():
		widen(maxJournalLeases) // The first release's journal could hold any address.
	}
	for _, l := range maps.Clone(s.leases.byAddress) {
		if !l.forGood() && !l.expired(scope.Since) {
			s.leases.setExpiry(l.Address, now.Add(inventory.LeaseTime))
		}
	}
	for _, addr := range scope.Addresses {
		if s.leases.byAddress[addr].expired(scope.Since) {
			s.leases.store(lease{Address: addr, Holder: setAsidePrefix + addr.String(), Expires: now.Add(inventory.LeaseTime)})
		}
	}
	for name, machine := range s.states {
		if on := machine.Installation; on != nil && pools(s.Rack(), on.Address) {
			s.leases.store(lease{Address: on.Address, Holder: name})
		}
	}
	state.loss.At = slices.MaxFunc([]time.Time{now, rolledBackAt}, time.Time.Compare)
	s.log.Error(s.LeaseNotice(), "component", "dhcp", "file", s.db.Path()+journalSuffix)
	return nil
}

// LeaseNotice is empty unless addresses are being held back because the journal was lost.
func (s *Store) LeaseNotice() string {
	loss := s.journalState.loss
	until := loss.At.Add(inventory.LeaseTime)
	if loss.Damage == "" || s.now().After(until) {
		return ""
	}
	return fmt.Sprintf("the lease journal was %s after an unclean stop, so the latest leases may be lost. "+
		"Addresses that may be in use are set aside until %s; see `pilotlight leases`, and check the disk",
		loss.Damage, until.Format(time.RFC3339))
}
