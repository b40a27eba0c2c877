package server

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/pilotlight/pilotlight/boot/mirror"
	"github.com/pilotlight/pilotlight/ignition"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// Render returns the Ignition config that a machine's disk would get, if it
// netbooted by its first MAC. What only a daemon knows is filled in: its CA is
// left out, and appliance, if it is zero, is the first address of the first subnet.
func Render(rack *inventory.Rack, name string, appliance netip.Addr) ([]byte, error) {
	i := slices.IndexFunc(rack.Machines, func(m inventory.Machine) bool { return m.Name == name })
	if i < 0 {
		return nil, fmt.Errorf("the rack has no machine named %q", name)
	}
	m := rack.Machines[i]
	if !appliance.IsValid() {
		appliance = rack.Network.Subnets[0].CIDR.Addr().Next()
	}
	node := ignition.Node{
		Rack:    rack,
		Machine: m,
		Agent:   protocol.AgentConfig{Machine: name, Appliance: netip.AddrPortFrom(appliance, tlsPort)},
		Address: m.Address,
		BootMAC: m.MACs[0],
		Sysexts: mirror.SysextsByName(rack, m),
	}
	for _, subnet := range rack.Network.Subnets {
		if !node.Address.IsValid() {
			node.Address = subnet.Pool.First() // In place of its lease.
		}
	}
	return ignition.Disk(node)
}

// Translate turns the Butane file called name into Ignition, which is nil if any
// problem is more than a warning. Local files are below filesDir, if that is set.
func Translate(name string, text []byte, filesDir string) ([]byte, inventory.Problems) {
	if filesDir == "" {
		return ignition.Translate(name, text, nil)
	}
	return ignition.Translate(name, text, new(inventory.OpenDirectory(filesDir)))
}
