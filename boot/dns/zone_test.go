package dns

import (
	"testing"
	"time"

	"github.com/miekg/dns"
)

const (
	noData = "NOERROR aa SOA demo.internal."
	noName = "NXDOMAIN aa SOA demo.internal."
)

func TestTheRacksNames(t *testing.T) {
	f := start(t)
	f.upstream(hostResolver, says("forwarded"))
	f.setResolvConf(hostResolver)
	for _, c := range []struct {
		name string
		kind uint16
		want string
	}{
		{"cp1.demo.internal.", dns.TypeA, "NOERROR aa 127.0.8.11"},
		{"Cp1.DEMO.internal.", dns.TypeANY, "NOERROR aa 127.0.8.11"},
		{"api.demo.internal.", dns.TypeA, "NOERROR aa 127.0.8.10"},
		{"pilotlight.demo.internal.", dns.TypeA, "NOERROR aa 127.0.8.1"},
		{"demo.internal.", dns.TypeSOA, "NOERROR aa pilotlight.demo.internal."},
		{"demo.internal.", dns.TypeNS, "NOERROR aa pilotlight.demo.internal."},
		{"demo.internal.", dns.TypeA, noData},
		{"cp1.demo.internal.", dns.TypeAAAA, noData},
		{"cp2.demo.internal.", dns.TypeA, noName},
		{"x.cp1.demo.internal.", dns.TypeA, noName},
		{"11.8.0.127.IN-ADDR.arpa.", dns.TypePTR, "NOERROR aa cp1.demo.internal."},
		{"10.8.0.127.in-addr.arpa.", dns.TypePTR, "NOERROR aa api.demo.internal."},
		{"1.8.0.127.in-addr.arpa.", dns.TypePTR, "NOERROR aa pilotlight.demo.internal."},
		{"1.8.0.127.in-addr.arpa.", dns.TypeA, "NOERROR aa SOA 1.8.0.127.in-addr.arpa."},
		{"12.8.0.127.in-addr.arpa.", dns.TypePTR, "NOERROR forwarded"},
		{"8.0.127.in-addr.arpa.", dns.TypePTR, "NOERROR forwarded"},
		{"notdemo.internal.", dns.TypeA, "NOERROR forwarded"},
		{`cp1\.demo.internal.`, dns.TypeA, "NOERROR forwarded"},
		{".", dns.TypeNS, "NOERROR forwarded"},
	} {
		f.expect(machine, c.name, c.kind, c.want)
	}
}

func TestANameFollowsItsLease(t *testing.T) {
	f := start(t)
	f.expect(machine, "w1.demo.internal.", dns.TypeA, noData)

	w1, _ := f.Store.Machine("w1")
	addr, err := f.store().Offer(w1.MACs[0], f.Store.Rack().Network.Subnets)
	must(t, err)
	must(t, f.store().Lease(w1.MACs[0], addr, time.Now().Add(time.Hour)))
	reverse, err := dns.ReverseAddr(addr.String())
	must(t, err)
	f.expect(machine, "w1.demo.internal.", dns.TypeA, "NOERROR aa "+addr.String())
	f.expect(machine, reverse, dns.TypePTR, "NOERROR aa w1.demo.internal.")
}

func TestNamesFollowTheRack(t *testing.T) {
	f := start(t)
	f.apply(", endpoint: 127.0.8.10", "")
	f.expect(machine, "api.demo.internal.", dns.TypeA, "NOERROR aa 127.0.8.11")
	f.expect(machine, "11.8.0.127.in-addr.arpa.", dns.TypePTR, "NOERROR aa cp1.demo.internal.")

	f.apply("kubernetes:", "#", "roles: [control-plane], ", "")
	f.expect(machine, "api.demo.internal.", dns.TypeA, noName)

	f.apply("cp1", "api", "name: w1", "address: 127.0.8.12, name: pilotlight")
	f.expect(machine, "api.demo.internal.", dns.TypeA, "NOERROR aa 127.0.8.10")
	f.expect(machine, "pilotlight.demo.internal.", dns.TypeA, "NOERROR aa 127.0.8.1")
	f.expect(machine, "1.8.0.127.in-addr.arpa.", dns.TypePTR, "NOERROR aa pilotlight.demo.internal.")
	f.expect(machine, "12.8.0.127.in-addr.arpa.", dns.TypePTR, "SERVFAIL") // It has no name of ours, and there is no upstream.
}
