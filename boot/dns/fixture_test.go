package dns

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/pilotlight/pilotlight/inventory/rackfile"
	"github.com/pilotlight/pilotlight/inventory/store"
)

// The rack is on loopback, where a client can have any address without root.
const rackFile = `
apiVersion: pilotlight/v1
kind: Rack
name: demo
os: {version: 4593.2.5}
kubernetes: {version: 1.34.3, endpoint: 127.0.8.10}
network:
  subnets:
    - {cidr: 127.0.8.0/24, pool: 127.0.8.100-127.0.8.199}
    - {cidr: 127.0.9.0/24, dns: [127.0.8.1, 127.0.7.2, 127.0.7.3]}
machines:
  - {name: cp1, macs: ["52:54:00:00:00:01"], roles: [control-plane], address: 127.0.8.11, disk: {serial: S1}}
  - {name: w1, macs: ["52:54:00:00:00:02"]}
`

const (
	appliance    = "127.0.8.1"
	machine      = "127.0.8.2"
	siteMachine  = "127.0.9.2" // Its subnet has name servers.
	outsider     = "127.0.10.2"
	hostResolver = "127.0.7.1"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type fixture struct {
	*Server
	t       testing.TB
	dropped atomic.Int32
	stop    func()
}

// start serves the rack. Its upstreams are the test's mocks, on the same port as itself.
func start(t testing.TB) *fixture {
	dir := t.TempDir()
	db, err := store.Open(filepath.Join(dir, "db"), slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(func() { db.Close() })

	udp, tcp := listen(t, appliance, 0)
	f := &fixture{t: t}
	f.Server = &Server{
		Store:        db,
		Address:      netip.MustParseAddr(appliance),
		ResolvConf:   filepath.Join(dir, "resolv.conf"),
		Dropped:      func() { f.dropped.Add(1) },
		upstreamPort: tcp.Addr().(*net.TCPAddr).AddrPort().Port(),
	}
	f.apply()

	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- f.Serve(ctx, udp, tcp) }()
	f.stop = sync.OnceFunc(func() {
		cancel()
		must(t, <-done)
	})
	t.Cleanup(f.stop)
	return f
}

func listen(t testing.TB, host string, port uint16) (*net.UDPConn, net.Listener) {
	tcp, err := net.Listen("tcp4", fmt.Sprint(host, ":", port))
	must(t, err)
	udp, err := net.ListenUDP("udp4", net.UDPAddrFromAddrPort(tcp.Addr().(*net.TCPAddr).AddrPort()))
	must(t, err)
	return udp, tcp
}

// apply stores the rack, with each old text replaced by the new one after it.
func (f *fixture) apply(oldNew ...string) {
	path := filepath.Join(f.t.TempDir(), "rack.yaml")
	must(f.t, os.WriteFile(path, []byte(strings.NewReplacer(oldNew...).Replace(rackFile)), 0o600))
	file, err := rackfile.Read(path)
	must(f.t, err)
	_, err = f.store().Apply(file)
	must(f.t, err)
}

func (f *fixture) setResolvConf(servers ...string) {
	must(f.t, os.WriteFile(f.ResolvConf, []byte("nameserver "+strings.Join(servers, "\nnameserver ")), 0o600))
}

// upstream runs a mock, which is silent where edit leaves the reply without a question.
func (f *fixture) upstream(host string, edit func(reply *dns.Msg)) {
	handler := dns.HandlerFunc(func(w dns.ResponseWriter, request *dns.Msg) {
		reply := new(dns.Msg).SetReply(request)
		edit(reply)
		if edns := request.IsEdns0(); edns != nil {
			reply.SetEdns0(4096, edns.Do())
		}
		if w.LocalAddr().Network() == "udp" {
			reply.Truncate(maxUDPBytes * len(reply.Extra))
		}
		if len(reply.Question) > 0 {
			_ = w.WriteMsg(reply)
		}
	})
	udp, tcp := listen(f.t, host, f.upstreamPort)
	for _, server := range []*dns.Server{{PacketConn: udp}, {Listener: tcp}} {
		started := make(chan struct{})
		server.Handler, server.NotifyStartedFunc = handler, func() { close(started) }
		go func() { _ = server.ActivateAndServe() }()
		<-started
		f.t.Cleanup(func() { _ = server.Shutdown() })
	}
}

// says makes a mock answer with a text record for each of texts.
func says(texts ...string) func(*dns.Msg) {
	return func(reply *dns.Msg) {
		for _, text := range texts {
			reply.Answer = append(reply.Answer, &dns.TXT{Hdr: header(reply.Question[0].Name, dns.TypeTXT), Txt: []string{text}})
		}
	}
}

// dial connects from an address. The deadline only turns a hang into a failure.
func (f *fixture) dial(network, from string) *dns.Conn {
	dialer := net.Dialer{LocalAddr: &net.UDPAddr{IP: net.ParseIP(from)}}
	if network == "tcp" {
		dialer.LocalAddr = &net.TCPAddr{IP: net.ParseIP(from)}
	}
	conn, err := dialer.Dial(network, fmt.Sprint(appliance, ":", f.upstreamPort))
	must(f.t, err)
	f.t.Cleanup(func() { conn.Close() })
	must(f.t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return &dns.Conn{Conn: conn, UDPSize: dns.MaxMsgSize}
}

func (f *fixture) exchange(conn *dns.Conn, request *dns.Msg) *dns.Msg {
	f.t.Helper()
	must(f.t, conn.WriteMsg(request))
	reply, err := conn.ReadMsg()
	must(f.t, err)
	if reply.Id != request.Id || reply.Question[0] != request.Question[0] {
		f.t.Fatalf("asked:\n%v\ngot the reply to something else:\n%v", request, reply)
	}
	return reply
}

// expect asks over both transports, and compares the replies' summaries.
func (f *fixture) expect(from, name string, kind uint16, want string) {
	f.t.Helper()
	for _, network := range []string{"udp", "tcp"} {
		if got := summary(f.exchange(f.dial(network, from), question(name, kind))); got != want {
			f.t.Errorf("%s %s over %s: got %q, want %q", name, dns.Type(kind), network, got, want)
		}
	}
}

func question(name string, kind uint16) *dns.Msg { return new(dns.Msg).SetQuestion(name, kind) }

// summary gives the code, "aa" if it is set, the answers' data, and the SOA's owner.
func summary(reply *dns.Msg) string {
	words := []string{dns.RcodeToString[reply.Rcode]}
	if reply.Authoritative {
		words = append(words, "aa")
	}
	for _, record := range reply.Answer {
		words = append(words, dns.Field(record, 1))
	}
	for _, record := range reply.Ns {
		words = append(words, dns.Type(record.Header().Rrtype).String(), record.Header().Name)
	}
	return strings.Join(words, " ")
}

func (f *fixture) store() *store.Store { return f.Store.(*store.Store) }
