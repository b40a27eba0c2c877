package importer

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory/hosts"
)

// keaExtras matches what Kea adds to JSON, and strings so that nothing within one is taken for that.
var keaExtras = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"|(?://|#).*|/\*(?s:.*?)\*/|<\?(?s:.*?)\?>|\t`)

func (r *rack) readKea(text string) {
	text = keaExtras.ReplaceAllStringFunc(text, func(match string) string {
		gap := " " + strings.Repeat("\n", strings.Count(match, "\n"))
		switch match[0] {
		case '"':
			return match
		case '<':
			r.dropDirective(r.place(0, "include"))
			return "null" + gap
		}
		return gap
	})
	// What is left is YAML, even with the trailing commas that Kea allows.
	for _, root := range r.documents(text) {
		server := root.get("Dhcp4")
		if server.Node == nil {
			r.faultf(root.at, "has no Dhcp4; of Kea's files, only that of the DHCPv4 server is read")
		}
		r.keaScope(server, nil)
	}
}

func (r *rack) keaOptions(scope field) options {
	set := options{}
	for _, o := range scope.get("option-data").items() {
		name := cmp.Or(o.get("name").text(), o.get("code").text())
		if cmp.Or(o.get("space").text(), "dhcp4") != "dhcp4" || o.get("csv-format").text() == "false" || len(o.get("client-classes").items()) > 0 {
			name = ""
		}
		r.setOption(set, name, split(o.get("data").text(), ", "), o.at)
	}
	return set
}

// keaScope reads the server, a shared network or a subnet.
func (r *rack) keaScope(scope field, outer options) {
	set := r.keaOptions(scope).over(outer)
	if cidr := scope.get("subnet"); cidr.text() != "" {
		s := r.statedSubnet(cidr.value(), set)
		for _, p := range scope.get("pools").items() {
			from, to, isRange := strings.Cut(strings.ReplaceAll(p.get("pool").text(), " ", ""), "-")
			start, end := r.ip(from, p.at), r.ip(to, p.at).Addr
			if start.Is4() && !isRange {
				start.Addr, end = hostsWithin(start.prefix(), s.cidr)
			}
			r.addPool(s, start.Addr, end, p.at)
		}
	}
	for _, in := range scope.get("reservations").items() {
		h := hosts.Host{At: in.at, Name: in.get("hostname").value(), Address: in.get("ip-address").value()}
		if h.Tags = in.get("client-classes").values(); !slices.ContainsFunc(h.Tags, func(v value) bool { return v.Text == "DROP" }) {
			r.reserve(h, in.at.Values(strings.TrimPrefix(in.get("hw-address").text(), "0x")), r.keaOptions(in))
		} else {
			r.dropf(in.at, "%s is skipped: Kea is told to ignore it", cmp.Or(h.Name.Text, "the entry"))
		}
	}
	for _, key := range []string{"hosts-database", "hosts-databases", "config-control"} {
		if database := scope.get(key); database.Node != nil {
			r.dropf(database.at, "what is in a database is not read")
		}
	}
	for _, inner := range append(scope.get("shared-networks").items(), scope.get("subnet4").items()...) {
		r.keaScope(inner, set)
	}
}

// hostsWithin returns the ends of a block, less the subnet's own and broadcast addresses.
func hostsWithin(block, subnet netip.Prefix) (from, to netip.Addr) {
	from = block.Masked().Addr()
	to = toAddr(toNumber(from) + 1<<(32-block.Bits()) - 1)
	if from == subnet.Addr() {
		from = from.Next()
	}
	if !subnet.Contains(to.Next()) {
		to = to.Prev()
	}
	return from, to
}
