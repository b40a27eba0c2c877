package store

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

var w2MAC = inventory.MAC{0x52, 0x54, 0, 0, 0, 3}

func unlistedMAC(n int) inventory.MAC { return inventory.MAC{2, 0, 0, 0, byte(n >> 8), byte(n)} }

func (f *fixture) offer(mac inventory.MAC) (netip.Addr, error) {
	return f.Offer(mac, f.Rack().Network.Subnets)
}

func (f *fixture) lease(mac inventory.MAC) netip.Addr {
	f.t.Helper()
	addr, err := f.offer(mac)
	must(f.t, err)
	must(f.t, errors.Join(f.Lease(mac, addr, f.clock.Add(time.Hour)), f.SyncLeases()))
	return addr
}

// crash restarts the store with nothing more written.
func (f *fixture) crash() {
	f.journal.Close()
	must(f.t, f.db.Close())
	f.Store = nil
	f.restart()
}

func TestLeasesOutliveAFullJournalAndACrash(t *testing.T) {
	f := newFixture(t, "192.0.2.0/24", "192.0.0.0/16", "192.0.2.100-192.0.2.199", "192.0.128.0-192.0.255.0")
	const clients = 15_000
	for _, batch := range []int{1000, 100} { // It is the renewals that fill the journal.
		for i := range clients {
			addr, err := f.offer(unlistedMAC(i))
			must(t, errors.Join(err, f.Lease(unlistedMAC(i), addr, f.clock.Add(time.Hour))))
			if (i+1)%batch == 0 {
				must(t, f.SyncLeases())
			}
		}
	}
	if waiting := len(f.leases.unfolded); waiting == 0 || waiting == clients {
		t.Fatalf("%d are in the journal alone; some should be, and some not", waiting)
	}
	if f.crash(); len(f.leases.byAddress) != clients {
		t.Errorf("%d are left", len(f.leases.byAddress))
	}
}

func TestEveryNICOfAMachineGetsItsAddress(t *testing.T) {
	f := newFixture(t, "    address: 192.0.2.21\n", "")
	w1, _ := f.Machine("w1")
	if first, second := f.lease(w1.MACs[0]), f.lease(w1.MACs[1]); first != second || f.Address(w1) != first {
		t.Errorf("got %s and %s, and the store says %s", first, second, f.Address(w1))
	}
}

func TestAListedMachineKeepsItsLeaseForGood(t *testing.T) {
	f := newFixture(t, "-192.0.2.199", "-192.0.2.101")
	kept, lent := f.lease(w2MAC), f.lease(unlistedMAC(1))
	_, err := f.offer(unlistedMAC(2))
	wantError(t, err, "is full")

	f.clock = f.clock.AddDate(1, 0, 0)
	f.restart()
	if got := f.lease(unlistedMAC(2)); got != lent {
		t.Errorf("got %s, want the expired %s", got, lent)
	}
	if m, _ := f.MachineByAddress(kept); m.Name != "w2" || f.lease(w2MAC) != kept {
		t.Errorf("w2 lost %s", kept)
	}
}

func TestAnAddressOnADiskIsNeverLent(t *testing.T) {
	f := newFixture(t)
	onDisk := netip.MustParseAddr("192.0.2.21")
	f.install("w1", lifecycle.Installation{Address: onDisk})
	must(t, f.prune("name: w1", "name: other", "00:00:02", "00:00:09", "192.0.2.21", "192.0.2.30", "192.0.2.100-192.0.2.199", "192.0.2.21-192.0.2.22"))
	if got := f.lease(unlistedMAC(1)); got == onDisk {
		t.Errorf("lent %s, which w1 still uses", got)
	}
}

func TestLeaseRefusesWhatWasNotOffered(t *testing.T) {
	f := newFixture(t)
	other := f.lease(unlistedMAC(1))
	if err := f.Lease(unlistedMAC(2), other, f.clock); !errors.Is(err, inventory.ErrNoAddress) {
		t.Errorf("for an unknown client: got %v", err)
	}
	if err := f.Lease(inventory.MAC{0x52, 0x54, 0, 0, 0, 1}, other, f.clock); !errors.Is(err, inventory.ErrWrongAddress) {
		t.Errorf("for a machine with a fixed address: got %v", err)
	}
}

func TestNoAddressHasTwoHolders(t *testing.T) {
	f := newFixture(t, "-192.0.2.199", "-192.0.2.107")
	random := rand.New(rand.NewPCG(1, 2))
	type holding struct {
		mac   inventory.MAC
		until time.Time
	}
	held, granted := map[netip.Addr]holding{}, 0
	for range 400 {
		f.clock = f.clock.Add(time.Duration(random.IntN(600)) * time.Second)
		switch random.IntN(40) {
		case 0:
			f.restart()
		case 1, 2:
			f.crash()
		case 3:
			must(t, f.apply("-192.0.2.199", "-192.0.2.107", "S4EVNX0N123456", fmt.Sprint(granted)))
		}
		mac := unlistedMAC(random.IntN(20))
		addr, err := f.offer(mac)
		if err != nil || random.IntN(4) == 0 {
			continue
		}
		must(t, errors.Join(f.Lease(mac, addr, f.clock.Add(time.Hour)), f.SyncLeases()))
		if h := held[addr]; h.mac != mac && h.until.After(f.clock) {
			t.Fatalf("%s went to %s while %s held it", addr, mac, h.mac)
		}
		held[addr] = holding{mac, f.clock.Add(time.Hour)}
		granted++
	}
	if granted < 100 {
		t.Errorf("only %d leases were granted", granted)
	}
}

func TestALeaseFollowsItsClientIntoANewRack(t *testing.T) {
	small := []string{"-192.0.2.199", "-192.0.2.100"}
	for name, tc := range map[string]struct {
		client inventory.MAC
		change []string
		keeps  bool
	}{
		"renamed":       {w2MAC, []string{"name: w2", "name: other"}, true},
		"dropped":       {w2MAC, []string{"name: w2", "name: other", "00:00:03", "00:00:09"}, true},
		"listed":        {unlistedMAC(9), []string{"name: w2", "name: other", w2MAC.String(), unlistedMAC(9).String()}, true},
		"given its own": {w2MAC, []string{"name: w2", "name: w2\n    address: 192.0.2.22"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, small...)
			addr := f.lease(tc.client)
			must(t, f.apply(append(tc.change, small...)...))
			_, err := f.offer(unlistedMAC(1))
			wantError(t, err, "is full")
			if got := f.lease(tc.client); got == addr != tc.keeps {
				t.Errorf("it had %s, and now has %s", addr, got)
			}
		})
	}
}

func TestAClientMayHoldALeaseOnEachSubnet(t *testing.T) {
	f := newFixture(t, "-192.0.2.199", "-192.0.2.100\n    - {cidr: 198.51.100.0/24, pool: 198.51.100.9-198.51.100.9}")
	subnets := f.Rack().Network.Subnets
	first := f.lease(unlistedMAC(1))
	_, err := f.Offer(unlistedMAC(1), subnets[1:])
	must(t, err)
	_, err = f.Offer(unlistedMAC(2), subnets[:1])
	wantError(t, err, "is full")
	must(t, f.Lease(unlistedMAC(1), first, f.clock.Add(time.Hour)))
}

func TestAMereOfferCannotBeDeclined(t *testing.T) {
	f := newFixture(t, "-192.0.2.199", "-192.0.2.100")
	addr, err := f.offer(unlistedMAC(1))
	must(t, err)
	if f.Decline(unlistedMAC(1), addr) || f.lease(w2MAC) != addr {
		t.Error("an unlisted client took the address out of use")
	}
}

func TestAStoreOpensWithoutAWriteAndLosesNoLeaseToASecondCrash(t *testing.T) {
	f := newFixture(t)
	first := f.lease(unlistedMAC(1))
	before, err := os.ReadFile(f.path)
	must(t, err)
	f.crash()
	if after, _ := os.ReadFile(f.path); !bytes.Equal(before, after) {
		t.Error("the start has written to the database")
	}
	f.crash()
	second := f.lease(unlistedMAC(2))
	f.crash()
	if one, two := f.leases.byAddress[first], f.leases.byAddress[second]; one.Holder != unlistedMAC(1).String() || two.Holder != unlistedMAC(2).String() {
		t.Errorf("got %v and %v", one, two)
	}
}

func TestASetClockEndsNoLeaseEarlyAndHoldsNoneForLong(t *testing.T) {
	const year = 365 * 24 * time.Hour
	now, addr := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), netip.MustParseAddr("192.0.2.100")
	for name, c := range map[string]struct{ step, before, after time.Duration }{
		"set ahead":                 {year, time.Hour - year, time.Hour},
		"set back":                  {-year, year + time.Hour, inventory.LeaseTime},
		"started behind, put right": {year, time.Hour, inventory.LeaseTime},
		"started ahead, put right":  {-9 * time.Hour, time.Hour, time.Hour},
	} {
		table := newLeaseTable()
		table.put(lease{Address: addr, Holder: "a", Expires: now.Add(c.before)})
		if table.shift(c.step, now); table.unsynced[addr].Expires.Sub(now) != c.after {
			t.Errorf("%s: it has %s left, want %s", name, table.unsynced[addr].Expires.Sub(now), c.after)
		}
	}
}
