package ouroboros

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/pilotlight/pilotlight/platform/internal/probe"
)

const (
	dialTimeout  = 5 * time.Second
	probeTimeout = 2 * time.Second
	// maxConnections are served at once. Any more are closed at once.
	maxConnections = 8192
)

// Route leads from a listener to a port of the ingress, given as host:port.
type Route struct {
	Listener *net.TCPListener
	Target   string
}

// Proxy passes connections on to the ingress. It is ready while the first route's target answers.
type Proxy struct {
	Routes []Route
	// Header is false while the ingress demands none, which leaves a plain relay.
	Header bool
	// Drain is how long connections may go on once the proxy is told to stop.
	Drain time.Duration
	Log   *slog.Logger

	open        chan struct{}
	connections *prometheus.CounterVec
	warnings    rate.Sometimes
}

// Run serves until ctx ends, and the last connection has or Drain has passed.
func (p *Proxy) Run(ctx context.Context, probes net.Listener) error {
	p.open, p.warnings.Interval = make(chan struct{}, maxConnections), 10*time.Second
	p.connections = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "ouroboros_connections_total", Help: "Connections, by what became of them.",
	}, []string{"result"})
	open := prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "ouroboros_open_connections", Help: "Connections being relayed."},
		func() float64 { return float64(len(p.open)) })

	cutOff, cut := context.WithCancel(context.WithoutCancel(ctx))
	defer cut()
	var relays sync.WaitGroup
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return probe.Serve(ctx, probes, probe.Handler(p.ready, p.connections, open)) })
	for _, route := range p.Routes {
		context.AfterFunc(ctx, func() { route.Listener.Close() })
		group.Go(func() error {
			p.accept(route.Listener, func(client *net.TCPConn) { relays.Go(func() { p.relay(cutOff, client, route.Target) }) })
			return nil
		})
	}
	err := group.Wait()
	defer time.AfterFunc(p.Drain, cut).Stop()
	relays.Wait()
	return err
}

func (p *Proxy) ready(ctx context.Context) error {
	conn, err := (&net.Dialer{Timeout: probeTimeout}).DialContext(ctx, "tcp", p.Routes[0].Target)
	if err != nil {
		p.warnings.Do(func() { p.Log.Warn("the ingress does not answer", "error", err) })
		return fmt.Errorf("the ingress does not answer: %w", err)
	}
	return conn.Close()
}

func (p *Proxy) accept(listener *net.TCPListener, serve func(*net.TCPConn)) {
	for {
		client, err := listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // Such as too many open files, which passes.
			p.warnings.Do(func() { p.Log.Warn("cannot accept a connection", "error", err) })
			time.Sleep(pause)
			continue
		}
		select {
		case p.open <- struct{}{}:
			serve(client)
		default:
			p.connections.WithLabelValues("over_limit").Inc()
			client.Close()
		}
	}
}

func (p *Proxy) relay(ctx context.Context, client *net.TCPConn, target string) {
	defer func() { <-p.open }()
	defer client.Close()
	ingress, err := p.dial(ctx, client, target)
	if err != nil {
		p.connections.WithLabelValues("failed").Inc()
		p.warnings.Do(func() { p.Log.Warn("cannot reach the ingress", "error", err) })
		return
	}
	p.connections.WithLabelValues("relayed").Inc()
	abort := func() {
		client.Close()
		ingress.Close()
	}
	defer abort()
	defer context.AfterFunc(ctx, abort)()

	// Between two TCP connections, io.Copy splices in the kernel.
	pass := func(to, from *net.TCPConn) {
		if _, err := io.Copy(to, from); err != nil || to.CloseWrite() != nil {
			abort()
		}
	}
	var answer sync.WaitGroup
	answer.Go(func() { pass(client, ingress) })
	pass(ingress, client)
	answer.Wait()
}

func (p *Proxy) dial(ctx context.Context, client *net.TCPConn, target string) (*net.TCPConn, error) {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", target)
	if err != nil {
		return nil, err
	}
	if p.Header {
		line := header(client.RemoteAddr().(*net.TCPAddr).AddrPort(), client.LocalAddr().(*net.TCPAddr).AddrPort())
		if _, err := io.WriteString(conn, line); err != nil {
			return nil, errors.Join(err, conn.Close())
		}
	}
	return conn.(*net.TCPConn), nil
}

// header is version 1 of the PROXY protocol, which every ingress reads.
func header(from, to netip.AddrPort) string {
	source, destination := from.Addr().Unmap().WithZone(""), to.Addr().Unmap().WithZone("")
	family := "TCP6"
	if source.Is4() != destination.Is4() {
		return "PROXY UNKNOWN\r\n"
	} else if source.Is4() {
		family = "TCP4"
	}
	return fmt.Sprintf("PROXY %s %s %s %d %d\r\n", family, source, destination, from.Port(), to.Port())
}
