package ouroboros

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/pires/go-proxyproto"
	"golang.org/x/sync/errgroup"

	"github.com/pilotlight/pilotlight/platform/internal/apitest"
)

func listen(t testing.TB) *net.TCPListener {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

// ingress reads a connection to its end, and only then answers with whom the header named and how much followed.
func ingress(t testing.TB) *net.TCPListener {
	listener := listen(t)
	go func() {
		demanding := &proxyproto.Listener{Listener: listener, ConnPolicy: func(proxyproto.ConnPolicyOptions) (proxyproto.Policy, error) { return proxyproto.REQUIRE, nil }}
		for conn, err := demanding.Accept(); err == nil; conn, err = demanding.Accept() {
			go func() {
				defer conn.Close()
				n, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{conn}, make([]byte, 256<<10))
				fmt.Fprint(conn, conn.RemoteAddr(), " ", n, " ", err)
			}()
		}
	}()
	return listener
}

func start(ctx context.Context, t testing.TB, p *Proxy, target net.Addr) (address, probes string, done <-chan error) {
	listener, probing, result := listen(t), listen(t), make(chan error, 1)
	p.Routes, p.Log = []Route{{listener, target.String()}}, slog.New(slog.DiscardHandler)
	go func() { result <- p.Run(ctx, probing) }()
	return listener.Addr().String(), "http://" + probing.Addr().String(), result
}

// exchange sends so many copies of chunk, half-closes, and checks the answer.
func exchange(conn net.Conn, chunk []byte, copies int) error {
	defer conn.Close()
	for range copies {
		if _, err := conn.Write(chunk); err != nil {
			return err
		}
	}
	closeErr := conn.(*net.TCPConn).CloseWrite()
	got, err := io.ReadAll(conn)
	if want := fmt.Sprint(conn.LocalAddr(), " ", len(chunk)*copies, " <nil>"); string(got) != want {
		err = errors.Join(err, fmt.Errorf("got %q, want %q", got, want))
	}
	return errors.Join(closeErr, err)
}

func dial(t testing.TB, address string) net.Conn {
	conn, err := net.Dial("tcp", address)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func TestTheProxyAddsTheHeaderAndDrains(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	backend := ingress(t)
	address, probes, done := start(ctx, t, &Proxy{Header: true, Drain: time.Hour}, backend.Addr())
	must(t, exchange(dial(t, address), make([]byte, 1<<20), 3))
	awaitPage(t, probes+"/readyz", "200 ")

	slow := dial(t, address)
	awaitPage(t, probes+"/metrics", `ouroboros_connections_total{result="relayed"} 2`)
	stop()
	apitest.Eventually(t, func() error {
		if conn, err := net.Dial("tcp", address); err == nil {
			return errors.Join(errors.New("it still listens"), conn.Close())
		}
		return nil
	})
	must(t, exchange(slow, []byte("late"), 1))
	must(t, <-done)
}

func TestTheDrainHasAnEnd(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	backend := listen(t)
	address, probes, done := start(ctx, t, &Proxy{}, backend.Addr())
	_, err := dial(t, address).Write([]byte("no header"))
	must(t, err)
	conn, err := backend.Accept()
	must(t, errors.Join(err, backend.Close()))
	defer conn.Close()
	got := make([]byte, len("no header"))
	if _, err := io.ReadFull(conn, got); string(got) != "no header" {
		t.Errorf("got %q, %v", got, err)
	}
	awaitPage(t, probes+"/readyz", "503 the ingress does not answer")
	stop()
	must(t, <-done)
}

func TestHeader(t *testing.T) {
	for want, pair := range map[string][2]string{
		"PROXY TCP4 192.0.2.1 192.0.2.2 1 2\r\n": {"[::ffff:192.0.2.1]:1", "192.0.2.2:2"},
		"PROXY TCP6 fe80::1 2001:db8::2 1 2\r\n": {"[fe80::1%eth0]:1", "[2001:db8::2]:2"},
		"PROXY UNKNOWN\r\n":                      {"192.0.2.1:1", "[2001:db8::2]:2"},
	} {
		if got := header(netip.MustParseAddrPort(pair[0]), netip.MustParseAddrPort(pair[1])); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// BenchmarkProxy gives the median of five turns each, beside the haproxy on PATH with splicing on.
func BenchmarkProxy(b *testing.B) {
	// Like its peer, the proxy gets a process of its own.
	const targetVariable = "OUROBOROS_BENCHMARK_TARGET"
	if target, err := netip.ParseAddrPort(os.Getenv(targetVariable)); err == nil {
		address, _, done := start(b.Context(), b, &Proxy{Header: true}, net.TCPAddrFromAddrPort(target))
		fmt.Println(address)
		b.Fatal(<-done)
	}
	backend, reserved := ingress(b), listen(b)
	must(b, reserved.Close())
	config := filepath.Join(b.TempDir(), "haproxy.cfg")
	must(b, os.WriteFile(config, fmt.Appendf(nil, "listen peer\n bind %s\n maxconn 256\n option splice-auto\n timeout connect 5s\n timeout client 1m\n timeout server 1m\n server ingress %s send-proxy\n",
		reserved.Addr(), backend.Addr()), 0o600))
	haproxy := exec.CommandContext(b.Context(), apitest.Program(b, "haproxy"), "-db", "-f", config)
	must(b, haproxy.Start())
	b.Cleanup(func() { _ = haproxy.Wait() })
	child := exec.CommandContext(b.Context(), os.Args[0], "-test.run=^$", "-test.bench=BenchmarkProxy")
	child.Env = append(os.Environ(), targetVariable+"="+backend.Addr().String())
	output, err := child.StdoutPipe()
	must(b, errors.Join(err, child.Start()))
	b.Cleanup(func() { _ = child.Wait() })
	var ours string
	_, err = fmt.Fscanln(output, &ours)
	must(b, err)
	call := func(address string, chunk []byte, copies int) error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return exchange(conn, chunk, copies)
	}
	apitest.Eventually(b, func() error { return call(reserved.Addr().String(), []byte("x"), 1) })

	for name, load := range map[string]struct{ connections, chunk, copies int }{"bulk": {16, 256 << 10, 512}, "short": {2000, 1 << 10, 1}} {
		turn := func(address string) float64 {
			began, chunk := time.Now(), make([]byte, load.chunk)
			var clients errgroup.Group
			clients.SetLimit(16)
			for range load.connections {
				clients.Go(func() error { return call(address, chunk, load.copies) })
			}
			must(b, clients.Wait())
			return float64(load.connections*load.chunk*load.copies) / (1 << 20) / time.Since(began).Seconds()
		}
		b.Run(name, func(b *testing.B) {
			var own, peer []float64
			for b.Loop() {
				for range 5 {
					own, peer = append(own, turn(ours)), append(peer, turn(reserved.Addr().String()))
				}
			}
			slices.Sort(own)
			slices.Sort(peer)
			b.ReportMetric(own[len(own)/2], "MiB/s")
			b.ReportMetric(own[len(own)/2]/peer[len(peer)/2], "x-haproxy")
		})
	}
}
