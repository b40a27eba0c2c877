package importer

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

func (f *furyctl) ethernets(m *machine, ethernets map[string]furyEthernet, path string) {
	if len(ethernets) == 0 {
		f.missing(path, "needs at least one interface under ethernets")
	}
	for name, ethernet := range collect.InOrder(ethernets) {
		m.nics = append(m.nics, f.ethernet(name, ethernet, path+".ethernets."+name))
	}
}

func (f *furyctl) ethernet(name string, in furyEthernet, path string) *nic {
	n := &nic{name: name, at: f.at(path), device: word(name, f.at(path)), dhcp: in.DHCP4}
	if !in.DHCP4 && len(in.Addresses) == 0 && !f.unread[path] {
		f.missing(path+".addresses", "needs at least one address, unless dhcp4 is true")
	}
	for _, given := range f.words(in.Addresses, path+".addresses") {
		if a := f.ip(given.text, given.at); a.bits > 0 {
			n.addresses = append(n.addresses, a)
		} else if a.IsValid() && !strings.Contains(given.text, "/") {
			f.faultf(a.at, "%s needs a prefix length, as in %[1]s/24", a.Addr)
		}
	}
	n.gateway = f.address(in.Gateway, path+".gateway")
	for i, server := range in.Nameservers.Addresses {
		if a := f.address(server, yamldoc.Item(path+".nameservers.addresses", i)); a.IsValid() {
			n.dns = append(n.dns, a)
		}
	}
	n.search = f.words(in.Nameservers.Search, path+".nameservers.search")
	for i, route := range in.Routes {
		at := yamldoc.Item(path+".routes", i)
		if route.To == "" || route.Via == "" {
			f.missing(at, "needs both to and via")
		}
		to, via := f.word(route.To, at+".to"), f.address(route.Via, at+".via")
		switch {
		case to == nil || !via.IsValid():
		case (to.text == "default" || to.text == "0.0.0.0/0") && (!n.gateway.IsValid() || n.gateway.is(via)):
			n.gateway = via
		default:
			n.routes = append(n.routes, mapping(to.as("to"), via.node().as("via")).inline().from(f.at(at)))
		}
	}
	return n
}

func (f *furyctl) address(text, path string) address {
	if given := f.word(text, path); given != nil {
		return f.ip(given.text, given.at)
	}
	return address{}
}

// addresses gives each machine the one address that the cluster knows it by.
func (f *furyctl) addresses() {
	holders := map[netip.Addr]int{}
	for _, m := range f.machines {
		for _, n := range m.nics {
			for _, a := range n.addresses {
				holders[a.Addr]++
			}
		}
	}
	for _, m := range f.machines {
		f.dropFloating(m, holders)
		f.chooseAddress(m)
		switch listed := f.listed[m]; {
		case !listed.Is4() || listed.is(m.address):
		case !m.address.IsValid():
			m.address = listed
		case holders[m.address.Addr] > 1:
			f.preferListed(m, listed)
		default:
			f.dropf(listed.at, "none of the node's interfaces has %s, so its address is %s", listed.Addr, m.address.Addr)
		}
		// A node's only interface is the one with its MAC, whatever the kernel calls it.
		if len(m.nics) == 1 {
			m.boot, m.nics, m.carrier = *m.nics[0], nil, nil
			m.boot.device = nil
			m.boot.dhcp = m.boot.dhcp && m.address.IsValid()
		}
	}
}

// dropFloating removes a /32 that several nodes have, which is a virtual address.
func (f *furyctl) dropFloating(m *machine, holders map[netip.Addr]int) {
	for _, n := range m.nics {
		n.addresses = slices.DeleteFunc(n.addresses, func(a address) bool {
			floats := a.prefix().IsSingleIP() && holders[a.Addr] > 1 && len(n.addresses) > 1
			if floats {
				f.dropf(a.at, "several nodes have %s; in a rack, only kubernetes.endpoint is shared", a.Addr)
			}
			if floats && m.has(inventory.LoadBalancer) {
				f.floating = a
			}
			return floats
		})
	}
}

// chooseAddress takes the address that the members' lists give, else the one
// beside a gateway, else the first.
func (f *furyctl) chooseAddress(m *machine) {
	best := 0
	for _, n := range m.nics {
		for _, a := range n.addresses {
			rank := 1
			if a.is(f.listed[m]) {
				rank = 3
			} else if a.prefix().Contains(n.gateway.Addr) {
				rank = 2
			}
			if a.Is4() && rank > best {
				best, m.address, m.carrier = rank, a, n
			}
		}
	}
	if n := m.carrier; n != nil {
		n.addresses = slices.DeleteFunc(n.addresses, m.address.is)
		m.dns, n.dns = n.dns, nil
		if !slices.ContainsFunc(n.addresses, func(a address) bool {
			return a.prefix().Contains(n.gateway.Addr) && !m.address.prefix().Contains(n.gateway.Addr)
		}) {
			m.gateway, n.gateway = n.gateway, address{}
		}
	}
}

// preferListed settles an address that was copied from one node to the next.
// furyctl does not notice, and the members' lists show what was meant.
func (f *furyctl) preferListed(m *machine, listed address) {
	f.dropf(m.address.at, "another node has %s too, so %s from line %d is used", m.address.Addr, listed.Addr, listed.at.Line)
	listed.todo = fmt.Sprintf("check the address: the source's interface has %s, as does another node, so this is the member's ip",
		m.address.Addr)
	if m.address.prefix().Contains(listed.Addr) {
		listed.bits = m.address.bits
	} else if m.gateway.IsValid() {
		f.dropf(m.gateway.at, "%s is not in the subnet of %s", m.gateway.Addr, listed.Addr)
		m.gateway = address{}
	}
	m.address = listed
}
