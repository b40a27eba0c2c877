package rackfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
)

func TestKeptMachinesCountTowardsTheLimitOfAFile(t *testing.T) {
	labels := map[string]string{}
	for i := range 500 {
		labels[fmt.Sprint("label", i)] = "value"
	}
	settings := inventory.Settings{Labels: labels}
	for machines, fits := range map[int]bool{390: true, 400: false} {
		rules := RulesWith(nil)
		for i := range machines {
			mac := inventory.MAC{2, 0, 0, 0, byte(i >> 8), byte(i)}
			rules.Kept = append(rules.Kept, inventory.Machine{Name: fmt.Sprint("m", i), MACs: []inventory.MAC{mac}, Settings: settings})
		}
		file, err := rules.Parse("", fmt.Appendf(nil, `{"apiVersion": "pilotlight/v1", "kind": "Rack", "name": "big",
			"os": {"version": "4593.2.5"}, "network": {"subnets": [{"cidr": "10.0.0.0/16", "pool": "10.0.1.0-10.0.9.0"}]},
			"machines": [%snull]}`, strings.Repeat("null,", machines-1)))
		if !fits {
			if err == nil || !strings.Contains(err.Error(), "more than 400000 values") {
				t.Errorf("with %d machines: %v", machines, err)
			}
			continue
		}
		must(t, err)
		export, err := file.Rack.YAML()
		must(t, err)
		_, err = Parse(export)
		must(t, err)
	}
}
