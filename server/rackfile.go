package server

import (
	"fmt"
	"io"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/ignition"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
	"github.com/pilotlight/pilotlight/platform/helm"
)

// ReadRackFile checks a rack file as [Run] would, short of what depends on the
// host and on what is installed, and takes in the files that it refers to.
// Faults in it are an [inventory.Problems].
func ReadRackFile(path string) (*inventory.RackFile, error) { return readRackFile(path) }

// ReadRackEdit is [ReadRackFile] for a file that is to replace a stored rack,
// whose own faults are then only warnings.
func ReadRackEdit(stored *inventory.Rack, path string) (*inventory.RackFile, error) {
	return rackfile.ReadEdit(stored, path, rackChecks...)
}

// Import is [rackfile.Import] with the checks of [ReadRackFile].
func Import(name string, source io.Reader, format string) (*rackfile.Imported, error) {
	return rackfile.Import(name, source, format, rackChecks...)
}

// rackChecks are the rules that package inventory cannot know.
var rackChecks = []inventory.Check{
	rackfile.CheckSeriesEnd, rackfile.CheckReservedNames, checkPlatformValues, helm.CheckServiceAddresses, ignition.CheckSnippets,
}

func readRackFile(path string, more ...inventory.Check) (*inventory.RackFile, error) {
	return rackfile.Read(path, append(more, rackChecks...)...)
}

func checkPlatformValues(rack *inventory.Rack) []inventory.Problem {
	if rack.Platform.Chart != nil {
		return nil // They are that chart's, which only the push has at hand.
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

// applianceAddress is the first of an interface's addresses that is in the
// rack's network or, while there is no rack, simply the first.
func applianceAddress(rack *inventory.Rack, addrs []netip.Addr) netip.Addr {
	for _, addr := range addrs {
		if _, inside := rack.SubnetOf(addr); inside {
			return addr
		}
	}
	return addrs[0]
}

// fitsInterface checks that the rack includes the appliance's network, and gives
// none of its addresses away.
func fitsInterface(iface string, addrs []netip.Addr) inventory.Check {
	return func(rack *inventory.Rack) (problems []inventory.Problem) {
		if len(addrs) == 0 || len(rack.Network.Subnets) == 0 {
			return nil
		}
		taken := func(path string, addr netip.Addr) {
			problems = append(problems, inventory.Problem{
				Path: path, Message: fmt.Sprintf("takes %s, which is this host's address on %s", addr, iface),
			})
		}
		for _, addr := range addrs {
			for i, subnet := range rack.Network.Subnets {
				if subnet.Pool.Contains(addr) {
					taken(fmt.Sprintf("network.subnets[%d].pool", i), addr)
				}
			}
			for i, m := range rack.Machines {
				holds := func(link inventory.Interface) bool { return link.Holds(addr) }
				if m.Address == addr || slices.ContainsFunc(slices.Collect(maps.Values(m.Interfaces)), holds) {
					taken(fmt.Sprintf("machines[%d].address", i), addr)
				}
			}
			if t := rack.Topology(); len(t.Holders) > 0 && t.Address == addr {
				taken("kubernetes.endpoint", addr)
			}
		}
		if _, inside := rack.SubnetOf(applianceAddress(rack, addrs)); !inside {
			message := fmt.Sprintf("none contains %s, this host's address on %s; add that network, or choose another --interface", addrs[0], iface)
			problems = append(problems, inventory.Problem{Path: "network.subnets", Message: message})
		}
		return problems
	}
}
