// Package lldp learns which switch port each NIC is cabled to. It only listens.
package lldp

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"net"
	"sync"
	"time"

	"github.com/mdlayher/packet"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/pilotlight/pilotlight/inventory"
)

const (
	headerBytes   = 14
	maxFrameBytes = 9216
	maxNeighbours = 4
)

// nearestBridge is the group address that no conforming switch forwards.
var nearestBridge = [8]byte{0x01, 0x80, 0xc2, 0x00, 0x00, 0x0e}

// Listener keeps what the neighbours of each NIC have announced. Its zero value is ready.
type Listener struct {
	mu sync.Mutex
	// expiries has an entry for each NIC that is listened on.
	expiries map[string]map[inventory.SwitchPort]time.Time
}

// Port returns at once with what has been heard on a NIC, and from its first call listens there until ctx ends.
// The port is empty if there are several neighbours, as behind a switch that floods LLDP.
func (l *Listener) Port(ctx context.Context, nic string) (inventory.SwitchPort, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	heard, listening := l.expiries[nic]
	if !listening {
		return "", l.listen(ctx, nic)
	}
	expire(heard)
	for port := range heard {
		if len(heard) == 1 {
			return port, nil
		}
	}
	return "", nil
}

func expire(heard map[inventory.SwitchPort]time.Time) {
	maps.DeleteFunc(heard, func(_ inventory.SwitchPort, expiry time.Time) bool { return !time.Now().Before(expiry) })
}

func (l *Listener) listen(ctx context.Context, nic string) error {
	link, err := net.InterfaceByName(nic)
	if err != nil {
		return err
	}
	if link.Flags&net.FlagUp == 0 {
		if err := netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: link.Index}}); err != nil {
			return err
		}
	}
	conn, err := packet.Listen(link, packet.Raw, unix.ETH_P_LLDP, nil)
	if err != nil {
		return err
	}
	if err := joinGroup(conn, link); err != nil {
		conn.Close()
		return err
	}
	if l.expiries == nil {
		l.expiries = map[string]map[inventory.SwitchPort]time.Time{}
	}
	l.expiries[nic] = map[inventory.SwitchPort]time.Time{}
	go func() {
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		frame := make([]byte, maxFrameBytes)
		for err := error(nil); err == nil; {
			var n int
			n, _, err = conn.ReadFrom(frame)
			l.note(link, frame[:n], err)
		}
	}()
	return nil
}

// joinGroup has the NIC pass LLDP's frames on, which it would otherwise filter out.
func joinGroup(conn *packet.Conn, link *net.Interface) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	group := unix.PacketMreq{Ifindex: int32(link.Index), Type: unix.PACKET_MR_MULTICAST, Alen: 6, Address: nearestBridge}
	controlErr := raw.Control(func(fd uintptr) {
		err = unix.SetsockoptPacketMreq(int(fd), unix.SOL_PACKET, unix.PACKET_ADD_MEMBERSHIP, &group)
	})
	return cmp.Or(controlErr, err)
}

func (l *Listener) note(link *net.Interface, frame []byte, readErr error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if readErr != nil {
		delete(l.expiries, link.Name) // The next call of Port listens again.
		return
	}
	// The firmware of some NICs announces the NIC itself.
	if len(frame) < headerBytes || !bytes.Equal(frame[:6], nearestBridge[:6]) || bytes.Equal(frame[6:12], link.HardwareAddr) {
		return
	}
	heard := l.expiries[link.Name]
	expire(heard)
	port, ttl := parse(frame[headerBytes:])
	if _, known := heard[port]; known || port != "" && len(heard) < maxNeighbours {
		heard[port] = time.Now().Add(ttl)
	}
}
