package sandbox

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// tagOffset is where a frame's tag goes: after its two addresses.
const tagOffset = 12

// JoinVLAN gives the sandbox addresses on a tagged network of the LAN, until ctx
// ends. Not every host's kernel has 802.1Q, so the lab does the tagging itself,
// between a tap on the LAN and a tap that holds the addresses.
func JoinVLAN(ctx context.Context, id uint16, addresses ...netip.Prefix) error {
	trunk, access := newTap(fmt.Sprint("trunk", id)), newTap(fmt.Sprint("vlan", id))
	if err := Plug(trunk); err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = trunk.Fds[0].Close() })
	if err := netlink.LinkAdd(access); err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = access.Fds[0].Close() })
	if err := netlink.LinkSetUp(access); err != nil {
		return err
	}
	for _, a := range addresses {
		network := &net.IPNet{IP: a.Addr().AsSlice(), Mask: net.CIDRMask(a.Bits(), a.Addr().BitLen())}
		if err := netlink.AddrAdd(access, &netlink.Addr{IPNet: network, Flags: unix.IFA_F_NODAD}); err != nil {
			return fmt.Errorf("add %s: %w", a, err)
		}
	}

	tag := binary.BigEndian.AppendUint32(nil, unix.ETH_P_8021Q<<16|uint32(id))
	go retag(access.Fds[0], trunk.Fds[0], nil, tag)
	go retag(trunk.Fds[0], access.Fds[0], tag, nil)
	return nil
}

func newTap(name string) *netlink.Tuntap {
	tap := &netlink.Tuntap{LinkAttrs: netlink.NewLinkAttrs(), Mode: netlink.TUNTAP_MODE_TAP, Flags: netlink.TUNTAP_NO_PI, Queues: 1,
		NonPersist: true}
	tap.Name = name
	return tap
}

// retag passes on the frames that carry oldTag, with newTag in its place.
func retag(from, to *os.File, oldTag, newTag []byte) {
	for frame := make([]byte, 1<<16); ; {
		n, err := from.Read(frame)
		if err != nil {
			return
		}
		if rest, ok := bytes.CutPrefix(frame[tagOffset:n], oldTag); ok {
			_, _ = to.Write(slices.Concat(frame[:tagOffset], newTag, rest)) // a network may lose a frame
		}
	}
}
