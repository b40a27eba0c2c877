package scan

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pilotlight/pilotlight/boot/bmc"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

var placeholder = regexp.MustCompile(`\{(n|octet)(?:\+(\d{1,4}))?(?::0(\d))?\}`)

// fill replaces {n} and {octet}, which may have an offset and a width, as in {n+10:03}.
func fill(pattern string, h *Host) string {
	return placeholder.ReplaceAllStringFunc(pattern, func(text string) string {
		parts := placeholder.FindStringSubmatch(text)
		number := h.number
		if parts[1] == "octet" {
			if !h.ip().Is4() {
				return text
			}
			number = int(h.ip().As4()[3])
		}
		offset, _ := strconv.Atoi(parts[2])
		width, _ := strconv.Atoi(parts[3])
		return fmt.Sprintf("%0*d", width, number+offset)
	})
}

// number goes by the addresses alone, so that a name does not depend on which BMCs answer.
// It skips the names of the rack file's other machines.
func (s *Scan) number() error {
	if s.Name == "" {
		s.Name = "node{octet:03}"
		if s.number() == nil {
			return nil
		}
		s.Name = "node{n:02}"
	}
	others := map[string]bool{}
	for _, m := range s.Rack.Machines {
		others[m.Name] = m.BMC != nil && !slices.ContainsFunc(s.Hosts, func(h *Host) bool { return h.BMC.Address == m.BMC.Address })
	}
	n, given := 0, map[string]bool{}
	for _, h := range s.Hosts {
		h.number = n + 1
		for strings.Contains(s.Name, "{n") && others[fill(s.Name, h)] {
			h.number++
		}
		name := fill(s.Name, h)
		if !inventory.IsLabel(name) || given[name] {
			return fmt.Errorf("--name gives %q for %s; it must give each BMC a host name of its own, "+
				"as node{n:02} does, or node{octet} for IPv4 addresses", name, h.BMC.Address)
		}
		n, given[name] = h.number, true
	}
	return nil
}

// addresses hands out those that nothing is known to use.
type addresses struct {
	rack  *inventory.Rack
	taken map[netip.Addr]bool
	// next is zero if there is nowhere to take addresses from.
	next netip.Addr
}

func (s *Scan) newAddresses() *addresses {
	r := s.Rack
	a := &addresses{rack: r, taken: map[netip.Addr]bool{}}
	endpoint, _ := inventory.ParseEndpoint(s.Endpoint)
	used := append(slices.Clone(s.InUse), r.Topology().Address, endpoint.Addr())
	for _, subnet := range r.Network.Subnets {
		used = slices.Concat(used, subnet.DNS, subnet.NTP, []netip.Addr{subnet.Gateway})
	}
	for _, m := range r.Machines {
		used = append(used, m.Address)
		for _, i := range r.SettingsOf(m).Interfaces {
			used = append(used, collect.Map(i.Addresses, netip.Prefix.Addr)...)
		}
		if m.BMC == nil {
			continue
		} else if u, err := url.Parse(m.BMC.Address); err == nil {
			used = append(used, (&Host{url: u}).ip())
		}
	}
	for _, h := range s.Hosts {
		if !h.inNetwork || !errors.Is(h.Err, bmc.ErrSilent) {
			used = append(used, h.ip())
		}
	}
	for _, addr := range used {
		a.taken[addr] = true
	}

	a.next, _ = netip.ParseAddr(s.Address)
	// Only the other DHCP server knows which addresses it gives out.
	if s.Address == "" && len(r.Network.Subnets) > 0 && !r.Network.ForeignDHCP() {
		subnet := r.Network.Subnets[0]
		near := subnet.CIDR
		if subnet.Pool.First().IsValid() {
			near = netip.PrefixFrom(subnet.Pool.First(), max(near.Bits(), 24))
		}
		if a.next = near.Masked().Addr().Next(); near.Bits() <= 24 {
			for range 10 { // By custom, these are for routers and switches.
				a.next = a.next.Next()
			}
		}
	}
	return a
}

// claim takes an address if it is free.
func (a *addresses) claim(addr netip.Addr) bool {
	subnet, inside := a.rack.SubnetOf(addr)
	usable := inside && inventory.IsHost(subnet.CIDR, addr) && !subnet.Pool.Contains(addr) || len(a.rack.Network.Subnets) == 0
	if !addr.Is4() || !usable || a.taken[addr] {
		return false
	}
	a.taken[addr] = true
	return true
}

// take returns the next free address, or zero at the end of the subnet.
func (a *addresses) take() netip.Addr {
	subnet, inside := a.rack.SubnetOf(a.next)
	for ; a.next.IsValid() && (!inside || subnet.CIDR.Contains(a.next.Next())); a.next = a.next.Next() {
		if a.claim(a.next) {
			return a.next
		}
	}
	return netip.Addr{}
}

// addressOf returns zero if the machine is left to DHCP.
func (s *Scan) addressOf(h *Host, free *addresses) (netip.Addr, error) {
	if placeholder.MatchString(s.Address) {
		addr, _ := netip.ParseAddr(fill(s.Address, h))
		if !free.claim(addr) {
			return addr, fmt.Errorf("--address gives it %s, which is in use, in a pool or in no subnet", fill(s.Address, h))
		}
		return addr, nil
	}
	addr := free.take()
	if !addr.IsValid() && free.next.IsValid() {
		return addr, errors.New("the subnet has no free address left outside its pool; shrink the pool, or give another --address")
	}
	return addr, nil
}
