// Package dns answers for the rack's names, and forwards all other questions.
package dns

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/sync/errgroup"

	"github.com/pilotlight/pilotlight/inventory"
)

const (
	// idleTimeout is how long a TCP client has to send a query, or take a reply.
	idleTimeout = 10 * time.Second
	acceptRetry = 100 * time.Millisecond
)

// Server answers DNS for the rack's subnets. It has its own socket loops, since
// the library's start a goroutine for every packet.
type Server struct {
	Store Inventory
	// Address is the appliance's, on the machines' interface.
	Address netip.Addr
	// ResolvConf names the servers to forward to for a subnet that has none.
	ResolvConf string
	// Dropped is told of each packet that is malformed or refused.
	Dropped func()

	// upstreamPort replaces 53 in tests.
	upstreamPort uint16
	// forwards shares out the places for queries that are waiting for an upstream.
	forwards *inventory.Quota[netip.Addr]
	domains  *inventory.Quota[clientDomain]
	once     sync.Once
	// listening has the addresses that are being served, as keys.
	listening sync.Map
	// responsive is the upstream that last answered.
	responsive atomic.Pointer[netip.Addr]
}

// Serve answers until ctx ends. The listener must cap its connections.
// It may be called once for each of the appliance's addresses.
func (s *Server) Serve(ctx context.Context, udp *net.UDPConn, tcp net.Listener) error {
	own := udp.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap()
	s.listening.Store(own, true)
	defer s.listening.Delete(own)

	var workers sync.WaitGroup
	defer workers.Wait()
	group, ctx := errgroup.WithContext(ctx)
	context.AfterFunc(ctx, func() {
		udp.Close()
		tcp.Close()
	})
	group.Go(func() error { return s.serveUDP(ctx, &workers, udp) })
	group.Go(func() error { return s.serveTCP(ctx, &workers, tcp) })
	return group.Wait()
}

func (s *Server) serveUDP(ctx context.Context, workers *sync.WaitGroup, conn *net.UDPConn) error {
	packet := make([]byte, maxQueryBytes)
	for {
		n, client, err := conn.ReadFromUDPAddrPort(packet)
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		if q, ok := s.accept(packet[:n], "udp", client.Addr()); ok {
			s.answer(ctx, workers, q, func(reply []byte) {
				_, _ = conn.WriteToUDPAddrPort(reply, client) // The client asks again.
			})
		}
	}
}

func (s *Server) serveTCP(ctx context.Context, workers *sync.WaitGroup, listener net.Listener) error {
	for {
		switch conn, err := listener.Accept(); {
		case err == nil:
			workers.Go(func() { s.serveConn(ctx, workers, conn) })
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default:
			time.Sleep(acceptRetry) // Out of descriptors, which passes.
		}
	}
}

// serveConn answers one connection's queries, in order.
func (s *Server) serveConn(ctx context.Context, workers *sync.WaitGroup, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	client, _ := netip.ParseAddrPort(conn.RemoteAddr().String())
	if _, inside := s.Store.Rack().SubnetOf(client.Addr().Unmap()); !inside {
		s.Dropped() // At once, or unknown clients could hold every connection.
		return
	}
	framed, packet, replies := dns.Conn{Conn: conn}, make([]byte, maxQueryBytes), make(chan []byte, 1)
	for {
		_ = conn.SetReadDeadline(time.Now().Add(idleTimeout))
		n, err := framed.Read(packet)
		if err != nil {
			if errors.Is(err, io.ErrShortBuffer) || errors.Is(err, io.ErrUnexpectedEOF) {
				s.Dropped()
			}
			return
		}
		q, ok := s.accept(packet[:n], "tcp", client.Addr())
		if !ok {
			return
		}
		s.answer(ctx, workers, q, func(reply []byte) { replies <- reply })
		reply := <-replies
		_ = conn.SetWriteDeadline(time.Now().Add(idleTimeout))
		if _, err := framed.Write(reply); err != nil {
			return
		}
	}
}

// accept reads a query. What is not one, or is not from the rack, gets no reply
// at all, so that the appliance cannot be made to reflect traffic.
func (s *Server) accept(packet []byte, network string, client netip.Addr) (q query, ok bool) {
	subnet, inside := s.Store.Rack().SubnetOf(client.Unmap())
	q = query{Msg: new(dns.Msg), network: network, client: client.Unmap(), subnet: subnet}
	if !inside || q.Unpack(packet) != nil || q.Response || len(q.Question) != 1 {
		s.Dropped()
		return query{}, false
	}
	return q, true
}

// answer calls send exactly once: later if an upstream must be asked, else now.
func (s *Server) answer(ctx context.Context, workers *sync.WaitGroup, q query, send func(reply []byte)) {
	if rcode := q.refusalCode(); rcode != dns.RcodeSuccess {
		s.Dropped()
		send(q.pack(withRcode(rcode)))
		return
	}
	if reply := (zone{s.Store, s.Store.Rack(), s.Address}).answer(q.Question[0]); reply != nil {
		send(q.pack(reply))
		return
	}
	leave, admitted := s.admit(q.client, q.Question[0].Name)
	if !admitted {
		s.Dropped()
		send(q.pack(withRcode(dns.RcodeServerFailure)))
		return
	}
	workers.Go(func() {
		defer leave()
		send(q.pack(s.forward(ctx, q)))
	})
}
