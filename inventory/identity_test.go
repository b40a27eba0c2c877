package inventory_test

import (
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
)

func TestSpellingsOfASwitchPort(t *testing.T) {
	const announced inventory.SwitchPort = "leaf1.r7.example.com Ethernet1/12"
	for port, same := range map[inventory.SwitchPort]bool{
		"leaf1 Ethernet1/12": true, "LEAF1:eth1/12": true, "leaf1.r7/Et1/12": true, " leaf1,  Ethernet 1/12": true,
		"leaf1 Ethernet1/1": false, "leaf1 Ethernet11/2": false, "leaf10 Ethernet1/12": false, "leaf1 Gi1/12": false,
		"leaf1.r8 Ethernet1/12": false, "leaf1.r Ethernet1/12": false,
	} {
		if port.Same(announced) != same || announced.Same(port) != same {
			t.Errorf("%q: want %v", port, same)
		}
	}
	for _, port := range []inventory.SwitchPort{"", "leaf1", "Ethernet1/12", "leaf1:"} {
		if port.Key() != "" || port.Same(port) {
			t.Errorf("%q passes for %q", port, port.Key())
		}
	}
}

func TestSameBMC(t *testing.T) {
	for pair, same := range map[[2]string]bool{
		{"https://192.0.2.9:8443/redfish/v1/Systems/1", "ipmi://192.0.2.9:623"}:              true,
		{"https://BMC.example:443/redfish/v1", "https://bmc.example"}:                        true,
		{"https://192.0.2.9/redfish/v1/Systems/1", "https://192.0.2.9/redfish/v1/Systems/2"}: false,
		{"https://192.0.2.9:8001", "https://192.0.2.9:8002"}:                                 false,
		{"", ""}: false,
	} {
		if inventory.SameBMC(pair[0], pair[1]) != same {
			t.Errorf("%q: want %v", pair, same)
		}
	}
}
