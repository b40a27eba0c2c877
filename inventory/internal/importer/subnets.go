package importer

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

const (
	usualBits = 24
	// widestGuess stops a mistyped gateway from making a subnet of half the internet.
	widestGuess = 16
	// narrowest is the smallest subnet with room for a machine and the appliance.
	narrowest = 30
)

// planNetwork works out the subnets from the machines' addresses, and moves to
// each what its machines have in common.
func (r *rack) planNetwork() bool {
	for _, m := range r.machines {
		if a := m.address; a.Is4() && a.bits > 0 && a.bits <= narrowest && len(r.subnets) <= maxSubnets {
			r.declare(a.prefix(), a.at)
		}
	}
	for _, m := range r.machines {
		if m.address.Is4() && len(r.subnets) <= maxSubnets {
			r.guess(m.address, m.gateway.Addr)
		}
	}
	// A machine that leases its address may still show where it is by its gateway.
	for _, m := range r.machines {
		if !m.address.IsValid() && m.gateway.Is4() && len(r.subnets) <= maxSubnets {
			r.guess(m.gateway, netip.Addr{})
		}
	}
	if len(r.subnets) > maxSubnets {
		r.faultf(r.place(0, ""), "has addresses in more than %d subnets", maxSubnets)
		return false
	}
	for _, m := range r.machines {
		m.subnet = r.subnetOf(cmp.Or(m.address.Addr, m.gateway.Addr))
	}
	r.applyTagged()
	r.shareCommonest()
	for _, m := range r.machines {
		m.keepOwn()
	}
	for _, s := range r.subnets {
		r.clearPool(s)
	}
	return true
}

func (r *rack) subnetOf(addr netip.Addr) *subnet {
	found, _ := collect.Find(r.subnets, func(s *subnet) bool { return s.cidr.Contains(addr) })
	return found
}

func (r *rack) declare(cidr netip.Prefix, at place) *subnet {
	if known, found := collect.Find(r.subnets, func(s *subnet) bool { return s.cidr == cidr.Masked() }); found {
		return known
	}
	s := &subnet{cidr: cidr.Masked(), at: at}
	if note, refused := r.refused[s.cidr.String()]; refused {
		r.dropped = append(r.dropped, note)
	} else {
		r.subnets = append(r.subnets, s)
	}
	return s
}

// guess finds a subnet for an address with no prefix length: a /24, or the
// smallest wider one in which both it and its neighbour are hosts.
func (r *rack) guess(a address, neighbour netip.Addr) *subnet {
	known := r.subnetOf(a.Addr)
	if known != nil && !known.guessed {
		return known
	}
	cidr := netip.PrefixFrom(a.Addr, usualBits).Masked()
	for bits := usualBits; bits >= widestGuess; bits-- {
		wider := netip.PrefixFrom(a.Addr, bits).Masked()
		if inventory.IsHost(wider, a.Addr) && (!neighbour.IsValid() || inventory.IsHost(wider, neighbour)) {
			cidr = wider
			break
		}
	}
	if known != nil && known.cidr.Bits() <= cidr.Bits() {
		return known
	}
	// A guess must not swallow a subnet that the source states.
	for slices.ContainsFunc(r.subnets, func(s *subnet) bool { return s.stated() && s.cidr.Overlaps(cidr) }) && cidr.Bits() < narrowest {
		cidr = netip.PrefixFrom(a.Addr, cidr.Bits()+1).Masked()
	}
	r.subnets = slices.DeleteFunc(r.subnets, func(s *subnet) bool { return !s.stated() && s.cidr.Overlaps(cidr) })
	s := r.declare(cidr, a.at)
	s.guessed = true
	return s
}

func (s *subnet) stated() bool { return !s.guessed || s.pool.first.IsValid() }

// shareCommonest gives each subnet that states no gateway or name servers those that most of its machines have.
func (r *rack) shareCommonest() {
	gateways, servers := map[*subnet][][]address{}, map[*subnet][][]address{}
	for _, m := range r.machines {
		if m.gateway.IsValid() {
			gateways[m.subnet] = append(gateways[m.subnet], []address{m.gateway})
		}
		if len(m.dns) > 0 && len(m.dns) <= inventory.MaxSubnetServers && !slices.ContainsFunc(m.dns, address.Is6) {
			servers[m.subnet] = append(servers[m.subnet], m.dns)
		}
	}
	for _, s := range r.subnets {
		s.gateway, s.dns = cmp.Or(s.gateway, first(commonest(gateways[s]))), collect.Or(s.dns, commonest(servers[s]))
	}
}

func commonest(lists [][]address) (best []address) {
	votes := map[string]int{}
	for _, list := range lists {
		if votes[fmt.Sprint(list)]++; votes[fmt.Sprint(list)] > votes[fmt.Sprint(best)] {
			best = list
		}
	}
	return best
}

// keepOwn puts on the machine's interface what its subnet does not say for it.
func (m *machine) keepOwn() {
	s, link := cmp.Or(m.subnet, &subnet{}), cmp.Or(m.carrier, &m.boot)
	if m.carrier != nil && m.address.IsValid() {
		link.addresses = slices.Insert(link.addresses, 0, address{Addr: m.address.Addr, bits: s.cidr.Bits(), at: m.address.at})
	}
	if m.gateway.IsValid() && m.subnet != nil && !s.gateway.is(m.gateway) {
		link.gateway = m.gateway
	}
	if len(m.dns) > 0 && !slices.EqualFunc(s.dns, m.dns, address.is) {
		link.dns = m.dns
	}
}

// clearPool shrinks a pool to its longest stretch with no fixed address in it.
// dnsmasq lets the two mix, and a rack file does not.
func (r *rack) clearPool(s *subnet) {
	if !s.pool.first.IsValid() {
		return
	}
	first, last := toNumber(s.pool.first), toNumber(s.pool.last)
	walls := []int64{first - 1, last + 1}
	block := func(addr netip.Addr) {
		if addr.Is4() && first <= toNumber(addr) && toNumber(addr) <= last {
			walls = append(walls, toNumber(addr))
		}
	}
	block(s.gateway.Addr)
	for _, m := range r.machines {
		block(m.address.Addr)
	}
	slices.Sort(walls)
	best := 0
	for i := range len(walls) - 1 {
		if walls[i+1]-walls[i] > walls[best+1]-walls[best] {
			best = i
		}
	}
	if walls[best+1]-walls[best] < 2 {
		r.dropf(s.pool.at, "every address of the range is a fixed one, so there is no pool")
		s.pool = pool{}
		return
	}
	s.pool = pool{toAddr(walls[best] + 1), toAddr(walls[best+1] - 1), s.pool.at, len(walls) > 2}
}

func toNumber(addr netip.Addr) int64 { return int64(binary.BigEndian.Uint32(addr.AsSlice())) }

func toAddr(n int64) netip.Addr {
	return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, uint32(n))))
}
