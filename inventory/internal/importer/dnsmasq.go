package importer

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory/hosts"
)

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

// maxDetectedBytes is how far a file is searched for the marks of its format.
const maxDetectedBytes = 256 << 10

func isHostsfile(text string) bool {
	for line := range strings.Lines(text[:min(len(text), maxDetectedBytes)]) {
		if name, parts := directive(line); name == "dhcp-host" && slices.ContainsFunc(parts, isMAC) {
			return true
		}
	}
	return false
}

// readDnsmasq reads a dnsmasq.conf, or a file that its dhcp-hostsfile names.
func (r *rack) readDnsmasq(text string) {
	number := 0
	for line := range strings.Lines(text) {
		number++
		name, parts := directive(line)
		at := r.place(number, name)
		if !r.count(len(parts), at) || len(r.subnets) > maxSubnets {
			return
		}
		switch name {
		case "":
		case "dhcp-host":
			r.dnsmasqHost(parts, at)
		case "dhcp-range":
			r.dnsmasqRange(parts, at)
		case "dhcp-option", "dhcp-option-force":
			r.dnsmasqOption(parts, at)
		case "domain":
			r.setDomain(parts, at)
		default:
			r.dropDirective(at)
		}
	}
}

var (
	leaseTime  = regexp.MustCompile(`^(\d{1,10}[smhdw]?|infinite|deprecated)$`)
	ethernet   = regexp.MustCompile(`^0?1-([0-9a-f]{1,2}:)`)
	likeMAC    = regexp.MustCompile(`:|^([0-9a-f]{2}-){3}|^\d[.]\d+e\+\d+$`)
	tagPrefix  = regexp.MustCompile(`^(set|net|tag):`)
	optionName = regexp.MustCompile(`^(\d+$|(option6?|vendor|encap|vi-encap):)`)
)

// dnsmasqHost goes by the shape of each part, since dnsmasq takes them in any order.
func (r *rack) dnsmasqHost(parts []string, at place) {
	h := hosts.Host{At: at}
	var macs []value
	for _, part := range parts {
		switch part = ethernet.ReplaceAllString(part, "$1"); {
		case part == "ignore":
			r.dropf(at, "dnsmasq is told to ignore this host")
			return
		case part == "id:*":
		case !isMAC(part) && leaseTime.MatchString(part):
			r.dropDirective(r.place(at.Line, "lease time"))
		case strings.HasPrefix(part, "id:") || strings.HasPrefix(part, "tag:") || part[0] == '[' || strings.Contains(part, "*"):
			r.dropf(at, "client identifiers, conditions, wildcards and IPv6 addresses are not imported")
		case tagPrefix.MatchString(part):
			h.Tags = append(h.Tags, at.Value(tagPrefix.ReplaceAllString(part, "")))
		case isMAC(part) || likeMAC.MatchString(part):
			macs = append(macs, at.Value(part))
		case likeIPv4.MatchString(part) && h.Address.Text == "":
			h.Address = at.Value(part)
		case h.Name.Text == "" && !likeIPv4.MatchString(part):
			h.Name = at.Value(part)
		default:
			// The line may be a spreadsheet's row with a password, so nothing of it is quoted.
			r.dropf(at, "has two host names or two addresses; if this is a spreadsheet, give it a header row such as name,mac,address,role")
			return
		}
	}
	r.reserve(h, macs, nil)
}

// dnsmasqRange reads [set:TAG,]FIRST[,LAST|MODE][,NETMASK[,BROADCAST]][,LEASE].
func (r *rack) dnsmasqRange(parts []string, at place) {
	start := slices.IndexFunc(parts, likeIPv4.MatchString)
	if start < 0 {
		r.dropf(at, "only IPv4 ranges are imported")
		return
	}
	from, to := r.ip(parts[start], at), netip.Addr{}
	for i, part := range parts[start+1:] {
		switch {
		case part == "proxy":
			r.dhcp = word("proxy", at)
		case i == 0 && likeIPv4.MatchString(part):
			to = r.ip(part, at).Addr
		case i == 1 && likeIPv4.MatchString(part):
			from.bits = r.prefixLength(part, 32, at)
		}
	}
	var s *subnet
	switch {
	case !from.Is4():
		return
	case from.bits > 0:
		s = r.declare(from.prefix(), at)
	case to.IsValid():
		s = r.guess(from, to)
	default:
		// With a mode in place of a last address, the first may be the network's own.
		s = r.guess(address{Addr: netip.PrefixFrom(from.Addr, usualBits).Masked().Addr().Next(), at: at}, to)
	}
	r.addPool(s, from.Addr, to, at)
	if start > 0 && s.tag == "" && !strings.HasPrefix(parts[start-1], "tag:") {
		s.tag = tagPrefix.ReplaceAllString(parts[start-1], "")
	}
}

// dnsmasqOption reads [tag:TAG,...]NUMBER|option:NAME[,VALUE...].
func (r *rack) dnsmasqOption(parts []string, at place) {
	i := slices.IndexFunc(parts, optionName.MatchString)
	if i < 0 {
		r.dropDirective(at)
		return
	}
	tag := tagPrefix.ReplaceAllString(strings.Join(parts[:i], ","), "")
	if r.tagged[tag] == nil {
		r.tagged[tag] = options{}
	}
	r.setOption(r.tagged[tag], parts[i], parts[i+1:], at)
}

// applyTagged gives every subnet dnsmasq's options, of which one with the range's tag wins.
func (r *rack) applyTagged() {
	used := map[string]bool{"": true}
	for _, s := range r.subnets {
		r.applyOptions(s, r.tagged[s.tag].over(r.tagged[""]))
		used[s.tag] = true
	}
	for tag, set := range r.tagged {
		for _, values := range set {
			if !used[tag] && len(values) > 0 {
				r.dropf(values[0].At, "the option is for a tag that no dhcp-range sets")
			}
		}
	}
}
