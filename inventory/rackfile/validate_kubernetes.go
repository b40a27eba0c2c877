package rackfile

import (
	"net/netip"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

// flatcarContainerd has the containerd of each major release of Flatcar that is known.
var flatcarContainerd = map[int]string{4081: "1.7.21", 4152: "1.7.23", 4459: "2.0.7", 4593: "2.1.5", 4757: "2.2.5", 4790: "2.2.5"}

// CheckSeriesEnd is an [inventory.Check], so that the rules of this package give the same answer on any day.
func CheckSeriesEnd(r *inventory.Rack) (problems []inventory.Problem) {
	if r.Kubernetes == nil {
		return nil
	}
	if err := r.Kubernetes.EndedWarning(time.Now()); err != nil {
		problems = append(problems, inventory.Problem{Path: "kubernetes.version", Message: err.Error(), Warning: true})
	}
	return problems
}

// kubernetesVersion checks the series, and the containerd that Nodes will get with it.
func (v *validator) kubernetesVersion(k *inventory.Kubernetes) {
	const path = "kubernetes.version"
	if !v.version(path, k.Version, inventory.SuggestedKubernetes) {
		return
	}
	if err := k.CheckSeries(); err != nil {
		v.Addf(path, "%v", err)
		return
	}
	keepsFlatcars := func(m inventory.Machine) bool {
		if v.rack.KubernetesOf(m) == nil {
			return false
		}
		_, replaced := v.rack.SettingsOf(m).Sysexts["containerd"]
		return !replaced
	}
	if err := k.ContainerdWarning(flatcarContainerd[v.rack.OS.Major()]); err != nil && slices.ContainsFunc(v.rack.Machines, keepsFlatcars) {
		v.Warnf("os.version", "this release's %v", err)
	}
}

func (v *validator) kubernetes() {
	k := v.rack.Kubernetes
	if k == nil {
		if len(v.rack.Platform.Values) > 0 || v.rack.Platform.Chart != nil {
			v.Addf("platform", "needs a kubernetes section")
		}
		return
	}
	v.kubernetesVersion(k)
	v.clusterRanges(k)
	v.clusterSettings(k)
	v.topology(v.rack.Topology())
}

func (v *validator) clusterRanges(k *inventory.Kubernetes) {
	const pods, services = "kubernetes.podCIDR", "kubernetes.serviceCIDR"
	v.podRange(pods, k)
	if v.cidr(services, k.ServiceCIDR, 28) && v.notWiderThan(services, k.ServiceCIDR, 12) {
		v.apart(services, k.ServiceCIDR, v.rack.Network.Subnets)
		if k.ServiceCIDR.Overlaps(k.PodCIDR) {
			v.Addf(services, "%s overlaps %s, %s", k.ServiceCIDR, pods, k.PodCIDR)
		}
	}
}

func (v *validator) notWiderThan(path string, cidr netip.Prefix, bits int) bool {
	if cidr.Bits() < bits {
		v.Addf(path, "%s is too large for kubeadm; use a /%d or smaller", cidr, bits)
	}
	return cidr.Bits() >= bits
}

func (v *validator) topology(t inventory.Topology) {
	if len(t.ControlPlanes) == 0 {
		v.Addf("kubernetes", "needs a machine with roles: [control-plane]")
		return
	}
	if members := len(collect.Or(t.Etcd, t.ControlPlanes)); members%2 == 0 {
		v.Warnf("kubernetes", "etcd would have %d members, and survive no more losses than with %d; use an odd number", members, members-1)
	}
	for i, m := range v.rack.Machines {
		if t.RunsEtcd(m) && !m.Address.IsValid() && !v.rack.Network.ForeignDHCP() {
			v.Addf(inventory.MachinePath(i)+".address", "is required for etcd, whose members must know each other before any has booted")
		}
	}
	if balancer := v.rack.Kubernetes.Balancer; balancer.HAProxy != "" && len(t.Balancers) == 0 {
		v.Addf("kubernetes.balancer.haproxy", "needs machines with the role load-balancer, which run HAProxy")
	}
	if !v.partlyRead["kubernetes.endpoint"] && !v.partlyRead["kubernetes.balancer"] {
		v.endpoint(t)
	}
}

// takenPorts are those of other programs on a machine that holds the endpoint.
var takenPorts = []uint16{22, 2379, 2380, 2381, 10248, 10249, 10250, 10256, 10257, 10259}

// endpoint checks the API's address against the machines that could hold it.
func (v *validator) endpoint(t inventory.Topology) {
	k, path := v.rack.Kubernetes, "kubernetes.endpoint"
	if k.Balancer.Address.IsValid() {
		path = "kubernetes.balancer.address"
	}
	subnet, inside := v.rack.SubnetOf(t.Address)
	switch {
	case k.Endpoint.Addr().IsValid() && k.Balancer.Address.IsValid():
		v.Addf(path, "has no meaning beside an endpoint that is an address; remove it")
	case k.Endpoint == inventory.Endpoint{} && !k.Balancer.Address.IsValid() && (len(t.Front()) > 1 || k.Balancer.External):
		v.Addf(path, "is required with several control planes or balancers; use a free address in their subnet")
	case t.Address.IsValid() && !inside && (!t.Address.Is4() || !t.Address.IsGlobalUnicast()):
		v.Addf(path, "%s is not an IPv4 address that machines could reach", t.Address)
	case slices.Contains(takenPorts, t.Endpoint.Port()) && (len(t.Balancers) > 0 || t.BindPort == t.Endpoint.Port()):
		v.Addf("kubernetes.endpoint", "another program uses port %d on the machines; use a port such as 6443", t.Endpoint.Port())
	case len(t.Holders) > 0:
		v.virtualAddress(path, t.Address, t.Holders)
	case t.Owner != "" && len(t.ControlPlanes) > 1:
		v.Warnf(path, "is the address of %s, so the API is lost with that machine; a free address would be a virtual one", t.Owner)
	case k.Balancer.External && t.Address.IsValid() && t.Address != subnet.Gateway: // A router may well be the balancer.
		v.claim(path, t.Address, subnet)
	}
}

func (v *validator) virtualAddress(path string, addr netip.Addr, holders []inventory.Machine) {
	v.fixedAddress(path, addr)
	subnet, _ := v.rack.SubnetOf(addr)
	for _, m := range holders {
		if m.Address.IsValid() && !subnet.CIDR.Contains(m.Address) {
			v.Addf(path, "%s must be in the same subnet as %s, which is to hold it", addr, m.Name)
		}
	}
	switch only := holders[0]; {
	case len(holders) > 1 || v.addressOwners[addr] != path:
	case only.Has(inventory.ControlPlane):
		// This is how a cluster that is to grow begins.
		v.Warnf(path, "%s is a virtual address with one member, %s, so nothing can take it over", addr, only.Name)
	default:
		v.Addf(path, "%s is a virtual address with one member, %s; add a second load-balancer, or use that machine's own address",
			addr, only.Name)
	}
}
