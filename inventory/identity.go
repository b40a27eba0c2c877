package inventory

import (
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	"github.com/pilotlight/pilotlight/inventory/collect"
)

// Identity is what tells one machine from another. Any part may be missing.
type Identity struct {
	Name   string
	MACs   []MAC
	Serial string
	// BMCs are addresses, as the rack file spells them.
	BMCs        []string
	SwitchPorts []SwitchPort
}

// SameBMC reports whether two addresses may lead to one machine, whatever their protocols.
func SameBMC(a, b string) bool {
	x, errX := url.Parse(normalAddress(a))
	y, errY := url.Parse(normalAddress(b))
	return errX == nil && errY == nil && BMCHost(a) != "" && BMCHost(a) == BMCHost(b) &&
		(x.Scheme != y.Scheme || x.Port() == y.Port()) && (x.Path == y.Path || x.Path == "" || y.Path == "")
}

// BMCHost returns the host in a BMC's address, in one spelling.
func BMCHost(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	if addr, err := netip.ParseAddr(u.Hostname()); err == nil {
		return addr.String()
	}
	return strings.ToLower(u.Hostname())
}

// Normalised returns the BMC as a rack file's reader spells it.
func (b BMC) Normalised() BMC {
	b.normalise()
	return b
}

// SwitchPort is a switch's name and one of its ports, as in "leaf1 Ethernet12".
type SwitchPort string

var (
	// A switch's name ends at the first separator, unless it is a MAC address. Ethernet1/1 is a port without a switch.
	switchAndPort = regexp.MustCompile(`^((?:[0-9a-f]{2}:){5}[0-9a-f]{2}|[^\s:,/]+)(?:[\s:,]+(\w.*)|/([a-z].*))$`)
	// Switches announce Ethernet1/1 as Eth1/1 or Et1/1, and GigabitEthernet0/1 as Gi0/1.
	portKind = regexp.MustCompile(`^(et|fa|gi|te|fo|hu|twe|tw|fi)[a-z]*(\d)`)
)

// parts returns the switch and the port in one spelling. Both are empty if either is missing.
func (p SwitchPort) parts() (name, domain, port string) {
	parts := switchAndPort.FindStringSubmatch(strings.ToLower(strings.TrimSpace(string(p))))
	if parts == nil {
		return "", "", ""
	}
	name = parts[1]
	if mac, err := ParseMAC(name); err == nil {
		name = mac.String()
	} else if _, err := netip.ParseAddr(name); err != nil {
		name, domain, _ = strings.Cut(strings.TrimSuffix(name, ".")+".", ".")
	}
	return name, domain, portKind.ReplaceAllString(strings.Join(strings.Fields(parts[2]+parts[3]), ""), "$1$2")
}

// Key is equal for ports that are the [SwitchPort.Same], and empty if p is no port.
func (p SwitchPort) Key() string {
	name, _, port := p.parts()
	return strings.TrimSpace(name + " " + port)
}

// Same reports whether two spellings mean one port. Either may leave out the end of the switch's domain.
func (p SwitchPort) Same(other SwitchPort) bool {
	_, a, _ := p.parts()
	_, b, _ := other.parts()
	return p.Key() != "" && p.Key() == other.Key() && (strings.HasPrefix(a, b) || strings.HasPrefix(b, a))
}

// Identity returns what the entry says of its machine.
func (m Machine) Identity() Identity {
	id := Identity{Name: m.Name, MACs: m.MACs, Serial: m.Serial, SwitchPorts: m.SwitchPorts}
	if m.BMC != nil {
		id.BMCs = []string{m.BMC.Address}
	}
	return id
}

// Reported returns what a discovered machine says of itself.
func (v MachineView) Reported() Identity {
	id := v.Identity()
	if h := v.Status.Hardware; h != nil {
		id.BMCs = collect.Map(h.BMCAddresses, func(addr netip.Addr) string { return "ipmi://" + netip.AddrPortFrom(addr, 623).String() })
		id.SwitchPorts = collect.Without(collect.Map(h.NICs, func(nic NIC) SwitchPort { return nic.SwitchPort }), "")
	}
	return id
}

// WithoutMACs lists the entries that wait for discovery to find their MACs.
func (r *Rack) WithoutMACs() []Machine {
	return collect.Filter(r.Machines, func(m Machine) bool { return len(m.MACs) == 0 })
}
