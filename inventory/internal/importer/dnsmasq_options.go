package importer

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

// DHCP options, by their numbers in RFC 2132.
const (
	optionRouter = "3"
	optionDNS    = "6"
	optionDomain = "15"
	optionMTU    = "26"
	optionNTP    = "42"
)

var optionNumbers = map[string]string{
	"option:router": optionRouter, "option:dns-server": optionDNS, "option:domain-name": optionDomain,
	"option:mtu": optionMTU, "option:ntp-server": optionNTP,
}

type dhcpOption struct {
	number  string
	at      Place
	tags    []string
	servers []address
	mtu     *node
}

var optionName = regexp.MustCompile(`^(\d+$|(option6?|vendor|encap|vi-encap):)`)

// option reads [tag:TAG,...]NUMBER|option:NAME[,VALUE...].
func (d *dnsmasq) option(parts []string, at Place) {
	o := dhcpOption{at: at}
	var values []string
	if i := slices.IndexFunc(parts, optionName.MatchString); i >= 0 {
		o.number, values = cmp.Or(optionNumbers[parts[i]], parts[i]), parts[i+1:]
		o.tags = collect.Map(parts[:i], func(tag string) string { return tagPrefix.ReplaceAllString(tag, "") })
	}
	switch o.number {
	case optionDomain:
		d.setDomain(values, at)
		return
	case optionMTU:
		o.mtu = wholeNumber(strings.Join(values, ","), at)
	case optionRouter, optionDNS, optionNTP:
		o.servers = d.servers(values, at)
	default:
		d.dropf(at, "only the router, name and time servers, the domain and the MTU are imported")
		return
	}
	d.options = append(d.options, o)
}

func (d *dnsmasq) servers(values []string, at Place) []address {
	values = slices.DeleteFunc(values, func(value string) bool {
		switch {
		case value == "0.0.0.0":
			d.dropf(at, "0.0.0.0 stands for the host that dnsmasq runs on, whose address is not in the file")
		case !likeIPv4.MatchString(value):
			d.dropf(at, "%q is not an IPv4 address", value)
		default:
			return false
		}
		return true
	})
	if len(values) > inventory.MaxSubnetServers {
		d.dropf(at, "a subnet takes only the first %d servers", inventory.MaxSubnetServers)
	}
	return d.ips(values[:min(len(values), inventory.MaxSubnetServers)], at)
}

// dropUnusedOptions reports those that go to some hosts of a subnet, or on a condition.
func (d *dnsmasq) dropUnusedOptions() {
	d.options = slices.DeleteFunc(d.options, func(o dhcpOption) bool {
		unused := len(o.tags) > 0 && !slices.ContainsFunc(d.subnets, o.appliesTo)
		if unused {
			d.dropf(o.at, "the option is for a tag that no dhcp-range sets")
		}
		return unused
	})
	// As in dnsmasq, an option with a tag wins over one without.
	slices.SortStableFunc(d.options, func(a, b dhcpOption) int { return len(a.tags) - len(b.tags) })
}

func (o dhcpOption) appliesTo(s *subnet) bool {
	return len(o.tags) == 0 || len(o.tags) == 1 && o.tags[0] == s.tag
}

func (d *dnsmasq) applyOptions(s *subnet) {
	for _, o := range d.options {
		if !o.appliesTo(s) {
			continue
		}
		switch o.number {
		case optionRouter:
			d.setRouter(s, o)
		case optionDNS:
			s.dns = o.servers
		case optionNTP:
			s.ntp = o.servers
		case optionMTU:
			s.mtu = o.mtu
		}
	}
}

func (d *dnsmasq) setRouter(s *subnet, o dhcpOption) {
	if len(o.servers) == 0 {
		s.gateway = address{}
		return
	}
	switch router := o.servers[0]; {
	case s.cidr.Contains(router.Addr):
		s.gateway = router
	case len(o.tags) > 0 || d.subnetOf(router.Addr) == nil:
		d.dropf(o.at, "the router %s is outside %s", router.Addr, s.cidr)
	}
}
