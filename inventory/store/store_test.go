package store

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/internal/boltfile"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// fixture is a store with the example rack, and a clock that tests move.
type fixture struct {
	*Store
	t     *testing.T
	path  string
	clock time.Time
}

var quiet = slog.New(slog.DiscardHandler)

func newFixture(t *testing.T, oldNew ...string) *fixture {
	f := &fixture{t: t, path: filepath.Join(t.TempDir(), "inventory.db"), clock: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}
	f.restart()
	t.Cleanup(func() { f.Close() })
	must(t, f.apply(oldNew...))
	return f
}

func (f *fixture) restart() {
	if f.Store != nil {
		must(f.t, f.Close())
	}
	store, err := Open(f.path, quiet)
	must(f.t, err)
	f.Store, store.now = store, func() time.Time { return f.clock }
}

func (f *fixture) apply(oldNew ...string) error {
	_, err := f.Apply(parse(f.t, example(f.t, oldNew...)))
	return err
}

func (f *fixture) prune(oldNew ...string) error {
	file := parse(f.t, example(f.t, oldNew...))
	file.Consent.Prune = true
	_, err := f.Apply(file)
	return err
}

func (f *fixture) ticket(name string) string {
	m, _ := f.Machine(name)
	ticket, err := f.IssueTicket(name, m.MACs[0])
	must(f.t, err)
	return ticket
}

func (f *fixture) install(name string, installation lifecycle.Installation) {
	must(f.t, f.Enrol(name, f.ticket(name), "key"))
	f.Note(name, inventory.EventInstall, "writing")
	must(f.t, f.Record(name, inventory.EventInstalled, "installed", func(s *lifecycle.State) error {
		s.InstalledAt, s.Installation = f.clock, &installation
		return nil
	}))
}

func TestEverythingSurvivesARestart(t *testing.T) {
	f := newFixture(t)
	f.install("w1", lifecycle.Installation{Address: netip.MustParseAddr("192.0.2.21")})
	rack, state := asJSON(t, f.Rack()), asJSON(t, f.State("w1"))
	f.restart()
	if asJSON(t, f.Rack()) != rack || asJSON(t, f.State("w1")) != state || !f.State("w1").Installed() {
		t.Errorf("the rack or the state changed: %s", asJSON(t, f.State("w1")))
	}
	if phase := f.State("w2").Phase; phase != inventory.PhaseNew {
		t.Errorf("w2, which was never heard from, is %s", phase)
	}
	if m, _ := f.MachineByMAC(inventory.MAC{0x52, 0x54, 0, 0, 1, 2}); m.Name != "w1" {
		t.Errorf("the second NIC of w1 belongs to %q", m.Name)
	}
}

func TestOnlyOneProcessOpensTheStore(t *testing.T) {
	_, err := Open(newFixture(t).path, quiet)
	wantError(t, err, "locked by another pilotlight")
}

func TestAnotherFormatIsRefusedAndLeftAlone(t *testing.T) {
	f := newFixture(t)
	must(t, f.db.Update(func(tx *bolt.Tx) error { return boltfile.Put(tx, boltfile.Meta, "format", storeFormat+1) }))
	must(t, f.Close())
	before, _ := os.ReadFile(f.path)
	_, err := Open(f.path, quiet)
	wantError(t, err, "has format 3 and this release reads format 2")
	if after, _ := os.ReadFile(f.path); !bytes.Equal(before, after) {
		t.Error("the file was changed")
	}
}

func TestAnEmptiedDatabaseIsNotTakenForANewOne(t *testing.T) {
	path := filepath.Join(t.TempDir(), "inventory.db")
	must(t, os.WriteFile(path, nil, 0o600))
	store, err := Open(path, quiet)
	must(t, err)
	must(t, store.Close())
	must(t, os.Truncate(path, 0))
	_, err = Open(path, quiet)
	wantError(t, err, "is damaged (it is empty)")
}

func TestAnImpossibleEventChangesNothing(t *testing.T) {
	f := newFixture(t)
	err := f.Record("w1", inventory.EventInstalled, "installed", func(s *lifecycle.State) error {
		s.InstalledAt = f.clock
		return nil
	})
	timeline, _ := f.Timeline("w1")
	if !errors.Is(err, lifecycle.ErrWrongPhase) || f.State("w1").Installed() || len(timeline) > 0 {
		t.Errorf("got %v, %+v and %v", err, f.State("w1"), timeline)
	}
}

func TestTimelineIsBoundedAndSkipsRepeats(t *testing.T) {
	f := newFixture(t)
	for range 10 {
		f.Note("w1", inventory.EventDHCP, "offered")
		f.Note("w1", inventory.EventDHCP, "leased")
	}
	if timeline, _ := f.Timeline("w1"); len(timeline) > 3 {
		t.Errorf("retries made %d entries", len(timeline))
	}
	f.db.NoSync = true
	for i := range lifecycle.MaxTimelineEntries + 5 {
		f.Note("w1", inventory.EventDelayed, fmt.Sprint(i))
	}
	f.Note("w1", inventory.EventDelayed, strings.Repeat("é", lifecycle.MaxMessageBytes))
	timeline, _ := f.Timeline("w1")
	if len(timeline) != lifecycle.MaxTimelineEntries || timeline[0].Message != "offered" ||
		len(timeline[len(timeline)-1].Message) != lifecycle.MaxMessageBytes {
		t.Errorf("got %d entries, starting with %q", len(timeline), timeline[0].Message)
	}
}

func TestARenewalDoesNotHideWhyAMachineWaits(t *testing.T) {
	f := newFixture(t)
	must(t, f.Enrol("w1", f.ticket("w1"), "key"))
	f.Note("w1", inventory.EventHeld, "the disk holds data\nand more")
	f.Note("w1", inventory.EventDHCP, "leased")
	if got := f.State("w1").Message; got != "the disk holds data" {
		t.Errorf("got %q", got)
	}
}

func TestTickets(t *testing.T) {
	f := newFixture(t)
	wantError(t, f.Enrol("w1", "", "a"), "not the machine's latest")

	first := f.ticket("w1")
	if again := f.ticket("w1"); again != first {
		t.Error("a retry of the script killed the ticket")
	}
	wantError(t, f.Enrol("w2", first, "a"), "not the machine's latest")
	must(t, f.CheckTicket("w1", first))
	must(t, f.Enrol("w1", first, "a"))
	wantError(t, f.Enrol("w1", first, "b"), "another agent")
	wantError(t, f.CheckTicket("w1", first), "another agent")

	must(t, f.Record("w1", inventory.EventHeld, "held", func(s *lifecycle.State) error {
		s.Approved = true
		return nil
	}))
	must(t, f.Enrol("w1", first, "a"))
	if s := f.State("w1"); s.Phase != inventory.PhaseWaiting || !s.Approved {
		t.Errorf("repeating an enrolment changed the state to %+v", s)
	}

	must(t, f.Enrol("w1", f.ticket("w1"), "b"))
	if s := f.State("w1"); s.AgentKey != "b" || s.Approved {
		t.Errorf("a new key kept the old one's approval: %+v", s)
	}

	late := f.ticket("w1")
	f.clock = f.clock.Add(lifecycle.TicketLifetime + time.Second)
	wantError(t, f.Enrol("w1", late, "c"), "expired")

	f.install("w1", lifecycle.Installation{})
	wantError(t, f.Enrol("w1", f.State("w1").Ticket.Value, "key"), "installed")
	_, err := f.IssueTicket("w1", inventory.MAC{})
	wantError(t, err, "installed")
}

func TestTheNICThatEnrolsIsTheBootNIC(t *testing.T) {
	f := newFixture(t)
	w1, _ := f.Machine("w1")
	booting := f.ticket("w1")
	_, err := f.IssueTicket("w1", w1.MACs[1])
	must(t, errors.Join(err, f.Enrol("w1", booting, "key")))
	_, err = f.IssueTicket("w1", w1.MACs[1])
	if got := f.State("w1").BootMAC; err != nil || got != w1.MACs[0] {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestReplacingTheControlPlaneThatDiedInitialisingFreesTheRack(t *testing.T) {
	f := newFixture(t)
	f.install("cp1", lifecycle.Installation{})
	must(t, f.Record("cp1", inventory.EventJoin, "initialising", func(s *lifecycle.State) error {
		s.BootstrapAt = f.clock
		return nil
	}))
	must(t, f.UpdateCluster(func(c *lifecycle.Cluster) error {
		c.Founders = []string{"cp1"}
		return nil
	}))
	wantError(t, f.PermitErase("cp1", lifecycle.Erase{}), "nothing was armed")
	wantError(t, f.apply("name: cp1", "name: cp2"), "the cluster runs on it")
	must(t, f.ResetForSuccessor("cp1", lifecycle.Chore{Disk: &inventory.Disk{}}))
	must(t, f.apply("name: cp1", "name: cp2"))
}

func TestKeysAreNeverMadeTwice(t *testing.T) {
	f := newFixture(t)
	made := 0
	key := func() ([]byte, error) {
		return f.Key("ca.pem", func() ([]byte, error) {
			made++
			return []byte("secret"), nil
		})
	}
	_, err := key()
	must(t, err)
	if info, err := os.Stat(f.KeyPath("ca.pem")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the key file: %v, %v", info, err)
	}

	must(t, f.Close())
	must(t, os.Remove(f.path))
	f.restart()
	if content, err := key(); string(content) != "secret" {
		t.Errorf("with the database lost: got %q, %v", content, err)
	}

	must(t, os.WriteFile(f.KeyPath("ca.pem"), []byte("other"), 0o600))
	_, err = key()
	wantError(t, err, "not the key that belongs")
	must(t, os.Remove(f.KeyPath("ca.pem")))
	_, err = key()
	wantError(t, err, "is missing")
	if made != 1 {
		t.Errorf("the key was made %d times", made)
	}
}

func TestADroppedMachineIsStillInstalledWhenItComesBack(t *testing.T) {
	f := newFixture(t)
	f.install("w1", lifecycle.Installation{Address: netip.MustParseAddr("192.0.2.21")})
	must(t, f.prune("name: w1", "name: other", "00:00:02", "00:00:09", "192.0.2.21", "192.0.2.22"))
	must(t, f.apply())
	if !f.State("w1").Installed() {
		t.Error("w1 would be installed again")
	}
}
