package dhcp

import (
	"net"
	"net/netip"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/dhcpv4/nclient4"
	"github.com/mdlayher/packet"
	"golang.org/x/net/bpf"
	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"

	"github.com/pilotlight/pilotlight/inventory"
)

var broadcast = netip.AddrPortFrom(netip.AddrFrom4([4]byte{255, 255, 255, 255}), dhcpv4.ClientPort)

// destination follows RFC 2131 4.1. direct means that the client does not have
// the address yet, and so would not answer ARP for it.
func destination(reply *dhcpv4.DHCPv4) (to netip.AddrPort, direct bool) {
	if relay := inventory.AddrOf(reply.GatewayIPAddr); relay.IsValid() {
		return netip.AddrPortFrom(relay, dhcpv4.ServerPort), false
	}
	if client := inventory.AddrOf(reply.ClientIPAddr); client.IsValid() {
		return netip.AddrPortFrom(client, dhcpv4.ClientPort), false
	}
	if offered := inventory.AddrOf(reply.YourIPAddr); offered.IsValid() && !reply.IsBroadcast() {
		return netip.AddrPortFrom(offered, dhcpv4.ClientPort), true
	}
	return broadcast, false
}

// sender sends replies from port 67 of the address that they name as their server.
type sender struct {
	conn *net.UDPConn
	// frames is nil if we may not send Ethernet frames.
	frames *packet.Conn
}

// sendFramesOn lets direct replies go straight to a client's MAC. Until it has
// succeeded they are broadcast, which the RFC allows and most clients accept.
func (s *sender) sendFramesOn(name string) error {
	iface, err := net.InterfaceByName(name)
	if err != nil {
		return err
	}
	// The socket is never read, so it is to keep nothing.
	nothing, err := bpf.Assemble([]bpf.Instruction{bpf.RetConstant{Val: 0}})
	if err != nil {
		return err
	}
	s.frames, err = packet.Listen(iface, packet.Datagram, unix.ETH_P_IP, &packet.Config{Filter: nothing})
	return err
}

func (s *sender) close() {
	if s.frames != nil {
		s.frames.Close()
	}
}

func (s *sender) send(reply *dhcpv4.DHCPv4) (err error) {
	to, direct := destination(reply)
	server := reply.ServerIdentifier()
	if direct && s.frames != nil {
		from := &net.UDPAddr{IP: server, Port: dhcpv4.ServerPort}
		raw := nclient4.NewBroadcastUDPConn(toMAC{s.frames, reply.ClientHWAddr}, from)
		_, err = raw.WriteTo(reply.ToBytes(), net.UDPAddrFromAddrPort(to))
		return err
	}
	if direct {
		to = broadcast
	}
	source := ipv4.ControlMessage{Src: server} // Or the kernel would choose among the interface's addresses.
	_, _, err = s.conn.WriteMsgUDPAddrPort(reply.ToBytes(), source.Marshal(), to)
	return err
}

// toMAC redirects the library's raw UDP writer, which would broadcast.
type toMAC struct {
	*packet.Conn
	mac net.HardwareAddr
}

func (c toMAC) WriteTo(frame []byte, _ net.Addr) (int, error) {
	return c.Conn.WriteTo(frame, &packet.Addr{HardwareAddr: c.mac})
}
