package server

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"

	"github.com/pilotlight/pilotlight/boot/mirror"
	"github.com/pilotlight/pilotlight/ignition"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
	"github.com/pilotlight/pilotlight/platform/helm"
)

// ReadRackFile checks a rack file as [Run] would, short of what depends on the
// host and on what is installed, and takes in the files that it refers to.
// Faults in it are an [inventory.Problems].
func ReadRackFile(path string, more ...inventory.Check) (*inventory.RackFile, error) {
	return rackfile.Read(path, append(more, RackChecks...)...)
}

// ReadRackFileWithoutSecrets is [ReadRackFile], but only warns of a password whose variable or file is missing.
func ReadRackFileWithoutSecrets(path string) (*inventory.RackFile, error) {
	rules := rackfile.RulesWith(RackChecks)
	rules.SecretsOptional = true
	return rules.Read(path)
}

// RackChecks are the rules of a rack file that need the platform or Ignition.
var RackChecks = []inventory.Check{
	rackfile.CheckSeriesEnd, rackfile.CheckReservedNames, checkPlatformValues, helm.CheckServiceAddresses, ignition.CheckSnippets,
}

func checkPlatformValues(rack *inventory.Rack) []inventory.Problem {
	if rack.Platform.Chart != nil {
		return nil // The values belong to that chart, which only the push has.
	}
	problems := helm.CheckValues(rack.Platform.Values)
	for i := range problems {
		problems[i].Path = strings.TrimSuffix("platform.values."+problems[i].Path, ".")
	}
	if port := rack.Topology().Endpoint.Port(); helm.Publishes(rack) && (port == 80 || port == 443) {
		message := fmt.Sprintf("has the load balancers forward port %d to the ingress, and that is the port of kubernetes.endpoint", port)
		problems = append(problems, inventory.Problem{Path: "platform.values.publishing.proxyProtocol", Message: message})
	}
	return problems
}

// Render returns the Ignition config that a machine's disk would get, if it
// netbooted by its first MAC. What only a daemon knows is filled in: its CA is
// left out, and appliance, if it is zero, is the first address of the first subnet.
func Render(rack *inventory.Rack, name string, appliance netip.Addr) ([]byte, error) {
	m, listed := collect.Find(rack.Machines, func(m inventory.Machine) bool { return m.Name == name })
	if !listed {
		return nil, fmt.Errorf("the rack has no machine named %q", name)
	} else if len(m.MACs) == 0 {
		return nil, fmt.Errorf("%s has no macs yet, and its network's files depend on them", name)
	}
	appliance = cmp.Or(appliance, rack.Network.Subnets[0].CIDR.Addr().Next())
	node := ignition.Node{
		Rack:    rack,
		Machine: m,
		Agent:   protocol.AgentConfig{Machine: name, Appliance: netip.AddrPortFrom(appliance, tlsPort)},
		Address: m.Address,
		BootMAC: m.MACs[0],
		Sysexts: mirror.SysextsByName(rack, m),
	}
	for _, subnet := range rack.Network.Subnets {
		node.Address = cmp.Or(node.Address, subnet.Pool.First()) // In place of its lease.
	}
	return ignition.Disk(node)
}
