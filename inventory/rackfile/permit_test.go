package rackfile

import (
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

func TestOnlyAPinnedChassisSerialVouches(t *testing.T) {
	state := lifecycle.State{Hardware: &inventory.Hardware{Serial: "CZ123"}}
	if !lifecycle.ProvesIdentity((inventory.Machine{Serial: "cz123"}), state) || lifecycle.ProvesIdentity((inventory.Machine{Serial: "CZ124"}), state) || lifecycle.ProvesIdentity((inventory.Machine{}), lifecycle.State{Hardware: &inventory.Hardware{}}) {
		t.Error("the wrong serial vouches")
	}
	if _, err := Parse([]byte(example(t, "name: w1", "name: w1\n    serial: To Be Filled By O.E.M."))); err == nil {
		t.Error("a placeholder is taken for a serial")
	}
}
