package store

import (
	"errors"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/internal/boltfile"
	"github.com/pilotlight/pilotlight/inventory/plan"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
)

// source is what is known of a rack beyond its fields.
type source struct {
	Snippets map[inventory.Snippet]string `json:"snippets,omitempty"`
	// File is the digest of the last rack that the daemon read from a file itself.
	File string `json:"file,omitempty"`
	// Current is what "current" has been found to be in each channel.
	Current map[string]string `json:"current,omitempty"`
	// Edited is true if the API has changed the rack since.
	Edited bool `json:"edited,omitempty"`
	// SettingsRevision is [Store.SettingsRevision].
	SettingsRevision int64 `json:"settingsRevision,omitempty"`
}

// Plan returns what [Store.Apply] would change or refuse.
func (s *Store) Plan(file *inventory.RackFile) (changes []inventory.Change, err error) {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	file = s.pinnedLocked(file)
	changes, _, err = s.planLocked(file, inventory.NewIndex(file.Rack), s.baselineLocked().Built)
	return changes, err
}

func (s *Store) planLocked(file *inventory.RackFile, next *inventory.Index, built plan.Built) ([]inventory.Change, inventory.Passwords, error) {
	changes := plan.Changes(s.rack.Load(), next, built, s.now(), file.Consent)
	logins, ofPasswords, err := s.planPasswords(file, s.droppedAfterLocked(next).Machines)
	return append(changes, ofPasswords...), logins, err
}

// Apply replaces the stored rack, all or nothing, and changes no machine's
// state. If any change is refused, the error is an [inventory.Problems].
func (s *Store) Apply(file *inventory.RackFile) ([]inventory.Change, error) {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	asWritten, file := file, s.pinnedLocked(file)
	next, built := inventory.NewIndex(file.Rack), s.baselineLocked()
	changes, logins, err := s.planLocked(file, next, built.Built)
	if err != nil {
		return nil, err
	}
	if refused := inventory.Refusals(changes); len(refused) > 0 {
		return changes, file.Locate(refused)
	}
	from := source{Snippets: file.Rack.SnippetDigests(), File: s.source.File, Current: s.source.Current, Edited: file.Path() == ""}
	from.SettingsRevision = s.source.SettingsRevision
	if slices.ContainsFunc(changes, func(c inventory.Change) bool { return c.Effect == inventory.EffectUpgrade && c.Cost != "" }) {
		from.SettingsRevision++
	}
	if file.Path() != "" {
		from.File = asWritten.Digest()
	}
	if len(changes) == 0 && from.File == s.source.File {
		return nil, nil
	}

	defer s.eraseReplacedLocked()
	return changes, s.replaceRackLocked(next, from, logins, built)
}

func (s *Store) replaceRackLocked(next *inventory.Index, from source, logins inventory.Passwords, built baseline) error {
	tx, err := s.db.Begin(true)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	dropped := s.droppedAfterLocked(next)
	err = errors.Join(
		boltfile.Put(tx, boltfile.Meta, rackKey, next.Rack),
		boltfile.Put(tx, boltfile.Meta, sourceKey, from),
		boltfile.Put(tx, boltfile.Meta, droppedKey, dropped.Machines),
		boltfile.Put(tx, boltfile.Meta, passwordsKey, logins),
		s.putBaseline(tx, built),
	)
	if err != nil {
		return err
	}
	if leasesAlike(s.Rack(), next.Rack) {
		err = tx.Commit()
	} else {
		// From here until the new rack is in force no address may be given out, so all that is slow has come first.
		s.leaseMu.Lock()
		defer s.leaseMu.Unlock()
		err = s.commitWithLeasesLocked(tx, next)
	}
	if err != nil {
		return err
	}
	s.source = from
	s.snippetParts.Clear()
	s.settingsRevision.Store(from.SettingsRevision)
	s.dropped.Store(dropped)
	s.rack.Store(next)
	s.announceLocked()
	return nil
}

// commitWithLeasesLocked fits the leases to the new rack first. It needs leaseMu too.
func (s *Store) commitWithLeasesLocked(tx *bolt.Tx, next *inventory.Index) error {
	if err := s.fold(tx, s.leases.unfolded); err != nil {
		return err
	}
	if err := realignLeases(tx, s.rack.Load(), next, s.states, s.leaseTimeLocked()); err != nil {
		return err
	}
	leases, err := loadLeases(tx, nil)
	if err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return err
	}
	s.leases = leases
	return nil
}

// HasApplied reports whether this is, unchanged, the last file that was applied
// from the daemon's own disk. The API may have changed the rack since.
func (s *Store) HasApplied(file *inventory.RackFile) bool {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	return s.source.File == file.Digest()
}

// ReadRackFile follows [rackfile.EditRules] for the daemon's own file. If that is unchanged it will
// not be applied, so even a fault that has since been mended through the API is a warning.
func (s *Store) ReadRackFile(path string, checks ...inventory.Check) (*inventory.RackFile, error) {
	rules := rackfile.EditRules(s.Rack(), checks...)
	shared := rules.Excuse
	rules.Excuse = func(file *inventory.RackFile) func(inventory.Problem) bool {
		if s.HasApplied(file) {
			return func(inventory.Problem) bool { return true }
		}
		return shared(file)
	}
	return rules.Read(path)
}

// Edited reports whether the rack was last changed through the API.
func (s *Store) Edited() bool {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	return s.source.Edited
}

// Pin replaces "current" with a version, in the stored rack and in every later one of that channel.
func (s *Store) Pin(channel, version string) error {
	return s.update(func(tx *bolt.Tx) error {
		rack, from := *s.Rack(), s.source
		if rack.OS != (inventory.OS{Channel: channel, Version: inventory.CurrentVersion}) {
			return errUnchanged
		}
		rack.OS.Version, from.Current = version, collect.Merge(from.Current, map[string]string{channel: version}, collect.Replace)
		tx.OnCommit(func() {
			s.source = from
			s.rack.Store(inventory.NewIndex(&rack))
		})
		return errors.Join(boltfile.Put(tx, boltfile.Meta, rackKey, &rack), boltfile.Put(tx, boltfile.Meta, sourceKey, from))
	})
}

// pinnedLocked fills in what a file leaves to the store: the version that "current" is, and withheld passwords.
func (s *Store) pinnedLocked(file *inventory.RackFile) *inventory.RackFile {
	pinned := *file
	pinned.Rack = file.Rack.WithPasswordsOf(s.Rack())
	if version, known := s.source.Current[file.Rack.OS.Channel]; known && file.Rack.OS.Version == inventory.CurrentVersion {
		pinned.Rack.OS.Version = version
	}
	return &pinned
}
