package plan

import (
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

func noSnippets(*inventory.Rack, inventory.Machine) map[inventory.Cost]string { return nil }

func TestEveryFieldHasARule(t *testing.T) {
	for prefix, kind := range map[string]reflect.Type{
		"": reflect.TypeFor[inventory.Machine](), ".": reflect.TypeFor[inventory.Rack](), "network.": reflect.TypeFor[inventory.Network](),
		"kubernetes.": reflect.TypeFor[inventory.Kubernetes](),
	} {
		for _, field := range reflect.VisibleFields(kind) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			// These have their own fields here, or show in each machine's.
			if name == "" || prefix == "." && slices.Contains([]string{"network", "kubernetes", "machines", "files"}, name) {
				continue
			}
			if _, found := ruleFor(strings.TrimPrefix(prefix, ".") + name); !found {
				t.Errorf("%s%s has no rule", prefix, name)
			}
		}
	}
}

func TestHowASystemWasFirstStartedIsNoDrift(t *testing.T) {
	m := inventory.Machine{Name: "w1", MACs: []inventory.MAC{{2}}}
	installed := InstallationOf(new(inventory.Rack), m, inventory.Disk{}, m.Address, m.MACs[0], noSnippets)
	m.Install = inventory.Hooks{Kexec: new(true), After: []string{"true"}}
	if drift := DriftOf(new(inventory.Rack), m, lifecycle.State{Installation: installed}, noSnippets).Fields(); !slices.Equal(drift, []string{"install.after"}) {
		t.Errorf("got %v", drift)
	}
}

func TestAnAddressFromANetworkIsNoDriftFromTheSameOneTyped(t *testing.T) {
	rack := &inventory.Rack{Network: inventory.Network{Subnets: []inventory.Subnet{{CIDR: netip.MustParsePrefix("192.0.2.0/24")}}}}
	m := inventory.Machine{Name: "w1", MACs: []inventory.MAC{{2}}, Address: netip.MustParseAddr("192.0.2.21")}
	m.Interfaces = map[string]inventory.Interface{"v": {Addresses: []netip.Prefix{netip.MustParsePrefix("10.0.20.21/24")}}}
	state := lifecycle.State{Installation: InstallationOf(rack, m, inventory.Disk{}, m.Address, m.MACs[0], noSnippets)}
	for network, want := range map[string][]string{"10.0.20.0/24": nil, "10.0.30.0/24": {"interfaces.v.addresses"}} {
		m.Interfaces = map[string]inventory.Interface{"v": {Networks: []netip.Prefix{netip.MustParsePrefix(network)}}}
		if drift := DriftOf(rack, m, state, noSnippets).Fields(); !slices.Equal(drift, want) {
			t.Errorf("%s: got %v", network, drift)
		}
	}
}
