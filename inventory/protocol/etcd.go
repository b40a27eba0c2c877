package protocol

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory/collect"
)

// The names of a member's files.
const (
	EtcdCAFile   = "ca.crt"
	EtcdCertFile = "member.crt"
	EtcdKeyFile  = "member.key"
)

// EtcdPeerPort is where members call each other.
const EtcdPeerPort = 2380

// EtcdPeerURL returns the URL at which the other members reach the member at addr.
func EtcdPeerURL(addr netip.Addr) string {
	return "https://" + netip.AddrPortFrom(addr, EtcdPeerPort).String()
}

// EtcdInitialCluster returns etcd's initial-cluster setting for the members, sorted by name.
func EtcdInitialCluster(members map[string]netip.Addr) string {
	var pairs []string
	for name, addr := range collect.InOrder(members) {
		pairs = append(pairs, name+"="+EtcdPeerURL(addr))
	}
	return strings.Join(pairs, ",")
}

// EtcdClientURL returns the URL at which clients reach the member at addr.
func EtcdClientURL(addr netip.Addr) string { return "https://" + addr.String() + ":2379" }

// EtcdServers lists members as an API server's flag does, sorted.
func EtcdServers(addrs []netip.Addr) string {
	urls := collect.Map(addrs, EtcdClientURL)
	slices.Sort(urls)
	return strings.Join(urls, ",")
}
