package dns

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/pilotlight/pilotlight/inventory"
)

// Inventory knows the rack's names and addresses.
type Inventory interface {
	Rack() *inventory.Rack
	Machine(name string) (inventory.Machine, bool)
	MachineByAddress(netip.Addr) (inventory.Machine, bool)
	IsMachine(netip.Addr) bool
	Address(inventory.Machine) netip.Addr
	Endpoint() (inventory.Endpoint, netip.Addr)
}

const (
	ttl = 60
	// negativeTTL is short, since a machine's name may be asked for just before its lease.
	negativeTTL = 5
)

// zone is the rack's names. All are in lower case, with the final dot.
type zone struct {
	store     Inventory
	rack      *inventory.Rack
	appliance netip.Addr
}

func (z zone) apex() string             { return z.rack.Network.Domain + "." }
func (z zone) name(label string) string { return label + "." + z.apex() }
func (z zone) applianceName() string    { return z.rack.Network.ApplianceName() + "." }
func (z zone) apiName() string          { return z.rack.Network.APIName() + "." }

// answer returns nil if the name is someone else's.
func (z zone) answer(question dns.Question) *dns.Msg {
	name := dns.CanonicalName(question.Name)
	apex, records, exists := z.lookup(name)
	if apex == "" {
		return nil
	}
	reply := &dns.Msg{MsgHdr: dns.MsgHdr{Authoritative: true}}
	for _, record := range records {
		if header := record.Header(); question.Qtype == header.Rrtype || question.Qtype == dns.TypeANY {
			header.Name = question.Name // Some resolvers vary the case, and check it.
			reply.Answer = append(reply.Answer, record)
		}
	}
	if len(reply.Answer) == 0 {
		reply.Ns = []dns.RR{z.soa(apex)} // It says how long to remember the absence (RFC 2308).
	}
	if !exists {
		reply.Rcode = dns.RcodeNameError
	}
	return reply
}

// lookup returns the apex of the zone that holds name, if that is one of ours.
func (z zone) lookup(name string) (apex string, records []dns.RR, exists bool) {
	if name == z.apex() {
		return name, z.apexRecords(name), true
	}
	if dns.IsSubDomain(z.apex(), name) {
		addr, exists := z.addressOf(name)
		if addr.Is4() {
			records = []dns.RR{&dns.A{Hdr: header(name, dns.TypeA), A: addr.AsSlice()}}
		}
		return z.apex(), records, exists
	}
	// Each reverse name is a zone to itself, since the site may name its neighbours.
	if host := z.nameOf(reversed(name)); host != "" {
		return name, append(z.apexRecords(name), &dns.PTR{Hdr: header(name, dns.TypePTR), Ptr: host}), true
	}
	return "", nil, false
}

// addressOf returns the zero address for a name that exists but has none yet.
func (z zone) addressOf(name string) (addr netip.Addr, exists bool) {
	switch { // These come first, since a rack that an earlier release stored may have a machine of either name.
	case name == z.applianceName():
		return z.appliance, true
	case name == z.apiName() && z.rack.Kubernetes != nil:
		return z.endpoint(), true
	}
	if m, listed := z.store.Machine(strings.TrimSuffix(name, "."+z.apex())); listed {
		return z.store.Address(m), true
	}
	return netip.Addr{}, false
}

func (z zone) endpoint() netip.Addr {
	_, addr := z.store.Endpoint()
	return addr
}

// nameOf returns a name that leads back to addr, or "".
func (z zone) nameOf(addr netip.Addr) string {
	if !addr.Is4() {
		return ""
	}
	candidates := []string{z.applianceName(), z.apiName()}
	if m, listed := z.store.MachineByAddress(addr); listed {
		candidates = slices.Insert(candidates, 0, z.name(m.Name))
	}
	for _, name := range candidates {
		if forward, _ := z.addressOf(name); forward == addr {
			return name
		}
	}
	return ""
}

// reversed returns the address that a name under in-addr.arpa stands for, if any.
func reversed(name string) netip.Addr {
	octets, isReverse := strings.CutSuffix(name, ".in-addr.arpa.")
	if !isReverse {
		return netip.Addr{}
	}
	labels := strings.Split(octets, ".")
	slices.Reverse(labels)
	addr, _ := netip.ParseAddr(strings.Join(labels, "."))
	return addr
}

func (z zone) apexRecords(apex string) []dns.RR {
	return []dns.RR{z.soa(apex), &dns.NS{Hdr: header(apex, dns.TypeNS), Ns: z.applianceName()}}
}

// soa has a fixed serial and timers, which only secondaries read. There are none.
func (z zone) soa(apex string) dns.RR {
	soa := &dns.SOA{
		Hdr: header(apex, dns.TypeSOA), Ns: z.applianceName(), Mbox: z.name("hostmaster"),
		Serial: 1, Refresh: 3600, Retry: 600, Expire: 86400, Minttl: negativeTTL,
	}
	soa.Hdr.Ttl = negativeTTL
	return soa
}

func header(name string, kind uint16) dns.RR_Header {
	return dns.RR_Header{Name: name, Rrtype: kind, Class: dns.ClassINET, Ttl: ttl}
}
