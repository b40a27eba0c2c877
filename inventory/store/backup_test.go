package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

var oldAppliance = netip.MustParseAddr("192.0.2.1")

// copied opens a copy of the store, which has no journal beside it.
func (f *fixture) copied() *fixture {
	f.t.Helper()
	var database bytes.Buffer
	keys, _, err := f.Copy(&database)
	must(f.t, err)
	other := &fixture{t: f.t, path: filepath.Join(f.t.TempDir(), "inventory.db"), clock: f.clock}
	must(f.t, os.WriteFile(other.path, database.Bytes(), 0o600))
	for name, key := range keys {
		_, err := createKey(keyPath(other.path, name), func() ([]byte, error) { return key, nil })
		must(f.t, err)
	}
	other.restart()
	f.t.Cleanup(func() { other.Close() })
	return other
}

func (f *fixture) restoredAfter(delay time.Duration) (*fixture, []string) {
	f.t.Helper()
	other := f.copied()
	other.clock = other.clock.Add(delay)
	unpermitted, err := other.MarkRestored(inventory.Backup{Taken: f.clock, Address: oldAppliance})
	must(f.t, err)
	return other, unpermitted
}

func TestACopyIsOfOneMomentWhateverIsBeingWritten(t *testing.T) {
	f := newFixture(t)
	const rounds = 60
	var done atomic.Int32
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		defer done.Store(rounds)
		for i := range rounds {
			addr, offerErr := f.offer(unlistedMAC(i))
			leaseErr := errors.Join(f.Lease(unlistedMAC(i), addr, f.clock.Add(time.Hour)), f.SyncLeases())
			_, keyErr := f.Key(fmt.Sprint("key", i), func() ([]byte, error) { return []byte{byte(i)}, nil })
			recordErr := f.Record("w1", inventory.EventConfigured, fmt.Sprint(i), func(s *lifecycle.State) error {
				s.Installs++
				return nil
			})
			if err := errors.Join(offerErr, leaseErr, keyErr, recordErr); err != nil {
				t.Error(err)
				return
			}
			done.Add(1)
		}
	})
	for acknowledged := 0; acknowledged < rounds; {
		acknowledged = int(done.Load())
		c := f.copied()
		keys, err := c.readKeys()
		timeline, timelineErr := c.Timeline("w1")
		must(t, errors.Join(err, timelineErr, c.db.View(func(tx *bolt.Tx) error { return checkKeys(tx, keys) })))
		// Each round writes them in this order. One key is the database's own.
		counts := []int{len(c.Leases()), len(keys) - 1, c.State("w1").Installs}
		if counts[0] < counts[1] || counts[1] < counts[2] || counts[0] > counts[2]+1 || counts[2] < acknowledged || len(timeline) != counts[2] {
			t.Fatalf("after %d rounds: %v leases, keys and records, and %d entries", acknowledged, counts, len(timeline))
		}
	}
}

func TestAStoreWithALostKeyIsNeitherCopiedNorRestored(t *testing.T) {
	f := newFixture(t)
	_, err := f.Key("ca.pem", func() ([]byte, error) { return []byte("key"), nil })
	must(t, errors.Join(err, os.WriteFile(f.KeyPath("ca.pem"), []byte("another"), 0o600)))
	_, _, err = f.Copy(io.Discard)
	wantError(t, err, "keys/ca.pem is not the key")
	must(t, os.Remove(f.KeyPath("ca.pem")))
	_, err = f.MarkRestored(inventory.Backup{})
	wantError(t, err, "keys/ca.pem is missing")
}

func TestAStoreThatIsDamagedWhileOpenIsNotCopied(t *testing.T) {
	f := newFixture(t)
	sound, err := os.ReadFile(f.path)
	must(t, err)
	file, err := os.OpenFile(f.path, os.O_WRONLY, 0)
	must(t, err)
	_, err = file.Write(bytes.ReplaceAll(sound, []byte(passwordsKey), []byte("bmc-passwordz")))
	must(t, errors.Join(err, file.Close()))
	_, _, err = f.Copy(io.Discard)
	wantError(t, err, "the database is damaged")
}

func TestARestoreVoidsPermitsAndTickets(t *testing.T) {
	f := newFixture(t)
	f.install("cp1", lifecycle.Installation{})
	ticket := f.ticket("w1")
	must(t, f.Record("w1", inventory.EventOperator, "permitted", func(s *lifecycle.State) error {
		s.Grant(lifecycle.Erase{Disk: inventory.Disk{Serial: "A"}}, f.clock)
		return nil
	}))
	if _, restored := f.Restored(); restored {
		t.Error("a new store says that it is restored")
	}

	r, unpermitted := f.restoredAfter(time.Minute)
	r.crash()
	wantError(t, r.CheckTicket("w1", ticket), "not the machine's latest")
	if w1 := r.State("w1"); w1.Permit != nil || !slices.Equal(unpermitted, []string{"w1"}) {
		t.Errorf("%v lost permits, and w1 is %+v", unpermitted, w1)
	}
	if cp1 := r.State("cp1"); !cp1.Installed() || cp1.AgentKey != "key" || cp1.Message != "installed" {
		t.Errorf("cp1 is %+v", cp1)
	}
	if addr, _ := r.Restored(); addr != oldAppliance {
		t.Errorf("cp1 calls %s", addr)
	}
	must(t, r.ResetForSuccessor("cp1", lifecycle.Chore{}))
	if addr, restored := r.Restored(); addr.IsValid() || !restored {
		t.Errorf("with nothing installed, got %s and %t", addr, restored)
	}
}

func TestARestoreLendsNothingThatMayBeInUse(t *testing.T) {
	f := newFixture(t, "192.0.2.199", "192.0.2.104")
	renewed := f.lease(unlistedMAC(1))
	r, _ := f.restoredAfter(48 * time.Hour)
	inUse := []netip.Addr{renewed, f.lease(unlistedMAC(2)), f.lease(unlistedMAC(3))}

	for _, n := range []int{4, 5} {
		if addr := r.lease(unlistedMAC(n)); slices.Contains(inUse, addr) {
			t.Errorf("%s is lent twice", addr)
		}
	}
	_, err := r.offer(unlistedMAC(6))
	wantError(t, err, "the pool is full")
	must(t, r.Lease(unlistedMAC(1), renewed, r.clock.Add(time.Hour)))
	w2, _ := r.Machine("w2")
	if addr := r.lease(w2.MACs[0]); !slices.Contains(inUse[1:], addr) {
		t.Errorf("in a full pool, w2 got %s", addr)
	}
	r.clock = r.clock.Add(inventory.LeaseTime + time.Minute)
	if leases := r.Leases(); len(leases) != 1 || leases[0].Holder != "w2" {
		t.Errorf("in the end it has %v", leases)
	}
}

func TestAMachineInstalledSinceTheBackupReclaimsItsAddress(t *testing.T) {
	f := newFixture(t)
	r, _ := f.restoredAfter(time.Hour)
	w2, _ := f.Machine("w2")
	onDisk := f.lease(w2.MACs[0])
	r.lease(w2.MACs[0]) // Its firmware asks before its agent calls.
	lent := r.lease(unlistedMAC(1))

	must(t, errors.Join(
		r.Reclaim("w2", onDisk),
		r.Reclaim("w2", lent), r.Reclaim("w2", oldAppliance), r.Reclaim("w9", onDisk), r.Reclaim("w1", onDisk.Next()),
	))
	r.crash()
	r.clock = r.clock.Add(2 * inventory.LeaseTime)
	if leases := r.Leases(); r.Address(w2) != onDisk || len(leases) != 1 {
		t.Errorf("w2 has %s, not %s, and the leases are %v", r.Address(w2), onDisk, leases)
	}
}
