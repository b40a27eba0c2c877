package inventory

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/pilotlight/pilotlight/inventory/collect"
)

// Topology is what the machines' roles and the endpoint add up to.
type Topology struct {
	ControlPlanes []Machine
	// Etcd is empty if etcd is stacked on the control planes.
	Etcd []Machine
	// Balancers run HAProxy, and Holders keepalived.
	Balancers, Holders []Machine

	// Endpoint is zero while it is left to the lease of the one machine behind it.
	Endpoint Endpoint
	// Address is the endpoint's, and is zero if only the site's DNS knows it.
	Address netip.Addr
	// Owner names the control plane whose own address is the endpoint, if one's is.
	Owner string
	// BindPort is where the API servers themselves listen.
	BindPort uint16
}

// Topology returns the zero Topology for a rack without Kubernetes. Callers must not change it.
func (r *Rack) Topology() Topology {
	if r.settled != nil {
		return r.settled.topology
	}
	k := r.Kubernetes
	if k == nil {
		return Topology{}
	}
	t := Topology{
		ControlPlanes: r.withRole(ControlPlane), Etcd: r.withRole(Etcd), Balancers: r.withRole(LoadBalancer), Endpoint: k.Endpoint,
	}
	isControlPlane := func(m Machine) bool { return m.Has(ControlPlane) }
	if !slices.ContainsFunc(t.Etcd, func(m Machine) bool { return !isControlPlane(m) }) {
		t.Etcd = nil
	}
	front := t.Front()
	if t.Endpoint == (Endpoint{}) && len(front) > 0 {
		t.Endpoint = t.Endpoint.At(cmp.Or(k.Balancer.Address, front[0].Address))
	}
	t.Address = cmp.Or(t.Endpoint.Addr(), k.Balancer.Address)

	_, inside := r.SubnetOf(t.Address)
	ours := inside && !k.Balancer.External
	if ours && !slices.ContainsFunc(front, func(m Machine) bool { return m.Address == t.Address }) {
		t.Holders = front
	}
	if i := slices.IndexFunc(t.ControlPlanes, func(m Machine) bool { return m.Address == t.Address }); i >= 0 && ours {
		t.Owner = t.ControlPlanes[i].Name
	}
	switch port := cmp.Or(t.Endpoint.port, defaultAPIPort); {
	case len(t.Balancers) == 0 && ours:
		t.BindPort = port
	case port == defaultAPIPort && slices.ContainsFunc(t.Balancers, isControlPlane):
		t.BindPort = defaultAPIPort + 1 // HAProxy has the usual one.
	default:
		t.BindPort = defaultAPIPort
	}
	return t
}

// Front lists the machines that clients of the API reach first.
func (t Topology) Front() []Machine { return collect.Or(t.Balancers, t.ControlPlanes) }

// Holds reports whether m may hold the virtual address.
func (t Topology) Holds(m Machine) bool {
	return len(t.Holders) > 0 && (m.Has(LoadBalancer) || len(t.Balancers) == 0 && m.Has(ControlPlane))
}

// RunsEtcd reports whether m is a member of an etcd that is not stacked.
func (t Topology) RunsEtcd(m Machine) bool { return len(t.Etcd) > 0 && m.Has(Etcd) }

func (r *Rack) withRole(role Role) []Machine {
	return collect.Filter(r.Machines, func(m Machine) bool { return m.Has(role) })
}
