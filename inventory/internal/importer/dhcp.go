package importer

import (
	"cmp"
	"maps"
	"net/netip"
	"regexp"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/hosts"
)

// option is a DHCP option, by its number in RFC 2132.
type option int

const (
	optionRouter option = 3
	optionDNS    option = 6
	optionDomain option = 15
	optionMTU    option = 26
	optionNTP    option = 42
)

// optionsByName has the numbers, ISC's names and dnsmasq's.
var optionsByName = byWord(map[option]string{
	optionRouter: "3 routers option:router",
	optionDNS:    "6 domain-name-servers option:dns-server",
	optionDomain: "15 domain-name option:domain-name",
	optionMTU:    "26 interface-mtu option:mtu",
	optionNTP:    "42 ntp-servers option:ntp-server",
})

// options are what a DHCP server sends within some scope.
type options map[option][]value

// over returns the options of a scope within another.
func (o options) over(outer options) options {
	all := options{}
	maps.Copy(all, outer)
	maps.Copy(all, o)
	return all
}

var likeIPv4 = regexp.MustCompile(`^\d+\.\d+\.`)

// setOption takes an option's values as a server's file spells them.
func (r *rack) setOption(o options, name string, texts []string, at place) {
	switch code := optionsByName[name]; code {
	case optionDomain:
		r.setDomain(texts, at)
	case optionMTU:
		o[code] = at.Values(texts...)
	case optionRouter, optionDNS, optionNTP:
		o[code] = nil
		for _, text := range texts {
			switch {
			case text == "0.0.0.0":
				r.dropf(at, "0.0.0.0 stands for the DHCP server's host, whose address is not in the file")
			case !isIPv4(text):
				r.dropf(at, "%q is not an IPv4 address", text)
			case len(o[code]) == inventory.MaxSubnetServers:
				r.dropf(at, "a subnet takes only the first %d servers", inventory.MaxSubnetServers)
			default:
				o[code] = append(o[code], at.Value(text))
			}
		}
	default:
		r.dropf(at, "only the router, name and time servers, the domain and the MTU are imported")
	}
}

func (r *rack) setDomain(texts []string, at place) {
	switch domain := strings.ToLower(strings.TrimSuffix(first(texts), ".")); {
	case r.domain != nil && r.domain.text != domain:
		r.dropf(at, "a rack has one domain, which line %d gives", r.domain.at.Line)
	case strings.HasSuffix("."+domain, ".local"):
		r.dropf(at, "Flatcar keeps .local for multicast DNS")
	default:
		r.domain = word(domain, at)
	}
}

func (r *rack) applyOptions(s *subnet, o options) {
	given := first(o[optionRouter])
	if router := r.ip(given.Text, given.At); s.cidr.Contains(router.Addr) {
		s.gateway = router
	} else if router.IsValid() {
		r.dropf(given.At, "the router %s is outside %s", router.Addr, s.cidr)
	}
	s.dns, s.ntp = collect.Or(r.ips(o[optionDNS]), s.dns), collect.Or(r.ips(o[optionNTP]), s.ntp)
	s.mtu = cmp.Or(number(r.number(first(o[optionMTU])), first(o[optionMTU]).At), s.mtu)
}

// statedSubnet reads a network with its prefix length or mask.
func (r *rack) statedSubnet(v value, o options) *subnet {
	a := r.ip(v.Text, v.At)
	if !a.Is4() || a.bits == 0 || len(r.subnets) > maxSubnets {
		return &subnet{}
	}
	s := r.declare(a.prefix(), v.At)
	r.applyOptions(s, o)
	return s
}

// addPool takes the ends in either order, as the servers do.
func (r *rack) addPool(s *subnet, from, to netip.Addr, at place) {
	if to.Less(from) {
		from, to = to, from
	}
	switch {
	case !from.Is4() || !to.Is4():
	case s.pool.first.IsValid():
		r.dropf(at, "%s has the range on line %d, and a subnet has one pool", s.cidr, s.pool.at.Line)
	default:
		s.pool = pool{first: from, last: to, at: at}
	}
}

// reserve adds a reservation, with the options that are its own.
func (r *rack) reserve(h hosts.Host, macs []value, o options) {
	if len(macs) == 0 {
		r.dropf(h.At, "%s is skipped: it is not known by one MAC", cmp.Or(h.Name.Text, "the entry"))
		return
	}
	if h.Address.Text != "" && !likeIPv4.MatchString(h.Address.Text) {
		r.dropf(h.At, "%q is left out, since names are not looked up", h.Address.Text)
		h.Address = value{}
	}
	mtu := r.number(first(o[optionMTU]))
	h.Ports, h.Gateway, h.DNS = []hosts.Port{{At: h.At, MACs: macs, MTU: mtu}}, first(o[optionRouter]), o[optionDNS]
	r.add(h).partial = true
}

var includes = regexp.MustCompile(`^(include|dhcp-hosts(file|dir)|dhcp-optsfile|conf-(file|dir))$`)

// dropDirective reports each that is not imported once.
func (r *rack) dropDirective(at place) {
	if includes.MatchString(at.Path) {
		r.dropf(at, "other files are not read; name them on the command line too")
	} else if !r.directives[at.Path] {
		r.directives[at.Path] = true
		r.dropf(at, "the rack file has no place for this")
	}
}
