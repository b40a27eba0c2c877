package importer

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
)

// dnsmasq reads a dnsmasq.conf, or a file that its dhcp-hostsfile names.
type dnsmasq struct {
	*rack
	byName  map[string]*machine
	options []dhcpOption
	// skipped has the subjects that have been reported.
	skipped map[string]bool
}

var (
	comment       = regexp.MustCompile(`(^|\s)#.*`)
	directiveName = regexp.MustCompile(`^[a-z][-a-z0-9]*$`)
)

// directive splits a line. In a hosts file, lines are bare dhcp-host values.
func directive(line string) (name string, parts []string) {
	line = strings.ToLower(strings.TrimSpace(comment.ReplaceAllString(line, "")))
	name, value, _ := strings.Cut(line, "=")
	name = strings.TrimSpace(name)
	if line != "" && (!directiveName.MatchString(name) || isMAC(name)) {
		name, value = "dhcp-host", line
	}
	return name, split(strings.ReplaceAll(value, `"`, ""), ",")
}

// maxDetectedBytes is how far a hosts file is searched for its first MAC.
const maxDetectedBytes = 256 << 10

func isHostsfile(text string) bool {
	for line := range strings.Lines(text[:min(len(text), maxDetectedBytes)]) {
		if name, parts := directive(line); name == "dhcp-host" && slices.ContainsFunc(parts, isMAC) {
			return true
		}
	}
	return false
}

func (r *rack) readDnsmasq(text string) {
	d := dnsmasq{rack: r, byName: map[string]*machine{}, skipped: map[string]bool{}}
	r.defaults = d.applyOptions
	number := 0
	for line := range strings.Lines(text) {
		number++
		name, parts := directive(line)
		at := Place{number, name}
		if !d.count(len(parts), at) {
			return
		}
		switch name {
		case "":
		case "dhcp-host":
			d.host(parts, at)
		case "dhcp-range":
			d.dhcpRange(parts, at)
		case "dhcp-option", "dhcp-option-force":
			d.option(parts, at)
		case "domain":
			d.setDomain(parts, at)
		case "dhcp-hostsfile", "dhcp-hostsdir", "dhcp-optsfile", "conf-file", "conf-dir":
			d.dropf(at, "other files are not read; join them to this one with cat, and import that")
		default:
			d.dropOnce(name, at, "the rack file has no place for this directive")
		}
		if len(r.machines) > maxMachines || len(r.subnets) > maxSubnets {
			return
		}
	}
	d.dropUnusedOptions()
}

func (d *dnsmasq) dropOnce(subject string, at Place, message string) {
	if !d.skipped[subject] {
		d.dropf(at, "%s", message)
	}
	d.skipped[subject] = true
}

var (
	leaseTime    = regexp.MustCompile(`^(\d{1,10}[smhdw]?|infinite|deprecated)$`)
	hardwareType = regexp.MustCompile(`^([0-9a-f]{1,2})-([0-9a-f*]{1,2}:.*)`)
	likeMAC      = regexp.MustCompile(`:|^([0-9a-f]{2}-){3}|^\d[.]\d+e\+\d+$`)
	likeIPv4     = regexp.MustCompile(`^\d+\.\d+\.`)
	tagPrefix    = regexp.MustCompile(`^(set|net|tag):`)
)

// host goes by the shape of each part, since dnsmasq takes them in any order.
func (d *dnsmasq) host(parts []string, at Place) {
	m, faults := &machine{at: at}, len(d.faults)
	if slices.Contains(parts, "ignore") {
		d.dropf(at, "dnsmasq is told to ignore this host")
		return
	}
	var tags []string
	dropped := len(d.dropped)
	for _, part := range parts {
		if typed := hardwareType.FindStringSubmatch(part); typed != nil && strings.TrimLeft(typed[1], "0") == "1" {
			part = typed[2]
		}
		switch {
		case isMAC(part):
			d.addMAC(m, part, at)
		case leaseTime.MatchString(part):
			d.dropOnce("lease times", at, "lease times are not imported")
		case part == "id:*":
		case strings.HasPrefix(part, "id:"):
			d.dropf(at, "client identifiers are not used: machines are known by their MACs")
		case strings.HasPrefix(part, "tag:"):
			d.dropf(at, "the condition %q is not imported", part)
		case tagPrefix.MatchString(part):
			tags = append(tags, tagPrefix.ReplaceAllString(part, ""))
		case strings.HasPrefix(part, "["):
			d.dropf(at, "DHCPv6 is not served; add the IPv6 address under interfaces")
		case isWildcard(part):
			d.dropf(at, "%q has a wildcard; a machine needs its own MAC", part)
		case hardwareType.MatchString(part):
			d.dropf(at, "%q is not an Ethernet address", part)
		case likeMAC.MatchString(part):
			d.addMAC(m, part, at)
		case likeIPv4.MatchString(part) && !m.address.IsValid():
			m.address = d.ip(part, at)
		case m.name == nil && !likeIPv4.MatchString(part):
			m.name = word(part, at)
		default:
			// The line may be a spreadsheet's row with a password, so nothing of it is quoted.
			d.faults, d.dropped = d.faults[:faults], d.dropped[:dropped]
			d.faultf(at, "has two host names or two addresses; if this is a spreadsheet, give it a header row such as name,mac,address,role")
			return
		}
	}
	if len(m.macs) > 0 {
		d.add(m, tags)
	} else if len(d.faults) == faults && !slices.ContainsFunc(parts, isWildcard) {
		d.dropf(at, "the line names no machine by its MAC")
	}
}

func isWildcard(part string) bool { return strings.Contains(part, "*") && part != "id:*" }

// add joins the lines that give one host's NICs the same address.
func (d *dnsmasq) add(m *machine, tags []string) {
	if first := d.byName[hostText(m.name)]; first != nil && (first.address.is(m.address) || !m.address.IsValid()) {
		for _, mac := range m.macs {
			first.addMAC(mac)
		}
		m = first
	} else {
		d.machines = append(d.machines, m)
		if m.name != nil {
			d.byName[hostText(m.name)] = m
		}
	}
	for _, tag := range tags {
		known, isRole := roleOf(tag)
		if !isRole {
			d.join(m, tag, m.at)
		} else if m.addRole(known, m.at); known != inventory.Worker {
			m.rolesToDo = "check the role, which is a guess from a tag"
		}
	}
}

// dhcpRange reads [set:TAG,]FIRST[,LAST|MODE][,NETMASK[,BROADCAST]][,LEASE].
func (d *dnsmasq) dhcpRange(parts []string, at Place) {
	start := slices.IndexFunc(parts, likeIPv4.MatchString)
	if start < 0 {
		d.dropf(at, "only IPv4 ranges are imported")
		return
	}
	var tag string
	for _, part := range parts[:start] {
		if !strings.HasPrefix(part, "tag:") {
			tag = tagPrefix.ReplaceAllString(part, "")
		}
	}
	first, last, faults := d.ip(parts[start], at), netip.Addr{}, len(d.faults)
	for i, part := range parts[start+1:] {
		switch {
		case leaseTime.MatchString(part):
			d.dropOnce("lease times", at, "lease times are not imported")
		case part == "proxy":
			d.dhcp = word("proxy", at)
		case i == 0 && likeIPv4.MatchString(part):
			last = d.ip(part, at).Addr
		case i == 1 && likeIPv4.MatchString(part):
			first.bits = d.prefixLength(part, narrowest, at)
		}
	}
	if !first.Is4() || len(d.faults) > faults {
		return
	}
	if last.IsValid() && last.Less(first.Addr) {
		first.Addr, last = last, first.Addr
	}

	var s *subnet
	switch {
	case first.bits > 0:
		s = d.declare(first.prefix(), at)
	case last.IsValid():
		s = d.guess(first, last)
	default:
		// With a mode in place of a last address, the first may be the network's own.
		s = d.guess(address{Addr: netip.PrefixFrom(first.Addr, usualBits).Masked().Addr().Next(), at: at}, last)
	}
	switch {
	case s.pool.first.IsValid():
		d.dropf(at, "%s has the range on line %d, and a subnet has one pool", s.cidr, s.pool.at.Line)
	case last.IsValid():
		s.pool, s.tag = pool{first: first.Addr, last: last, at: at}, tag
	default:
		s.tag = tag
	}
}

func (d *dnsmasq) setDomain(parts []string, at Place) {
	switch {
	case len(parts) == 0:
	case d.domain != nil && d.domain.text != parts[0]:
		d.dropf(at, "a rack has one domain, which line %d gives", d.domain.at.Line)
	case parts[0] == "local" || strings.HasSuffix(parts[0], ".local"):
		d.dropf(at, "Flatcar keeps .local for multicast DNS")
	default:
		d.domain = word(parts[0], at)
	}
}
