// Package torture holds clients that go on working while the daemon is mistreated.
// Each keeps a ledger of what it was promised, and reports the first promise broken.
package torture

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
)

const (
	// answerWait is short, so that a client is asking at nearly any moment.
	answerWait = 100 * time.Millisecond
	pause      = 10 * time.Millisecond
)

// Leases is a crowd of DHCP clients behind a relay. None ever gives its address up.
type Leases struct {
	Conn   *net.UDPConn
	Server netip.AddrPort
	// Relays has the relay's address in each subnet.
	Relays []netip.Addr

	mu      sync.Mutex
	clients []client
	holders map[netip.Addr]string
	acks    int
}

type client struct {
	mac     net.HardwareAddr
	relay   netip.Addr
	address netip.Addr // once acknowledged
}

// Run has new and returning clients ask, until ctx ends.
func (l *Leases) Run(ctx context.Context, random *rand.Rand) error {
	for ; ctx.Err() == nil; time.Sleep(pause) {
		c := client{mac: binary.BigEndian.AppendUint32([]byte{2, 0xff}, random.Uint32()), relay: l.Relays[random.IntN(len(l.Relays))]}
		if len(l.clients) > 0 && random.IntN(4) > 0 {
			c = l.clients[random.IntN(len(l.clients))]
		}
		offer := l.ask(c, dhcpv4.MessageTypeDiscover)
		if offer == nil {
			continue
		}
		ack := l.ask(c, dhcpv4.MessageTypeRequest, dhcpv4.OptRequestedIPAddress(offer.YourIPAddr),
			dhcpv4.OptServerIdentifier(offer.ServerIdentifier()))
		if ack == nil || ack.MessageType() != dhcpv4.MessageTypeAck {
			continue // An offer is no promise.
		}
		address, _ := netip.AddrFromSlice(ack.YourIPAddr.To4())
		if err := l.enter(c, address); err != nil {
			return err
		}
	}
	return nil
}

// ask returns nil if no answer comes in time.
func (l *Leases) ask(c client, kind dhcpv4.MessageType, options ...dhcpv4.Option) *dhcpv4.DHCPv4 {
	request, err := dhcpv4.New(dhcpv4.WithHwAddr(c.mac), dhcpv4.WithMessageType(kind), dhcpv4.WithRelay(c.relay.AsSlice()))
	if err != nil {
		return nil
	}
	for _, option := range options {
		request.UpdateOption(option)
	}
	_ = l.Conn.SetDeadline(time.Now().Add(answerWait))
	_, err = l.Conn.WriteToUDPAddrPort(request.ToBytes(), l.Server)
	for packet, n := make([]byte, 1500), 0; err == nil; {
		n, err = l.Conn.Read(packet)
		if reply, bad := dhcpv4.FromBytes(packet[:max(n, 0)]); bad == nil && reply.TransactionID == request.TransactionID {
			return reply
		}
	}
	return nil
}

func (l *Leases) enter(c client, address netip.Addr) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.acks++
	switch holder := l.holders[address]; {
	case holder == c.mac.String():
		return nil
	case holder != "":
		return fmt.Errorf("%s was given twice: to %s, and then to %s", address, holder, c.mac)
	case c.address.IsValid():
		return fmt.Errorf("%s has lost its lease of %s, and got %s", c.mac, c.address, address)
	}
	if c.address = address; l.holders == nil {
		l.holders = map[netip.Addr]string{}
	}
	l.clients, l.holders[address] = append(l.clients, c), c.mac.String()
	return nil
}

// Acks returns how many acknowledgements have come, and for how many addresses.
func (l *Leases) Acks() (acks, addresses int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.acks, len(l.holders)
}

// A Lease is one as the daemon lists it.
type Lease struct {
	Address netip.Addr
	Holder  string
}

// Audit checks that the daemon lists every lease that it had acknowledged before list was called.
func (l *Leases) Audit(list func() ([]Lease, error)) error {
	l.mu.Lock()
	promised := slices.Clone(l.clients)
	l.mu.Unlock()
	leases, err := list()
	if err != nil {
		return err
	}
	holders := map[netip.Addr]string{}
	for _, lease := range leases {
		holders[lease.Address] = lease.Holder
	}
	for _, c := range promised {
		if holders[c.address] != c.mac.String() {
			return fmt.Errorf("%s was given to %s, and is now held by %q", c.address, c.mac, holders[c.address])
		}
	}
	return nil
}
