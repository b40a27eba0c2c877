package lifecycle

import (
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
)

func TestOnlyAPinnedChassisSerialProvesIdentity(t *testing.T) {
	for _, c := range []struct {
		pinned, reported string
		want             bool
	}{
		{"cz123", "CZ123", true},
		{"CZ124", "CZ123", false},
		{"", "", false},
	} {
		state := State{Hardware: &inventory.Hardware{Serial: c.reported}}
		if got := ProvesIdentity(inventory.Machine{Serial: c.pinned}, state); got != c.want {
			t.Errorf("with %q pinned and %q reported, ProvesIdentity is %t", c.pinned, c.reported, got)
		}
	}
}
