package inventory

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// Network describes the provisioning network, and what the appliance does on it.
type Network struct {
	DHCP DHCPMode `json:"dhcp" required:"false" enum:"server,proxy,none"`
	// Domain is the zone in which machines have their names, with no final dot.
	Domain string `json:"domain,omitempty"`
	// ServeDNS and ServeNTP are on unless they are set to false.
	ServeDNS *bool    `json:"serveDNS,omitempty"`
	ServeNTP *bool    `json:"serveNTP,omitempty"`
	Subnets  []Subnet `json:"subnets"`
}

// DHCPMode is the appliance's part in DHCP.
type DHCPMode string

// The modes.
const (
	// DHCPServer gives out addresses and boot files.
	DHCPServer DHCPMode = "server"
	// DHCPProxy gives out boot files, beside a server that gives out addresses.
	DHCPProxy DHCPMode = "proxy"
	// DHCPNone leaves both to another server.
	DHCPNone DHCPMode = "none"
)

// Subnet is one IPv4 network that machines live on.
type Subnet struct {
	CIDR    netip.Prefix `json:"cidr"`
	Gateway netip.Addr   `json:"gateway,omitzero"`
	Pool    Pool         `json:"pool,omitzero"`
	// DNS and NTP are the site's servers.
	DNS []netip.Addr `json:"dns,omitempty"`
	NTP []netip.Addr `json:"ntp,omitempty"`
	MTU int          `json:"mtu,omitempty"`
}

// ForeignDHCP reports whether another DHCP server gives the machines their addresses.
func (n Network) ForeignDHCP() bool { return n.DHCP == DHCPProxy || n.DHCP == DHCPNone }

// HasDNS reports whether the appliance answers DNS.
func (n Network) HasDNS() bool { return n.ServeDNS == nil || *n.ServeDNS }

// HasNTP reports whether the appliance answers NTP.
func (n Network) HasNTP() bool { return n.ServeNTP == nil || *n.ServeNTP }

// ServersOf returns the name and time servers for a subnet's machines: the
// site's where there are any, so that they outlive the appliance, else its own.
func (n Network) ServersOf(subnet Subnet, appliance netip.Addr) (dns, ntp []netip.Addr) {
	dns, ntp = subnet.DNS, subnet.NTP
	if len(dns) == 0 && n.HasDNS() {
		dns = []netip.Addr{appliance}
	}
	if len(ntp) == 0 && n.HasNTP() {
		ntp = []netip.Addr{appliance}
	}
	return dns, ntp
}

// APIName is the host name of the Kubernetes API's endpoint.
func (n Network) APIName() string { return "api." + n.Domain }

// IsLabel reports whether name is a host name without dots.
func IsLabel(name string) bool {
	foreign := func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '-' }
	return name != "" && len(name) <= 63 && strings.Trim(name, "-") == name && !strings.ContainsFunc(name, foreign)
}

// ApplianceName is the appliance's own host name.
func (n Network) ApplianceName() string { return "pilotlight." + n.Domain }

// IsDomain reports whether name is made of labels, with dots between.
func IsDomain(name string) bool {
	return !slices.ContainsFunc(strings.Split(name, "."), func(label string) bool { return !IsLabel(label) })
}

// LeaseTime is how long a client may use an address without asking again.
const LeaseTime = 12 * time.Hour

// Reasons why a client gets no address.
var (
	ErrNoAddress    = errors.New("no address to give")
	ErrPoolFull     = errors.New("the pool is full")
	ErrWrongAddress = errors.New("not the client's address")
)

// Peer is the other end of a connection.
type Peer struct {
	Addr netip.Addr
	// OnLink is true if no router lies between it and the appliance.
	OnLink bool
	// MAC is known for a peer that is on the link, unless that is the appliance itself.
	MAC MAC
}

// MaxSubnetServers is how many name servers, and how many time servers, fit in a subnet's DHCP reply.
const MaxSubnetServers = 4

// IsHost reports whether addr is in cidr, and is neither its first address nor its last.
func IsHost(cidr netip.Prefix, addr netip.Addr) bool {
	return cidr.Contains(addr.Prev()) && cidr.Contains(addr.Next())
}

// AddrOf converts an IPv4 address. It returns the zero Addr for 0.0.0.0, which is how DHCP says "none".
func AddrOf(ip net.IP) netip.Addr {
	if ip.IsUnspecified() {
		return netip.Addr{}
	}
	addr, _ := netip.AddrFromSlice(ip.To4())
	return addr
}
