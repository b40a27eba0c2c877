package store

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/internal/boltfile"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

const restoredKey = "restored" // in the meta bucket: restoration

// restoration is the last time that the database came out of a backup.
type restoration struct {
	At time.Time `json:"at"`
	// Address is the old appliance's.
	Address netip.Addr `json:"address,omitzero"`
}

// Copy writes the database as it is at one moment, with every lease in it, and returns
// that moment's key files, by name, and cluster. out should be fast: until it has
// taken everything, a write that must grow the database waits.
func (s *Store) Copy(out io.Writer) (keys map[string][]byte, cluster lifecycle.Cluster, err error) {
	tx, keys, err := s.freeze()
	if err != nil {
		return nil, cluster, err
	}
	defer func() { _ = tx.Rollback() }()
	if err := boltfile.VerifySums(tx); err != nil {
		return nil, cluster, fmt.Errorf(
			"the database is damaged (%w), so no copy of it could be restored; keep your last backup, and `export` the rack", err)
	}
	if err := checkKeys(tx, keys); err != nil {
		return nil, cluster, err
	}
	if cluster, err = boltfile.Get[lifecycle.Cluster](tx, boltfile.Meta, clusterKey); err == nil {
		_, err = tx.WriteTo(out)
	}
	return keys, cluster, err
}

// freeze relies on key files being made under the same lock as any write.
func (s *Store) freeze() (*bolt.Tx, map[string][]byte, error) {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	s.flushTracesLocked()
	keys, err := s.readKeys()
	if err := cmp.Or(err, s.closeJournalLocked()); err != nil {
		return nil, nil, err
	}
	s.eraseReplacedLocked() // A copy has the free pages too.
	tx, err := s.db.Begin(false)
	return tx, keys, err
}

func (s *Store) readKeys() (map[string][]byte, error) {
	keys := map[string][]byte{}
	err := fs.WalkDir(os.DirFS(s.KeyPath("")), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case name == "." && errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return fmt.Errorf("%s: %w", s.KeyPath(""), err)
		case entry.IsDir() || strings.HasPrefix(entry.Name(), "."): // A crash left it half written.
			return nil
		}
		keys[name], err = os.ReadFile(s.KeyPath(name))
		return err
	})
	return keys, err
}

// checkKeys finds what [Store.Key] would refuse, perhaps months later.
func checkKeys(tx *bolt.Tx, keys map[string][]byte) error {
	fingerprints, err := boltfile.All[string](tx, keysBucket)
	for _, name := range append([]string{DatabaseKey}, slices.Sorted(maps.Keys(fingerprints))...) {
		content, found := keys[name]
		matches := fingerprintOf(content) == fingerprints[name]
		if name == DatabaseKey {
			matches = boltfile.CheckKey(tx, decodeDatabaseKey(content)) == nil
		}
		if !found {
			return fmt.Errorf("keys/%s is missing", name)
		} else if !matches {
			return fmt.Errorf("keys/%s is not the key that belongs to the database", name)
		}
	}
	return err
}

// MarkRestored checks a store that has just come out of a backup, and voids in one
// transaction whatever the rack may have used up since. It returns the machines
// that have lost a permit. Nothing else may be using the store.
func (s *Store) MarkRestored(from inventory.Backup) (unpermitted []string, err error) {
	keys, err := s.readKeys()
	if err != nil {
		return nil, err
	}
	now, message := s.now().UTC(), "the appliance was restored from a backup of "+from.Taken.Format(time.RFC3339)
	err = s.update(func(tx *bolt.Tx) (err error) {
		if err := checkKeys(tx, keys); err != nil {
			return err
		}
		for _, name := range slices.Sorted(maps.Keys(s.states)) {
			entry := inventory.Entry{Time: now, Event: inventory.EventConfigured, Message: message}
			if s.states[name].Permit != nil {
				unpermitted = append(unpermitted, name)
				entry.Event, entry.Message = inventory.EventOperator, entry.Message+", so the permit to erase its disk is void"
			}
			if s.states[name].Wipe.Unfinished() {
				unpermitted = append(unpermitted, name)
				entry.Event, entry.Message = inventory.EventWipe, message+", so its wipe is void"
			}
			err := s.record(tx, name, entry, func(state *lifecycle.State) error {
				state.Wipe = state.Wipe.Ended(message, now)
				state.HalfUpgraded = state.HalfUpgraded || state.Chore.Kind == inventory.ChoreUpgrade
				state.Permit, state.Ticket, state.Chore = nil, lifecycle.Ticket{}, lifecycle.Chore{}
				return nil
			})
			if err != nil && !errors.Is(err, errUnchanged) {
				return err
			}
		}
		return errors.Join(
			haltUpgrade(tx),
			forgetReboot(tx),
			suspendAdminTokens(tx),
			s.setAsideAddresses(tx, from.Taken, now),
			boltfile.Put(tx, boltfile.Meta, restoredKey, restoration{now, from.Address}),
		)
	})
	return unpermitted, err
}

// haltUpgrade keeps a backup from rolling a rack to versions that it may have left behind.
func haltUpgrade(tx *bolt.Tx) error {
	record, err := boltfile.Get[inventory.UpgradeRecord](tx, boltfile.Meta, upgradeKey)
	if err != nil || !record.UnderWay() {
		return err
	}
	record.State, record.Reason = inventory.UpgradeHalted, "the appliance was restored from a backup"
	return boltfile.Put(tx, boltfile.Meta, upgradeKey, record)
}

// Restored reports whether the store came out of a backup. appliance is the old
// one's address, for as long as a machine that it installed may be calling it.
func (s *Store) Restored() (appliance netip.Addr, restored bool) {
	last, _ := boltfile.Read[restoration](s.db, boltfile.Meta, restoredKey)
	if last.At.IsZero() {
		return netip.Addr{}, false
	}
	for _, m := range s.Rack().Machines {
		if state := s.State(m.Name); state.Installed() && state.InstalledAt.Before(last.At) {
			return last.Address, true
		}
	}
	return netip.Addr{}, true
}
