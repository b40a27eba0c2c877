package protocol

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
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
	for _, name := range slices.Sorted(maps.Keys(members)) {
		pairs = append(pairs, name+"="+EtcdPeerURL(members[name]))
	}
	return strings.Join(pairs, ",")
}

// EtcdClientURL returns the URL at which clients reach the member at addr.
func EtcdClientURL(addr netip.Addr) string { return "https://" + addr.String() + ":2379" }

// EtcdServers lists members as an API server's flag does, sorted.
func EtcdServers(addrs []netip.Addr) string {
	var urls []string
	for _, addr := range addrs {
		urls = append(urls, EtcdClientURL(addr))
	}
	slices.Sort(urls)
	return strings.Join(urls, ",")
}
