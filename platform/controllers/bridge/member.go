package bridge

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// member is a Node that has its place in the pod network.
type member struct {
	name    string
	address netip.Addr
	pods    netip.Prefix
}

// members splits the Nodes into this one and its peers. A peer that has no
// address or range yet is left out: it has no pods, and reports that itself.
func (s Settings) members(nodes []*corev1.Node) (self member, peers []member, err error) {
	err = fmt.Errorf("there is no Node named %s", s.Node)
	for _, node := range nodes {
		m, incomplete := memberFor(node)
		if node.Name == s.Node {
			self, err = m, incomplete
		} else if incomplete == nil {
			peers = append(peers, m)
		}
	}
	if err == nil {
		err = self.within(s.PodCIDR)
	}
	slices.SortFunc(peers, func(a, b member) int { return cmp.Compare(a.name, b.name) })
	return self, peers, err
}

func memberFor(node *corev1.Node) (member, error) {
	m := member{name: node.Name}
	for _, text := range node.Spec.PodCIDRs {
		if pods, err := netip.ParsePrefix(text); err == nil && pods.Addr().Is4() {
			m.pods = pods.Masked()
		}
	}
	for _, a := range node.Status.Addresses {
		if address, err := netip.ParseAddr(a.Address); err == nil && address.Is4() && a.Type == corev1.NodeInternalIP {
			m.address = address
			break
		}
	}
	switch {
	case !m.pods.IsValid():
		return m, fmt.Errorf("node %s has no IPv4 pod range yet; kube-controller-manager assigns it", m.name)
	case !m.address.IsValid():
		return m, fmt.Errorf("node %s has no IPv4 InternalIP yet", m.name)
	}
	return m, nil
}

// within refuses a range that would draw in traffic that is not the pods'.
func (m member) within(cluster netip.Prefix) error {
	if m.pods.Bits() < cluster.Bits() || !cluster.Contains(m.pods.Addr()) {
		return fmt.Errorf("node %s has the pod range %s, which is outside the cluster's %s", m.name, m.pods, cluster)
	}
	return nil
}

func ipNet(p netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: p.Masked().Addr().AsSlice(), Mask: net.CIDRMask(p.Bits(), p.Addr().BitLen())}
}
