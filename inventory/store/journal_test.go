package store

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"net/netip"
	"os"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/internal/boltfile"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// crashAnd restarts the store after something has happened to its journal.
func (f *fixture) crashAnd(damage func(path string) error) {
	f.journal.Close()
	must(f.t, errors.Join(f.db.Close(), damage(f.path+journalSuffix)))
	f.Store = nil
	f.restart()
}

// flip changes one bit of the byte that find returns.
func flip(find func(content []byte) int) func(string) error {
	return func(path string) error {
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		content[find(content)] ^= 1
		return os.WriteFile(path, content, 0o600)
	}
}

var journalDamage = map[string]func(path string) error{
	"a bit in the first record": flip(func([]byte) int { return 20 }),
	"a bit in a length":         flip(func([]byte) int { return 1 }),
	"a bit in the last record":  flip(func(content []byte) int { return bytes.LastIndex(content, []byte(unlistedMAC(199).String())) }),
	"a bit in the last byte":    flip(func(content []byte) int { return len(content) - 1 }),
	"cut":                       func(path string) error { return os.Truncate(path, 100) },
	"emptied":                   func(path string) error { return os.Truncate(path, 0) },
	"zeroed":                    func(path string) error { return os.WriteFile(path, make([]byte, 2<<20), 0o600) },
	"missing":                   os.Remove,
}

// leaseMany returns the addresses of so many strangers, from the one numbered first.
func (f *fixture) leaseMany(first, count int) map[netip.Addr]bool {
	leased := map[netip.Addr]bool{}
	for i := range count {
		leased[f.lease(unlistedMAC(first+i))] = true
	}
	return leased
}

// drainPool leases what is left to new clients, none of which may get an address in use.
func (f *fixture) drainPool(inUse map[netip.Addr]bool) (granted int) {
	f.t.Helper()
	for ; ; granted++ {
		mac := unlistedMAC(30_000 + granted)
		addr, err := f.offer(mac)
		if err != nil {
			return granted
		} else if inUse[addr] {
			f.t.Fatalf("%s was given to a second client", addr)
		}
		must(f.t, f.Lease(mac, addr, f.clock.Add(time.Hour)))
	}
}

var widePool = []string{"192.0.2.100-192.0.2.199", "192.0.2.30-192.0.2.250"}

func TestADamagedJournalGivesNoAddressTwice(t *testing.T) {
	for name, damage := range journalDamage {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, widePool...)
			inUse := f.leaseMany(0, 200)
			f.crashAnd(damage)
			f.crash() // The first start must not have destroyed the evidence.
			if f.drainPool(inUse) == 0 {
				t.Error("no new client gets an address")
			}
			if f.restart(); f.LeaseNotice() == "" {
				t.Error("there is no notice")
			}
			if f.clock = time.Now().Add(inventory.LeaseTime + time.Minute); f.LeaseNotice() != "" || len(f.Leases()) > 0 {
				t.Errorf("half a day later: %q and %v", f.LeaseNotice(), f.Leases())
			}
		})
	}
}

func TestADamagedJournalEndsNoRenewedLeaseEarly(t *testing.T) {
	f := newFixture(t, "-192.0.2.199", "-192.0.2.103")
	addr := f.lease(unlistedMAC(1))
	f.restart()
	f.lease(unlistedMAC(2))
	must(t, errors.Join(f.Lease(unlistedMAC(1), addr, f.clock.Add(inventory.LeaseTime)), f.SyncLeases()))
	f.crashAnd(os.Remove)
	f.clock = f.clock.Add(2 * time.Hour)
	f.drainPool(map[netip.Addr]bool{addr: true})
}

func TestADamagedJournalLeavesAnInstalledMachineItsAddress(t *testing.T) {
	f := newFixture(t)
	f.lease(unlistedMAC(1))
	addr := f.lease(w2MAC)
	f.install("w2", lifecycle.Installation{Address: addr})
	f.crashAnd(os.Remove)
	f.clock = f.clock.AddDate(1, 0, 0)
	f.drainPool(map[netip.Addr]bool{addr: true})
}

func TestNeitherACrashNorACleanStopIsTakenForDamage(t *testing.T) {
	f := newFixture(t)
	for i := range 10 {
		f.leaseMany(3*i, i%3)
		f.crash()
	}
	must(t, errors.Join(f.Close(), os.Remove(f.path+journalSuffix)))
	f.Store = nil
	f.restart()
	f.lease(unlistedMAC(100))
	if f.crash(); f.LeaseNotice() != "" || len(f.Leases()) != 10 {
		t.Errorf("got %q and %v", f.LeaseNotice(), f.Leases())
	}
}

func TestALostJournalOfTheFirstReleaseGivesNoAddressTwice(t *testing.T) {
	f := newFixture(t)
	must(t, f.db.Update(func(tx *bolt.Tx) error { return boltfile.Put(tx, boltfile.Meta, epochKey, "OFTHEFIRSTRELEASE") }))
	f.crashAnd(os.Remove)
	if granted := f.drainPool(nil); granted > 0 {
		t.Errorf("%d addresses were leased, though any may be in use", granted)
	}
	f.lease(w2MAC)
}

func TestNoAddressHasTwoHoldersThoughJournalsAreLost(t *testing.T) {
	f := newFixture(t, "-192.0.2.199", "-192.0.2.115")
	f.clock = time.Now() // A start judges by the real clock.
	random, holders := rand.New(rand.NewPCG(3, 4)), map[netip.Addr]inventory.MAC{}
	for range 300 {
		mac := unlistedMAC(random.IntN(12))
		switch random.IntN(30) {
		case 0:
			f.crashAnd(os.RemoveAll)
		case 1:
			must(t, f.apply("-192.0.2.199", "-192.0.2.115", "S4EVNX0N123456", mac.String()))
		case 2, 3, 4, 5, 6, 7:
			addr := f.leases.byHolder[mac.String()].Address
			if holders[addr] == mac {
				f.Release(mac, addr)
				delete(holders, addr)
			}
		}
		mac = unlistedMAC(random.IntN(24))
		if addr, err := f.offer(mac); err == nil {
			must(t, errors.Join(f.Lease(mac, addr, f.clock.Add(time.Hour)), f.SyncLeases()))
			if holder, held := holders[addr]; held && holder != mac {
				t.Fatalf("%s went to %s while %s held it", addr, mac, holder)
			}
			holders[addr] = mac
		}
		f.clock = f.clock.Add(2 * time.Second)
	}
}
