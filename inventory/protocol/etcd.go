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

func EtcdPeerURL(addr netip.Addr) string {
	return "https://" + netip.AddrPortFrom(addr, EtcdPeerPort).String()
}

func EtcdInitialCluster(members map[string]netip.Addr) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(members)) {
		pairs = append(pairs, name+"="+EtcdPeerURL(members[name]))
	}
	return strings.Join(pairs, ",")
}
