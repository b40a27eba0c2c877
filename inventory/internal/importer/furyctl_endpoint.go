package importer

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// endpoint keeps the API's name and port, and finds the address behind them without asking DNS.
func (f *furyctl) endpoint(infrastructure furyInfrastructure, in furyKubernetes) {
	c := &f.cluster
	given, virtual := f.field(in.ControlPlane.Address, controlPlanePath+".address"), f.virtualAddress(infrastructure, in)
	if given == nil || given.kind == kindBlank {
		c.endpoint = given
		if virtual != nil && virtual.kind == kindText {
			c.balancer = mapping(virtual.as("address"))
		}
		return
	}
	host, port, err := net.SplitHostPort(given.text)
	if err != nil || host == "" || port == "" {
		f.faultf(given.at, "%q must be a host and a port, such as api.example.com:6443", given.text)
		return
	}
	c.endpoint = given

	addr, _ := netip.ParseAddr(host)
	named := f.hosts[strings.ToLower(host)]
	switch {
	case addr.IsValid():
		// Unmarked, an address in the rack's subnets would be taken from its owner.
		if virtual == nil && !slices.ContainsFunc(f.machines, func(m *machine) bool { return m.address.Addr == addr }) {
			c.balancer = mapping(literal("true", given.at).as("external")).
				check("check that the endpoint is a balancer of yours: the source gives no node its address")
		}
	case slices.Contains(f.front(), named) && named.address.IsValid():
		c.balancer = mapping(named.address.node().from(given.at).as("address"))
	case named == nil && virtual != nil:
		c.balancer = mapping(virtual.as("address"))
	default:
		c.endpoint = given.check(fmt.Sprintf("check that your DNS knows %q, or add its address as balancer.address", host))
	}
}

// virtualAddress returns the address that moves between nodes, if there is one.
func (f *furyctl) virtualAddress(infrastructure furyInfrastructure, in furyKubernetes) *node {
	switch balancers, planes := infrastructure.LoadBalancers.Keepalived, in.ControlPlane.Keepalived; {
	case balancers.Enabled && balancers.IP != "":
		return f.field(balancers.IP, balancersPath+".keepalived.ip")
	case planes.Enabled && planes.IP != "":
		return f.field(planes.IP, controlPlanePath+".keepalived.ip")
	}
	return f.floating.node().check("check the API's address, which is a guess from the one that the load balancers share")
}
