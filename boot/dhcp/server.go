// Package dhcp gives machines their addresses, and tells firmware what to boot.
// Only this file and send.go touch a socket; the rest is packet in, packet out.
package dhcp

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"golang.org/x/net/ipv4"
	"golang.org/x/time/rate"

	"github.com/pilotlight/pilotlight/inventory"
)

const (
	// maxWaitingAcks bounds what a stalled disk can pile up. Clients ask again.
	maxWaitingAcks = 1024
	// receiveBuffer holds the burst from a whole hall that is powered on at once.
	receiveBuffer = 2 << 20
)

// Config is what a server needs to know.
type Config struct {
	Store     Inventory
	Interface string
	// Addresses returns the interface's, as they are now. The first is the one that machines call.
	Addresses func() []netip.Addr
	// BaseURL is where the scripts and loaders are served.
	BaseURL string
	// Dropped is told of each packet that is malformed, or that there is no room for.
	Dropped func()
	// ScriptNamed, if set, is told of each machine whose iPXE has taken our lease, and so knows of its script.
	ScriptNamed func(machine string)
	Log         *slog.Logger
}

// Server answers DHCP from the inventory, in the rack's mode.
type Server struct {
	Config
	// These keep packets from flooding the log.
	unlistedMACs, fullPools, warnings *rate.Limiter
}

// New returns a server.
func New(config Config) *Server {
	return &Server{
		Config:       config,
		unlistedMACs: rate.NewLimiter(rate.Every(10*time.Second), 50),
		fullPools:    rate.NewLimiter(rate.Every(time.Minute), 3),
		warnings:     rate.NewLimiter(rate.Every(time.Minute), 3),
	}
}

// answer returns the reply to a request on port 67, or nil. asked is the address that the request was sent to.
func (s *Server) answer(request *dhcpv4.DHCPv4, asked netip.Addr) *dhcpv4.DHCPv4 {
	switch x := s.exchange(request, asked); x.rack.Network.DHCP {
	case inventory.DHCPServer:
		return x.asServer()
	case inventory.DHCPProxy:
		return x.asProxy()
	}
	return nil
}

// Serve answers on port 67 until ctx ends.
func (s *Server) Serve(ctx context.Context, conn *net.UDPConn) error {
	_ = conn.SetReadBuffer(receiveBuffer)
	out := &sender{conn: conn}
	if err := out.sendFramesOn(s.Interface); err != nil {
		s.Log.Warn("offers will be broadcast, which a few clients ignore; unicast needs CAP_NET_RAW", "error", err)
	}
	defer out.close()
	send := func(reply *dhcpv4.DHCPv4) { s.warnOnError("cannot send a reply", out.send(reply)) }

	acks := make(chan *dhcpv4.DHCPv4, maxWaitingAcks)
	var committer sync.WaitGroup
	committer.Go(func() { s.commit(acks, send) })
	defer committer.Wait()
	defer close(acks)

	return s.receive(ctx, conn, func(request *dhcpv4.DHCPv4, _ netip.AddrPort, asked netip.Addr) {
		switch reply := s.answer(request, asked); {
		case reply == nil:
		case reply.MessageType() != dhcpv4.MessageTypeAck:
			send(reply)
		case len(acks) < cap(acks):
			acks <- reply
		default:
			s.Dropped()
		}
	})
}

// commit sends acknowledgements only once their leases are on disk. Those that
// arrive during one sync share the next, so the disk's latency limits no rate.
func (s *Server) commit(acks <-chan *dhcpv4.DHCPv4, send func(*dhcpv4.DHCPv4)) {
	for first := range acks {
		batch := []*dhcpv4.DHCPv4{first}
		for range len(acks) {
			batch = append(batch, <-acks)
		}
		err := s.Store.SyncLeases()
		s.warnOnError("cannot store leases, so only those that need no write are granted", err)
		for _, ack := range batch {
			if err == nil || !s.Store.LeasePending(inventory.AddrOf(ack.YourIPAddr)) {
				send(ack)
			}
		}
	}
}

// ServeBootServer answers on port 4011 until ctx ends. Replies go back to the
// port that asked: 4011 for UEFI, 68 for iPXE.
func (s *Server) ServeBootServer(ctx context.Context, conn *net.UDPConn) error {
	return s.receive(ctx, conn, func(request *dhcpv4.DHCPv4, peer netip.AddrPort, asked netip.Addr) {
		if reply := s.exchange(request, asked).asBootServer(); reply != nil {
			_, err := conn.WriteToUDPAddrPort(reply.ToBytes(), peer)
			s.warnOnError("cannot send a reply", err)
		}
	})
}

func (s *Server) receive(
	ctx context.Context, conn *net.UDPConn, handle func(request *dhcpv4.DHCPv4, peer netip.AddrPort, asked netip.Addr),
) error {
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	packet, control := make([]byte, 4096), ipv4.NewControlMessage(ipv4.FlagDst)
	bound := conn.LocalAddr().(*net.UDPAddr).IP
	for {
		n, controlSize, _, peer, err := conn.ReadMsgUDPAddrPort(packet, control)
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		if request, err := parse(packet[:n]); err == nil {
			header := ipv4.ControlMessage{Dst: bound} // A wildcard socket is told by IP_PKTINFO.
			_ = header.Parse(control[:controlSize])
			handle(request, peer, inventory.AddrOf(header.Dst))
		} else {
			s.Dropped()
		}
	}
}

func (s *Server) warnOnError(message string, err error) {
	if err != nil && !errors.Is(err, net.ErrClosed) && s.warnings.Allow() {
		s.Log.Error(message, "error", err)
	}
}
