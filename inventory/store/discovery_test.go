package store

import (
	"errors"
	"net/netip"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

func discovering(t *testing.T) *fixture {
	return newFixture(t, "name: demo", "name: demo\ndiscovery: true")
}

func (f *fixture) discover(mac inventory.MAC, hardware inventory.Hardware) string {
	name, err := f.Discover(mac, netip.Addr{}, hardware)
	must(f.t, err)
	return name
}

func TestADiscoveredMachineIsKnownByItsNICsAlone(t *testing.T) {
	f := discovering(t)
	a, b, c := inventory.MAC{2, 0, 0, 0, 0, 1}, inventory.MAC{2, 0, 0, 0, 0, 2}, inventory.MAC{2, 0, 0, 0, 0, 3}
	first := f.discover(a, inventory.Hardware{UUID: "same", Serial: "same", NICs: []inventory.NIC{{MAC: a}, {MAC: b}}})
	f.restart()
	if again := f.discover(b, inventory.Hardware{UUID: "changed", NICs: []inventory.NIC{{MAC: a}, {MAC: b}}}); again != first {
		t.Errorf("through its other NIC, %s became %s", first, again)
	}
	if twin := f.discover(c, inventory.Hardware{UUID: "changed"}); twin == first || len(f.Discovered()) != 2 {
		t.Errorf("a machine with the same UUID became %s, of %+v", twin, f.Discovered())
	}

	w1, _ := f.Machine("w1")
	f.discover(inventory.MAC{2, 0, 0, 0, 0, 4}, inventory.Hardware{NICs: []inventory.NIC{{MAC: w1.MACs[0]}}})
	f.flushTraces()
	f.wantCause(inventory.CauseUnlistedNIC)
}

func TestDiscoveryIsBounded(t *testing.T) {
	f := discovering(t)
	for i := range maxDiscovered {
		f.discover(inventory.MAC{2, 0, 0, 0, 0, byte(i)}, inventory.Hardware{})
	}
	late := inventory.MAC{2, 0, 0, 0, 1, 0}
	if _, err := f.Discover(late, netip.Addr{}, inventory.Hardware{}); !errors.Is(err, ErrTooManyDiscovered) || len(f.Discovered()) != maxDiscovered {
		t.Errorf("got %v, with %d machines", err, len(f.Discovered()))
	}
	f.clock = f.clock.Add(3 * time.Hour)
	if f.discover(late, inventory.Hardware{}); len(f.Discovered()) != 1 {
		t.Errorf("%d silent machines keep their places", len(f.Discovered())-1)
	}
}

func TestAnEntryPastesIntoTheRackFileWhateverTheMachineSaid(t *testing.T) {
	f := discovering(t)
	const hostile = "x\n  - name: evil # \"\u2028"
	mac := inventory.MAC{2, 0, 0, 0, 0, 1}
	name := f.discover(mac, inventory.Hardware{Vendor: hostile, Serial: "Default string", Disks: []inventory.Disk{{Serial: "0012", Model: hostile, Contents: hostile}}})
	entry, err := f.Discovered()[0].Entry()
	must(t, err)

	listed := len(f.Rack().Machines)
	must(t, f.apply("name: demo", "name: demo\ndiscovery: true", "machines:\n", "machines:\n"+string(entry)))
	if m, _ := f.MachineByMAC(mac); m.Name != name || m.Disk.Serial != "0012" || m.Serial != "" || len(f.Rack().Machines) != listed+1 {
		t.Errorf("got %+v from:\n%s", m, entry)
	}
	if len(f.Discovered()) != 0 || f.Discovers(mac) {
		t.Error("a listed machine is still discovered")
	}
}

func TestAnInstalledMachineThatIsDroppedIsNotDiscovered(t *testing.T) {
	f := discovering(t)
	w1, _ := f.Machine("w1")
	f.install("w1", lifecycle.Installation{})
	must(t, f.prune("name: demo", "name: demo\ndiscovery: true", "name: w1", "name: w9", w1.MACs[0].String(), "02:00:00:00:00:09"))
	if f.Discovers(w1.MACs[0]) || !f.Discovers(inventory.MAC{2, 0, 0, 0, 0, 1}) {
		t.Error("the wrong machine is discovered")
	}
}
