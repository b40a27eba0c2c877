package importer

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/hosts"
)

// port has all that the sources say under one port's name.
type port struct {
	hosts.Port
	macs      []*node
	addresses []address
	isBond    bool
	// base is the NIC or the bond that the port's traffic leaves by.
	base *port
	nic  *nic
}

// maxPorts keeps the search among a machine's ports and addresses quick.
const maxPorts = 1000

var (
	bmcPort   = regexp.MustCompile(`(?i)^(bmc|ipmi|i?drac|ilo|oob|redfish|cimc|xcc|imm)`)
	tagInName = regexp.MustCompile(`(?i)(?:^(.+)\.|^vlan ?)(\d{1,4})$`)
)

// gather joins the ports by their names, and gives each bond its members' MACs. It also returns the BMC's address.
func (r *rack) gather(given []hosts.Port) (ports []*port, bmc *node) {
	byName := map[string]*port{}
	named := func(name string, at place) *port {
		if byName[name] == nil || name == "" {
			byName[name] = &port{Port: hosts.Port{Name: name, At: at}}
			ports = append(ports, byName[name])
		}
		return byName[name]
	}
	for _, in := range given {
		p := named(in.Name, in.At)
		p.ManagementOnly = p.ManagementOnly || in.ManagementOnly || bmcPort.MatchString(in.Name)
		p.LAG, p.Parent, p.BondMode = cmp.Or(p.LAG, in.LAG), cmp.Or(p.Parent, in.Parent), cmp.Or(p.BondMode, in.BondMode)
		p.UntaggedVLAN, p.MTU, p.TaggedVLANs = cmp.Or(p.UntaggedVLAN, in.UntaggedVLAN), cmp.Or(p.MTU, in.MTU), collect.Or(p.TaggedVLANs, in.TaggedVLANs)
		p.macs, p.addresses = append(p.macs, collect.Map(in.MACs, r.mac)...), append(p.addresses, r.ips(in.Addresses)...)
	}
	for _, p := range ports {
		if parts := tagInName.FindStringSubmatch(p.Name); parts != nil && (p.Parent != "" || byName[parts[1]] != nil && parts[1] != "") {
			tag, _ := strconv.Atoi(parts[2])
			p.Parent, p.UntaggedVLAN = cmp.Or(p.Parent, parts[1]), cmp.Or(p.UntaggedVLAN, tag)
		}
		switch {
		case p.ManagementOnly && len(p.addresses) > 0:
			bmc = cmp.Or(bmc, p.addresses[0].node())
		case p.LAG != "" && p.LAG != p.Name:
			if len(p.macs) == 0 {
				r.dropf(p.At, "%q has no MAC, so it is left out of %q", p.Name, p.LAG)
			}
			bond := named(p.LAG, p.At)
			if !bond.isBond {
				bond.macs = nil // A bond's own MAC is borrowed or made up.
			}
			bond.isBond, bond.MTU = true, cmp.Or(bond.MTU, p.MTU)
			bond.UntaggedVLAN, bond.TaggedVLANs = cmp.Or(bond.UntaggedVLAN, p.UntaggedVLAN), collect.Or(bond.TaggedVLANs, p.TaggedVLANs)
			bond.macs, bond.addresses = append(bond.macs, p.macs...), append(bond.addresses, p.addresses...)
		case p.Parent != "":
			p.base, p.macs = named(p.Parent, p.At), nil
		}
	}
	for _, p := range ports {
		p.base, p.macs = cmp.Or(p.base, p), uniqueMACs(p.macs)
	}
	return slices.DeleteFunc(ports, func(p *port) bool { return p.ManagementOnly || p.LAG != "" && p.LAG != p.Name }), bmc
}

// wire gives a machine its MACs, address and interfaces, and returns the address of its management port.
func (r *rack) wire(m *machine, given []hosts.Port) (bmc *node) {
	size := len(given)
	for _, p := range given {
		size += len(p.MACs) + len(p.Addresses) + len(p.TaggedVLANs)
	}
	if size > maxPorts {
		r.faultf(m.at, "has more than %d ports, MACs, addresses and VLANs", maxPorts)
		return nil
	}
	ports, bmc := r.gather(given)
	if m.address.Is6() && len(ports) > 0 {
		ports[0].addresses, m.address = append(ports[0].addresses, m.address), address{}
	}
	if len(ports) == 0 {
		return bmc
	}
	// The main port has the machine's address. Failing that, it is the first bond, or else the first NIC.
	bond, _ := collect.Find(ports, func(p *port) bool { return p.isBond })
	withMAC, _ := collect.Find(ports, func(p *port) bool { return len(p.macs) > 0 })
	main := cmp.Or(bond, withMAC, ports[0].base)
	for _, p := range ports {
		for _, a := range p.addresses {
			if a.Is4() && (!m.address.IsValid() || a.is(m.address)) {
				m.address, main = cmp.Or(m.address, a), p
				m.address.bits = cmp.Or(m.address.bits, a.bits)
			}
		}
	}
	if !slices.Contains(ports, main.base) { // It is a bond's member, or the BMC's port.
		main = &port{base: &port{}}
	}
	m.macs = uniqueMACs(append(slices.Clone(main.base.macs), collect.Flat(ports, func(p *port) []*node { return p.macs })...))

	for _, p := range ports {
		r.addInterface(m, p, main, slices.ContainsFunc(ports, func(other *port) bool { return other != p && other.base == p }))
	}
	for _, p := range ports {
		r.addAddresses(m, p, p == main, ports)
	}
	return bmc
}

var bondModes = map[string]string{"lacp": "802.3ad", "4": "802.3ad", "1": "active-backup", "activebackup": "active-backup"}

// addInterface describes a bond, or a NIC that is in use.
func (r *rack) addInterface(m *machine, p, main *port, hasVLANs bool) {
	sameNIC := func(mac *node) bool {
		return slices.ContainsFunc(main.base.macs, func(other *node) bool { return other.text == mac.text })
	}
	switch {
	case p.base != p || p.isBond && len(p.macs) == 0 && len(m.macs) > 0: // A bond with no members would take every NIC.
		return
	case p.isBond:
		mode := cmp.Or(bondModes[squash(p.BondMode.Text)], strings.ToLower(p.BondMode.Text))
		fields := []*node{cmp.Or(word(mode, p.BondMode.At), own("802.3ad").check("check the bond's mode, which is a guess")).as("mode")}
		if len(p.macs) < len(m.macs) {
			fields = append(fields, list(p.macs...).inline().as("members"))
		}
		p.nic = &nic{name: fmt.Sprint("bond", collect.Count(m.nics, func(n *nic) bool { return n.bond != nil })), bond: mapping(fields...)}
	case p == main.base || (p.Name == "" || p.Name == inventory.BootInterface) && (len(p.macs) == 0 || sameNIC(p.macs[0])):
		p.nic, m.boot.name = &m.boot, inventory.BootInterface
	case len(p.macs) > 0 && (hasVLANs || len(p.addresses)+len(p.TaggedVLANs) > 0):
		p.nic = &nic{name: fmt.Sprint("nic", slices.IndexFunc(m.macs, func(n *node) bool { return n.text == p.macs[0].text })), mac: p.macs[0]}
	default:
		return
	}
	if p.nic.at, p.nic.mtu = p.At, max(p.nic.mtu, p.MTU); p.nic != &m.boot {
		m.nics = append(m.nics, p.nic)
	}
}

// addAddresses adds a port's VLANs, and puts its addresses on whichever interface carries them.
func (r *rack) addAddresses(m *machine, p *port, isMain bool, ports []*port) {
	carrier, under := p.nic, p.base.nic
	switch {
	case under == nil || p.base != p && p.UntaggedVLAN == 0 && len(p.TaggedVLANs) != 1:
		if len(p.addresses) > 0 {
			r.dropf(p.At, "%q is left out: it has no MAC, and is no VLAN of a bond or a NIC", p.Name)
		}
		return
	case p.base != p:
		carrier = m.vlan(cmp.Or(p.UntaggedVLAN, slices.Max(append(p.TaggedVLANs, 0))), under, p.At)
		carrier.mtu, under.mtu = p.MTU, max(under.mtu, p.MTU)
	default:
		for _, tag := range p.TaggedVLANs {
			vlan := m.vlan(tag, under, p.At)
			if len(p.TaggedVLANs) == 1 && p.UntaggedVLAN == 0 && !slices.ContainsFunc(ports, func(o *port) bool { return o.base == p && o.UntaggedVLAN == tag }) {
				carrier, vlan.dhcp, vlan.mtu = vlan, isMain && !m.address.IsValid(), p.MTU
				vlan.todo = "this takes the VLAN to be tagged; remove the interface if the switch port is untagged"
			}
		}
	}
	// The NIC that netboots has the machine's address without being told, and so has a bond of all NICs.
	if isMain && (carrier.vlan != 0 || carrier.bond != nil && len(p.macs) < len(m.macs)) {
		m.carrier = carrier
	}
	for _, a := range p.addresses {
		switch {
		case a.is(m.address) || slices.ContainsFunc(carrier.addresses, a.is):
		case a.bits == 0:
			r.dropf(a.at, "%s is a further address, which needs a prefix length", a.Addr)
		default:
			carrier.addresses = append(carrier.addresses, a)
		}
	}
}

// vlan returns the interface for a tag on a parent, and adds it if need be.
func (m *machine) vlan(tag int, parent *nic, at place) *nic {
	vlan := &nic{name: fmt.Sprint("vlan", tag), at: at, vlan: tag, parent: parent.name}
	for _, n := range m.nics {
		if n.vlan == tag && n.parent == parent.name {
			return n
		} else if n.vlan == tag {
			vlan.name = fmt.Sprint(parent.name, ".", tag)
		}
	}
	m.nics = append(m.nics, vlan)
	return vlan
}
