package importer

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory/hosts"
)

// statement is a parameter of ISC's dhcpd.conf, or a declaration with its block.
type statement struct {
	at    place
	words []string
	block []*statement
}

func (s *statement) word(i int) string { return first(s.words[min(i, len(s.words)):]) }

var dhcpdToken = regexp.MustCompile(`#.*|"(?:[^"\\]|\\.)*"|[{};\n]|[^\s{};,"#]+`)

const maxNesting = 50

func (r *rack) readDhcpd(text string) {
	open, line := []*statement{{}}, 1
	var current *statement
	tokens := dhcpdToken.FindAllString(text, 4*sizeLimit.Values)
	if !r.count(len(tokens)/3, r.place(0, "")) {
		return
	}
	for _, token := range tokens {
		switch line += strings.Count(token, "\n"); {
		case token == "\n" || token[0] == '#':
		case token == ";":
			current = nil
		case token == "{" && current != nil && len(open) < maxNesting:
			open, current = append(open, current), nil
		case token == "}" && len(open) > 1:
			open, current = open[:len(open)-1], nil
		case token == "{" || token == "}":
			r.faultf(r.place(line, ""), "this %s is out of place", token)
			return
		case current == nil:
			// Keywords may be in any case.
			current = &statement{at: r.place(line, strings.ToLower(token))}
			open[len(open)-1].block = append(open[len(open)-1].block, current)
		default:
			current.words = append(current.words, strings.Trim(token, `"`))
		}
	}
	if len(open) > 1 {
		r.faultf(open[len(open)-1].at, "no } closes this block")
		return
	}
	r.dhcpdScope(open[0], dhcpdScope{subnet: &subnet{}})
}

// dhcpdScope is what a block inherits. A host is sent its subnet's options, and over those its groups' and its own.
type dhcpdScope struct {
	subnet          *subnet
	ofNet, ofGroups options
}

func (r *rack) dhcpdScope(s *statement, in dhcpdScope) {
	// Options hold for the whole block, wherever they stand in it.
	set, h := options{}, hosts.Host{At: s.at, Name: s.at.Value(s.word(0))}
	for _, inner := range s.block {
		switch name := strings.ToLower(inner.word(0)); {
		case inner.at.Path == "option" && name == "host-name":
			h.Name = inner.at.Value(cmp.Or(inner.word(1), h.Name.Text))
		case inner.at.Path == "option" && name != "":
			r.setOption(set, name, inner.words[1:], inner.at)
		}
	}
	in.ofNet = set.over(in.ofNet)
	switch s.at.Path {
	case "subnet":
		in.subnet = r.statedSubnet(s.at.Value(s.word(0)+"/"+s.word(2)), in.ofNet)
	case "group", "host":
		in.ofGroups = set.over(in.ofGroups)
	}

	var macs []value
	for _, inner := range s.block {
		switch at := inner.at; at.Path {
		case "option":
		case "subnet", "shared-network", "group", "pool", "host":
			r.dhcpdScope(inner, in)
		case "range":
			ends := slices.DeleteFunc(inner.words, func(word string) bool { return !isIPv4(word) })
			r.addPool(in.subnet, r.ip(first(ends), at).Addr, r.ip(first(ends[len(ends)/2:]), at).Addr, at)
		case "hardware":
			if strings.EqualFold(inner.word(0), "ethernet") {
				macs = at.Values(inner.word(1))
			}
		case "fixed-address":
			if h.Address = at.Value(inner.word(0)); len(inner.words) > 1 {
				r.dropf(at, "only the first address is imported")
			}
		default:
			if s.at.Path == "host" && (at.Path == "deny" || at.Path == "ignore") && strings.EqualFold(inner.word(0), "booting") {
				r.dropf(s.at, "%s is skipped: dhcpd is told to ignore it", h.Name.Text)
				return
			}
			r.dropDirective(at)
		}
	}
	if s.at.Path == "host" {
		r.reserve(h, macs, in.ofGroups)
	}
}
