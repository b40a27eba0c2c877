package inventory

import (
	"errors"
	"net/netip"
	"testing"
	"time"
)

func discovering(t *testing.T) *fixture {
	return newFixture(t, "name: demo", "name: demo\ndiscovery: true")
}

func (f *fixture) discover(mac MAC, hardware Hardware) string {
	name, err := f.Discover(mac, netip.Addr{}, hardware)
	must(f.t, err)
	return name
}

func TestADiscoveredMachineIsKnownByItsNICsAlone(t *testing.T) {
	f := discovering(t)
	a, b, c := MAC{2, 0, 0, 0, 0, 1}, MAC{2, 0, 0, 0, 0, 2}, MAC{2, 0, 0, 0, 0, 3}
	first := f.discover(a, Hardware{UUID: "same", Serial: "same", NICs: []NIC{{MAC: a}, {MAC: b}}})
	f.restart()
	if again := f.discover(b, Hardware{UUID: "changed", NICs: []NIC{{MAC: a}, {MAC: b}}}); again != first {
		t.Errorf("through its other NIC, %s became %s", first, again)
	}
	if twin := f.discover(c, Hardware{UUID: "changed"}); twin == first || len(f.Discovered()) != 2 {
		t.Errorf("a machine with the same UUID became %s, of %+v", twin, f.Discovered())
	}

	w1, _ := f.Machine("w1")
	f.discover(MAC{2, 0, 0, 0, 0, 4}, Hardware{NICs: []NIC{{MAC: w1.MACs[0]}}})
	f.flushTraces()
	f.wantCause(causeUnlistedNIC)
}

func TestDiscoveryIsBounded(t *testing.T) {
	f := discovering(t)
	for i := range maxDiscovered {
		f.discover(MAC{2, 0, 0, 0, 0, byte(i)}, Hardware{})
	}
	late := MAC{2, 0, 0, 0, 1, 0}
	if _, err := f.Discover(late, netip.Addr{}, Hardware{}); !errors.Is(err, ErrTooManyDiscovered) || len(f.Discovered()) != maxDiscovered {
		t.Errorf("got %v, with %d machines", err, len(f.Discovered()))
	}
	f.clock = f.clock.Add(3 * time.Hour)
	if f.discover(late, Hardware{}); len(f.Discovered()) != 1 {
		t.Errorf("%d silent machines keep their places", len(f.Discovered())-1)
	}
}

func TestAnEntryPastesIntoTheRackFileWhateverTheMachineSaid(t *testing.T) {
	f := discovering(t)
	const hostile = "x\n  - name: evil # \"\u2028"
	mac := MAC{2, 0, 0, 0, 0, 1}
	name := f.discover(mac, Hardware{Vendor: hostile, Serial: "Default string", Disks: []Disk{{Serial: "0012", Model: hostile, Contents: hostile}}})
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
	f.install("w1", Installation{})
	must(t, f.prune("name: demo", "name: demo\ndiscovery: true", "name: w1", "name: w9", w1.MACs[0].String(), "02:00:00:00:00:09"))
	if f.Discovers(w1.MACs[0]) || !f.Discovers(MAC{2, 0, 0, 0, 0, 1}) {
		t.Error("the wrong machine is discovered")
	}
}
