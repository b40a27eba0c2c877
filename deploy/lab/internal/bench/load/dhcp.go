package load

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
)

// An exchange is one client's way from DISCOVER to ACK.
type exchange struct {
	packet   []byte // the last that it sent
	sent     time.Time
	tries    int
	refusals int
	offered  netip.Addr
}

// A relay speaks for many clients from one socket. A client's transaction ID is
// its index plus firstID.
type relay struct {
	conn            *net.UDPConn
	address, server netip.AddrPort
	macs            []net.HardwareAddr
	firstID         uint32
	open            map[int]*exchange
	leased          []netip.Addr
}

// Lease plays a relay agent at address, takes each MAC from DISCOVER to ACK with
// inFlight under way at a time, and returns the addresses that they got.
func (c Clients) Lease(ctx context.Context, address, server netip.AddrPort, macs []net.HardwareAddr, inFlight int) ([]netip.Addr, error) {
	conn, err := c.listen(ctx, address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	r := relay{
		conn: conn, address: address, server: server, macs: macs,
		firstID: rand.Uint32(), open: map[int]*exchange{}, leased: make([]netip.Addr, len(macs)),
	}
	if err := r.run(inFlight); err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	return r.leased, nil
}

func (r *relay) run(inFlight int) error {
	if err := r.repeat(); err != nil {
		return err
	}
	packet := make([]byte, 1500)
	for next := 0; next < len(r.macs) || len(r.open) > 0; {
		for ; next < len(r.macs) && len(r.open) < inFlight; next++ {
			r.open[next] = new(exchange)
			if err := r.send(next, dhcpv4.MessageTypeDiscover); err != nil {
				return err
			}
		}
		n, err := r.conn.Read(packet)
		if err == nil {
			err = r.receive(packet[:n])
		} else if errors.Is(err, os.ErrDeadlineExceeded) {
			err = r.repeat()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *relay) send(client int, kind dhcpv4.MessageType, options ...dhcpv4.Option) error {
	request := dhcpv4.DHCPv4{
		OpCode: dhcpv4.OpcodeBootRequest, HWType: 1, HopCount: 1,
		ClientHWAddr: r.macs[client], GatewayIPAddr: r.address.Addr().AsSlice(),
		Options: dhcpv4.OptionsFromList(append(options, dhcpv4.OptMessageType(kind),
			dhcpv4.OptParameterRequestList(dhcpv4.OptionSubnetMask, dhcpv4.OptionRouter))...),
	}
	binary.BigEndian.PutUint32(request.TransactionID[:], r.firstID+uint32(client))
	x := r.open[client]
	x.packet, x.sent, x.tries = request.ToBytes(), time.Now(), 1
	_, err := r.conn.WriteToUDPAddrPort(x.packet, r.server)
	return err
}

func (r *relay) receive(packet []byte) error {
	reply, err := dhcpv4.FromBytes(packet)
	if err != nil {
		return fmt.Errorf("a reply: %w", err)
	}
	client := int(binary.BigEndian.Uint32(reply.TransactionID[:]) - r.firstID)
	x := r.open[client]
	if x == nil {
		return nil // the second answer to a repeated request
	}
	address, _ := netip.AddrFromSlice(reply.YourIPAddr.To4())
	switch kind := reply.MessageType(); {
	case !bytes.Equal(reply.ClientHWAddr, r.macs[client]):
		return fmt.Errorf("%s got the reply for %s", r.macs[client], reply.ClientHWAddr)
	case kind == dhcpv4.MessageTypeOffer && x.offered.IsValid():
		return nil
	case kind == dhcpv4.MessageTypeOffer:
		x.offered = address
		return r.send(client, dhcpv4.MessageTypeRequest,
			dhcpv4.OptRequestedIPAddress(reply.YourIPAddr), dhcpv4.OptServerIdentifier(reply.ServerIdentifier()))
	case kind == dhcpv4.MessageTypeNak && x.offered.IsValid():
		// An offer is no promise, and dnsmasq can make the same one twice. The client starts over.
		if x.refusals++; x.refusals == maxTries {
			return fmt.Errorf("%s was refused %d times", r.macs[client], maxTries)
		}
		x.offered = netip.Addr{}
		return r.send(client, dhcpv4.MessageTypeDiscover)
	case kind != dhcpv4.MessageTypeAck || address != x.offered:
		return fmt.Errorf("%s got %s for %s, after an offer of %s", r.macs[client], kind, address, x.offered)
	case reply.IPAddressLeaseTime(0) == 0 || reply.SubnetMask() == nil:
		return fmt.Errorf("%s got an ACK without a lease time or a mask", r.macs[client])
	}
	r.leased[client] = address
	delete(r.open, client)
	return nil
}

// repeat sends again what has gone unanswered, and sets when to look next.
func (r *relay) repeat() error {
	for client, x := range r.open {
		if time.Since(x.sent) < replyTimeout {
			continue
		}
		if x.tries == maxTries {
			return fmt.Errorf("%s got no answer to %d tries", r.macs[client], maxTries)
		}
		x.sent, x.tries = time.Now(), x.tries+1
		if _, err := r.conn.WriteToUDPAddrPort(x.packet, r.server); err != nil {
			return err
		}
	}
	return r.conn.SetReadDeadline(time.Now().Add(replyTimeout / 10))
}
