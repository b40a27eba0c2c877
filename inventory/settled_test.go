package inventory

import (
	"slices"
	"testing"

	"github.com/pilotlight/pilotlight/inventory/collect"
)

func TestKindsHaveEveryArchitectureAndExtension(t *testing.T) {
	zfs := func(version string) Settings {
		return Settings{Sysexts: map[string]Extension{"zfs": {Version: version}}}
	}
	rack := Rack{Machines: []Machine{
		{Name: "plain"}, {Name: "alike", Settings: Settings{Labels: map[string]string{"a": "b"}}},
		{Name: "arm", Settings: Settings{Arch: ARM64}}, {Name: "balancer", Roles: []Role{LoadBalancer}}, {Name: "grouped", Groups: []string{"g"}},
		{Name: "own", Settings: zfs("1")}, {Name: "newer", Settings: zfs("2")}, {Name: "same", Settings: zfs("1")},
	}}
	rack.Settle()
	got := collect.Map(rack.Kinds(), func(m Machine) string { return m.Name })
	if !slices.Equal(got, []string{"plain", "arm", "balancer", "grouped", "own", "newer"}) {
		t.Errorf("got %v", got)
	}
}
