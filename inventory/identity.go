package inventory

import (
	"net/netip"
	"net/url"
	"regexp"
	"strings"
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
	// A switch's name ends at the first separator, unless it is a MAC address.
	switchAndPort = regexp.MustCompile(`^((?:[0-9a-f]{2}:){5}[0-9a-f]{2}|[^\s:,]+)[\s:,]+(\S.*)$`)
	// Switches announce Ethernet1/1 as Eth1/1 or Et1/1, and GigabitEthernet0/1 as Gi0/1.
	portKind = regexp.MustCompile(`^(et|fa|gi|te|fo|hu|twe|tw|fi)[a-z]*(\d)`)
)

// Parts returns the switch without its domain and the port without its long prefix, for comparing.
// Both are empty if either is missing.
func (p SwitchPort) Parts() (name, port string) {
	parts := switchAndPort.FindStringSubmatch(strings.ToLower(strings.TrimSpace(string(p))))
	if parts == nil {
		return "", ""
	}
	name = parts[1]
	if mac, err := ParseMAC(name); err == nil {
		name = mac.String()
	} else if _, err := netip.ParseAddr(name); err != nil {
		name, _, _ = strings.Cut(name, ".")
	}
	return name, portKind.ReplaceAllString(strings.Join(strings.Fields(parts[2]), ""), "$1$2")
}

// Key is the same for all spellings of a port, and empty if p is none.
func (p SwitchPort) Key() string {
	name, port := p.Parts()
	return strings.TrimSpace(name + " " + port)
}
