package dns

import (
	"errors"
	"io"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/miekg/dns"
)

func TestWhoIsAsked(t *testing.T) {
	f := start(t)
	var refusals atomic.Int32
	f.upstream(hostResolver, says("host"))
	f.upstream("127.0.7.2", func(reply *dns.Msg) {
		refusals.Add(1)
		reply.Rcode = dns.RcodeRefused
	})
	f.upstream("127.0.7.3", says("site"))
	f.upstream("127.0.7.4", func(reply *dns.Msg) { reply.Question[0].Name = "example.net." })
	f.upstream("127.0.7.5", func(reply *dns.Msg) { reply.Rcode, reply.Authoritative = dns.RcodeNameError, true })

	f.expect(machine, "example.com.", dns.TypeTXT, "SERVFAIL")
	f.setResolvConf(appliance)
	f.expect(machine, "example.com.", dns.TypeTXT, "SERVFAIL")
	f.setResolvConf("127.0.7.5", hostResolver)
	f.expect(machine, "example.com.", dns.TypeTXT, "NXDOMAIN")
	f.setResolvConf(appliance, "127.0.7.4", hostResolver)
	f.expect(machine, "example.com.", dns.TypeTXT, "NOERROR host")
	f.expect(siteMachine, "example.com.", dns.TypeTXT, "NOERROR site")
	if refusals.Load() != 1 {
		t.Errorf("the upstream that refuses was asked %d times, want once", refusals.Load())
	}
	if f.dropped.Load() != 0 {
		t.Error("queries were dropped, as they are when the server forwards to itself")
	}
}

func TestRepliesFitTheClient(t *testing.T) {
	f := start(t)
	f.upstream(hostResolver, says(slices.Repeat([]string{strings.Repeat("x", 200)}, 10)...))
	f.setResolvConf(hostResolver)
	for _, c := range []struct {
		network string
		edns    uint16
		answers int
	}{{"udp", 0, 2}, {"udp", 100, 2}, {"udp", 700, 3}, {"udp", 4096, 5}, {"tcp", 0, 10}, {"tcp", 512, 10}} {
		request := question("example.com.", dns.TypeTXT)
		if c.edns > 0 {
			request.SetEdns0(c.edns, true)
		}
		reply := f.exchange(f.dial(c.network, machine), request)
		if len(reply.Answer) != c.answers || reply.Truncated != (c.answers < 10) || len(reply.Extra) != len(request.Extra) {
			t.Errorf("%+v: got %d answers, truncated %v, and %v", c, len(reply.Answer), reply.Truncated, reply.Extra)
		}
		if edns := reply.IsEdns0(); edns != nil && (!edns.Do() || edns.UDPSize() != maxUDPBytes) {
			t.Errorf("%+v: got %v", c, edns)
		}
	}
}

func TestQueriesThatAreTurnedDown(t *testing.T) {
	f := start(t)
	conn := f.dial("tcp", machine)
	for i, c := range []struct {
		edit func(*dns.Msg)
		want int
	}{
		{func(m *dns.Msg) { m.Opcode = dns.OpcodeUpdate }, dns.RcodeNotImplemented},
		{func(m *dns.Msg) { m.Question[0].Qtype = dns.TypeAXFR }, dns.RcodeRefused},
		{func(m *dns.Msg) { m.Question[0].Qclass = dns.ClassCHAOS }, dns.RcodeRefused},
		{func(m *dns.Msg) { m.SetEdns0(512, false).IsEdns0().SetVersion(1) }, dns.RcodeBadVers},
		{func(m *dns.Msg) { m.SetEdns0(512, false).SetEdns0(512, false) }, dns.RcodeFormatError},
	} {
		request := question("demo.internal.", dns.TypeSOA)
		c.edit(request)
		if reply := f.exchange(conn, request); reply.Rcode != c.want || len(reply.Answer) > 0 || int(f.dropped.Load()) != i+1 {
			t.Errorf("want code %d and drop %d, got drop %d and:\n%v", c.want, i+1, f.dropped.Load(), reply)
		}
	}
}

func TestOutsidersAndNoiseGetNoReply(t *testing.T) {
	f := start(t)
	request := question("cp1.demo.internal.", dns.TypeA)
	must(t, f.dial("udp", outsider).WriteMsg(request))
	conn := f.dial("udp", machine)
	_, err := conn.Write([]byte("noise"))
	must(t, errors.Join(err, conn.WriteMsg(new(dns.Msg)), conn.WriteMsg(new(dns.Msg).SetReply(question("a.", dns.TypeA)))))
	f.exchange(conn, request)

	cutShort := f.dial("tcp", machine)
	_, err = cutShort.Write([]byte("noise"))
	must(t, err)
	for _, conn := range []*dns.Conn{cutShort, f.dial("tcp", outsider)} {
		if _, err := conn.ReadMsg(); !errors.Is(err, io.EOF) {
			t.Errorf("got %v, want the connection closed", err)
		}
	}
	if f.dropped.Load() != 6 {
		t.Errorf("counted %d drops, want 6", f.dropped.Load())
	}
}

func TestForwardsAreCapped(t *testing.T) {
	f := start(t)
	asked := make(chan struct{}, maxForwards)
	f.upstream(hostResolver, func(reply *dns.Msg) {
		reply.Question = nil
		asked <- struct{}{}
	})
	f.setResolvConf(hostResolver)
	must(t, f.dial("tcp", machine).WriteMsg(question("example.com.", dns.TypeA)))
	<-asked

	// Real forwards would time out under a slow test, so these only hold places.
	for i := range maxPerClient {
		f.admit(netip.MustParseAddr(machine), strings.Repeat("a", i+1)+".")
	}
	f.expect(machine, "example.com.", dns.TypeA, "SERVFAIL")
	f.expect(machine, "cp1.demo.internal.", dns.TypeA, "NOERROR aa 127.0.8.11")
	f.stop()
	if len(asked) != 0 || f.dropped.Load() != 2 {
		t.Errorf("%d more were forwarded, and %d dropped", len(asked), f.dropped.Load())
	}
	if _, admitted := f.admit(netip.MustParseAddr(machine), "example.com."); !admitted {
		t.Error("a forward that has ended holds its place")
	}
}

func FuzzAnswer(f *testing.F) {
	for _, seed := range []*dns.Msg{
		question("cp1.demo.internal.", dns.TypeA),
		question("11.8.0.127.in-addr.arpa.", dns.TypeANY).SetEdns0(4096, true),
		question("example.com.", dns.TypeAXFR),
	} {
		packet, err := seed.Pack()
		must(f, err)
		f.Add(packet)
	}
	server := start(f) // It has no upstream.
	f.Fuzz(func(t *testing.T, packet []byte) {
		q, ok := server.accept(packet, "udp", netip.MustParseAddr(machine))
		if !ok {
			return
		}
		replies := make(chan []byte, 1)
		server.answer(t.Context(), new(sync.WaitGroup), q, func(reply []byte) { replies <- reply })
		packet = <-replies
		var reply dns.Msg
		must(t, reply.Unpack(packet))
		if !reply.Response || reply.Id != q.Id || !slices.Equal(reply.Question, q.Question) || len(packet) > maxUDPBytes {
			t.Errorf("asked:\n%v\ngot %d bytes:\n%v", q.Msg, len(packet), &reply)
		}
	})
}
