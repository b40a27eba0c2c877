package inventory

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory/collect"
)

// BootInterface is the name under [Settings].Interfaces of whichever NIC netboots.
const BootInterface = "boot"

// Interface is a NIC, a bond or a VLAN of an installed machine. One of MAC,
// Device, Bond and VLAN says which, except for the one named "boot".
type Interface struct {
	MAC    MAC    `json:"mac,omitzero" doc:"Makes this the NIC with that address."`
	Device string `json:"device,omitempty" doc:"Makes this the NIC that the kernel calls so, such as eno2."`
	Bond   *Bond  `json:"bond,omitempty" doc:"Makes this a bond."`
	VLAN   *VLAN  `json:"vlan,omitempty" doc:"Makes this a VLAN."`

	DHCP      *bool          `json:"dhcp,omitempty" doc:"Whether to ask for an IPv4 address."`
	Addresses []netip.Prefix `json:"addresses,omitempty" doc:"IPv4 and IPv6 addresses, each with its prefix length."`
	Networks  []netip.Prefix `json:"networks,omitempty" doc:"Networks in which the machine has the host number of its own address, unless addresses has one there."`
	Gateway   netip.Addr     `json:"gateway,omitzero" doc:"The default route."`
	Routes    []Route        `json:"routes,omitempty"`
	DNS       []netip.Addr   `json:"dns,omitempty" doc:"Name servers."`
	Search    []string       `json:"search,omitempty" doc:"Search domains."`
	MTU       int            `json:"mtu,omitempty"`
}

// Bond joins NICs into one link.
type Bond struct {
	Mode string `json:"mode,omitempty" enum:"balance-rr,active-backup,balance-xor,broadcast,802.3ad,balance-tlb,balance-alb"`
	// Members default to all of the machine's MACs.
	Members []MAC `json:"members,omitempty" doc:"The NICs. The default is all of the machine's macs."`
	// MAC defaults to that of the member that netboots, or else the first.
	MAC        MAC    `json:"mac,omitzero" doc:"The bond's own address. The default is that of the member that netboots."`
	HashPolicy string `json:"hashPolicy,omitempty" enum:"layer2,layer2+3,layer3+4,encap2+3,encap3+4"`
	LACPRate   string `json:"lacpRate,omitempty" enum:"slow,fast"`
}

// VLAN is a tagged network on another interface.
type VLAN struct {
	ID int `json:"id,omitempty" doc:"The tag, from 1 to 4094."`
	// Parent defaults to the interface that carries the machine's address.
	Parent string `json:"parent,omitempty" doc:"The interface that carries it. The default is the NIC that netboots, or its bond."`
}

// Route sends a network's packets to a router or, without Via, onto the link.
type Route struct {
	To     Destination `json:"to" doc:"A network, or default."`
	Via    netip.Addr  `json:"via,omitzero"`
	Metric int         `json:"metric,omitempty"`
}

// String returns the route as ip-route spells it.
func (r Route) String() string {
	text := r.To.String()
	if r.Via.IsValid() {
		text += " via " + r.Via.String()
	}
	if r.Metric != 0 {
		text += fmt.Sprint(" metric ", r.Metric)
	}
	return text
}

// Destination is a network or, if it is zero, "default".
type Destination netip.Prefix

// String returns the destination as the rack file spells it.
func (d Destination) String() string {
	if d == (Destination{}) {
		return "default"
	}
	return netip.Prefix(d).String()
}

// MarshalText implements [encoding.TextMarshaler].
func (d Destination) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Destination) UnmarshalText(text []byte) error {
	network, err := netip.ParsePrefix(string(text))
	if err != nil && !strings.EqualFold(string(text), "default") {
		return fmt.Errorf("%q is neither default nor a network such as 198.51.100.0/24", text)
	}
	*d = Destination(network)
	return nil
}

// UsesDHCP reports whether the interface asks for an address.
func (i Interface) UsesDHCP() bool { return i.DHCP != nil && *i.DHCP }

// Over lets a group describe an interface, and each machine add its own addresses.
func (i Interface) Over(base Interface) Interface {
	i.MAC, i.Device = cmp.Or(i.MAC, base.MAC), cmp.Or(i.Device, base.Device)
	i.DHCP, i.MTU = cmp.Or(i.DHCP, base.DHCP), cmp.Or(i.MTU, base.MTU)
	i.Gateway = cmp.Or(i.Gateway, base.Gateway)
	i.Addresses, i.Routes = union(base.Addresses, i.Addresses), union(base.Routes, i.Routes)
	i.Networks = union(base.Networks, i.Networks)
	i.DNS, i.Search = collect.Or(i.DNS, base.DNS), collect.Or(i.Search, base.Search)
	if b, under := i.Bond, base.Bond; b != nil && under != nil {
		i.Bond = &Bond{
			Mode:       cmp.Or(b.Mode, under.Mode),
			Members:    collect.Or(b.Members, under.Members),
			MAC:        cmp.Or(b.MAC, under.MAC),
			HashPolicy: cmp.Or(b.HashPolicy, under.HashPolicy),
			LACPRate:   cmp.Or(b.LACPRate, under.LACPRate),
		}
	}
	if v, under := i.VLAN, base.VLAN; v != nil && under != nil {
		i.VLAN = &VLAN{cmp.Or(v.ID, under.ID), cmp.Or(v.Parent, under.Parent)}
	}
	i.Bond, i.VLAN = cmp.Or(i.Bond, base.Bond), cmp.Or(i.VLAN, base.VLAN)
	return i
}

// Adjoins reports whether a router is in one of the interface's own networks, or DHCP may put it in one.
func (i Interface) Adjoins(router netip.Addr) bool {
	return router.Is6() && router.IsLinkLocalUnicast() || router.Is4() && i.UsesDHCP() ||
		slices.ContainsFunc(i.Addresses, func(p netip.Prefix) bool { return p.Contains(router) })
}
