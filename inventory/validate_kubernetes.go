package inventory

import (
	"net/netip"
	"slices"
)

func (v *validator) kubernetes() {
	k := v.rack.Kubernetes
	if k == nil {
		if len(v.rack.Platform.Values) > 0 || v.rack.Platform.Chart != nil {
			v.addf("platform", "needs a kubernetes section")
		}
		return
	}
	v.kubernetesVersion(k)
	v.clusterRanges(k)
	v.clusterSettings(k)
	v.topology(v.rack.Topology())
}

func (v *validator) clusterRanges(k *Kubernetes) {
	const pods, services = "kubernetes.podCIDR", "kubernetes.serviceCIDR"
	v.podRange(pods, k)
	if v.cidr(services, k.ServiceCIDR, 28) && v.notWiderThan(services, k.ServiceCIDR, 12) {
		v.apart(services, k.ServiceCIDR, v.rack.Network.Subnets)
		if k.ServiceCIDR.Overlaps(k.PodCIDR) {
			v.addf(services, "%s overlaps %s, %s", k.ServiceCIDR, pods, k.PodCIDR)
		}
	}
}

func (v *validator) notWiderThan(path string, cidr netip.Prefix, bits int) bool {
	if cidr.Bits() < bits {
		v.addf(path, "%s is too large for kubeadm; use a /%d or smaller", cidr, bits)
	}
	return cidr.Bits() >= bits
}

func (v *validator) topology(t Topology) {
	if len(t.ControlPlanes) == 0 {
		v.addf("kubernetes", "needs a machine with roles: [control-plane]")
		return
	}
	if members := len(orList(t.Etcd, t.ControlPlanes)); members%2 == 0 {
		v.warnf("kubernetes", "etcd would have %d members, and survive no more losses than with %d; use an odd number", members, members-1)
	}
	for i, m := range v.rack.Machines {
		if t.RunsEtcd(m) && !m.Address.IsValid() && !v.rack.Network.foreignDHCP() {
			v.addf(machinePath(i)+".address", "is required for etcd, whose members must know each other before any has booted")
		}
	}
	if balancer := v.rack.Kubernetes.Balancer; balancer.HAProxy != "" && len(t.Balancers) == 0 {
		v.addf("kubernetes.balancer.haproxy", "needs machines with the role load-balancer, which run HAProxy")
	}
	if !v.partlyRead["kubernetes.endpoint"] && !v.partlyRead["kubernetes.balancer"] {
		v.endpoint(t)
	}
}

// takenPorts are those of other programs on a machine that holds the endpoint.
var takenPorts = []uint16{22, 2379, 2380, 2381, 10248, 10249, 10250, 10256, 10257, 10259}

// endpoint checks the API's address against the machines that could hold it.
func (v *validator) endpoint(t Topology) {
	k, path := v.rack.Kubernetes, "kubernetes.endpoint"
	if k.Balancer.Address.IsValid() {
		path = "kubernetes.balancer.address"
	}
	subnet, inside := v.rack.SubnetOf(t.Address)
	switch {
	case k.Endpoint.Addr().IsValid() && k.Balancer.Address.IsValid():
		v.addf(path, "has no meaning beside an endpoint that is an address; remove it")
	case k.Endpoint == Endpoint{} && !k.Balancer.Address.IsValid() && (len(t.front()) > 1 || k.Balancer.External):
		v.addf(path, "is required with several control planes or balancers; use a free address in their subnet")
	case t.Address.IsValid() && !inside && (!t.Address.Is4() || !t.Address.IsGlobalUnicast()):
		v.addf(path, "%s is not an IPv4 address that machines could reach", t.Address)
	case slices.Contains(takenPorts, t.Endpoint.port) && (len(t.Balancers) > 0 || t.BindPort == t.Endpoint.port):
		v.addf("kubernetes.endpoint", "the port %d is another program's on the machines; use one such as 6443", t.Endpoint.port)
	case len(t.Holders) > 0:
		v.virtualAddress(path, t.Address, t.Holders)
	case t.Owner != "" && len(t.ControlPlanes) > 1:
		v.warnf(path, "is the address of %s, so the API is lost with that machine; a free address would be a virtual one", t.Owner)
	case k.Balancer.External && t.Address.IsValid() && t.Address != subnet.Gateway: // A router may well be the balancer.
		v.claim(path, t.Address, subnet)
	}
}

func (v *validator) virtualAddress(path string, addr netip.Addr, holders []Machine) {
	v.fixedAddress(path, addr)
	subnet, _ := v.rack.SubnetOf(addr)
	for _, m := range holders {
		if m.Address.IsValid() && !subnet.CIDR.Contains(m.Address) {
			v.addf(path, "%s must be in the same subnet as %s, which is to hold it", addr, m.Name)
		}
	}
	switch only := holders[0]; {
	case len(holders) > 1 || v.addressOwners[addr] != path:
	case only.Has(ControlPlane):
		// This is how a cluster that is to grow begins.
		v.warnf(path, "%s is a virtual address with one member, %s, so nothing can take it over", addr, only.Name)
	default:
		v.addf(path, "%s is a virtual address with one member, %s; add a second load-balancer, or use that machine's own address", addr, only.Name)
	}
}
