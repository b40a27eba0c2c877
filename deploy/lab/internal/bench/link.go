package bench

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/bench/load"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/sandbox"
)

// hosts is how many of the listed machines' addresses the far end holds.
const hosts = 100

// A link is a veth pair from the servers to a network namespace of clients. Its
// subnet is a /16 of the range that RFC 2544 reserves for benchmarks.
type link struct {
	index   byte
	clients *os.File // the namespace
}

func (l *link) name() string { return fmt.Sprintf("bench%d", l.index) }

func (l *link) address(n int) netip.Addr {
	return netip.AddrFrom4([4]byte{198, 18 + l.index, byte(n >> 8), byte(n)})
}

func (l *link) subnet() netip.Prefix           { return netip.PrefixFrom(l.address(0), 16) }
func (l *link) server() netip.Addr             { return l.address(1) }
func (l *link) relay() netip.Addr              { return l.address(2) }
func (l *link) machine(i int) netip.Addr       { return l.address(1<<8 + i) }
func (l *link) pool() (first, last netip.Addr) { return l.address(128 << 8), l.address(192<<8 - 1) }

// routed is the address of a machine behind the relay. The kernel keeps too few neighbours for thousands on the link.
func (l *link) routed(i int) netip.Addr { return l.address(64<<8 + 1 + i) }

func (l *link) port(port uint16) netip.AddrPort { return netip.AddrPortFrom(l.server(), port) }

func newLink(index byte) (*link, error) {
	l := &link{index: index}
	err := sandbox.Visit(func() error { return unix.Unshare(unix.CLONE_NEWNET) }, func() (err error) {
		l.clients, err = os.Open(sandbox.ThreadNetwork)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("make the clients' namespace: %w", err)
	}

	attrs := netlink.NewLinkAttrs()
	attrs.Name = l.name()
	cable := netlink.NewVeth(attrs)
	cable.PeerName, cable.PeerNamespace = "eth0", netlink.NsFd(l.clients.Fd())
	if err := netlink.LinkAdd(cable); err != nil {
		return nil, fmt.Errorf("add %s: %w", l.name(), err)
	}
	far := []netip.Addr{l.relay()}
	for i := range hosts {
		far = append(far, l.machine(i))
	}
	routed := &net.IPNet{IP: l.routed(-1).AsSlice(), Mask: net.CIDRMask(19, 32)}
	own := netlink.Route{Dst: routed, Type: unix.RTN_LOCAL, Table: unix.RT_TABLE_LOCAL, Scope: netlink.SCOPE_HOST}
	return l, errors.Join(
		l.raise(l.name(), netlink.Route{Dst: routed, Gw: l.relay().AsSlice()}, l.server()),
		l.inside(func() error { return l.raise(cable.PeerName, own, far...) }))
}

func (l *link) raise(name string, route netlink.Route, addresses ...netip.Addr) error {
	end, err := netlink.LinkByName(name)
	if err != nil {
		return err
	}
	for _, address := range addresses {
		network := &net.IPNet{IP: address.AsSlice(), Mask: net.CIDRMask(l.subnet().Bits(), 32)}
		if err := netlink.AddrAdd(end, &netlink.Addr{IPNet: network}); err != nil {
			return err
		}
	}
	route.LinkIndex = end.Attrs().Index
	return errors.Join(netlink.LinkSetUp(end), netlink.RouteAdd(&route))
}

// from returns the load generators' view of the far end.
func (l *link) from() load.Clients { return load.Clients{Inside: l.inside, Address: l.machine} }

func (l *link) inside(open func() error) error { return sandbox.Inside(l.clients, open) }
