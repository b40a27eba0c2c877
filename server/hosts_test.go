package server

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"runtime"
	"testing"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// borrowAddress lets this host call from addr for a while. It adds a route and
// not an address, since Chromium drops its requests at any new address.
func borrowAddress(t *testing.T, addr netip.Addr) (giveBack func()) {
	route := &netlink.Route{
		Dst:   &net.IPNet{IP: addr.AsSlice(), Mask: net.CIDRMask(32, 32)},
		Table: unix.RT_TABLE_LOCAL, Type: unix.RTN_LOCAL, Scope: netlink.SCOPE_HOST, LinkIndex: 1,
	}
	err := netlink.RouteAdd(route)
	if errors.Is(err, unix.EEXIST) {
		return func() {}
	}
	must(t, err)
	return func() { must(t, netlink.RouteDel(route)) }
}

// plugHost cables a host with its own network namespace to the rack's link.
func plugHost(t *testing.T, port, mac, cidr string) dialFunc {
	t.Helper()
	appliance, err := os.Open("/proc/thread-self/ns/net")
	must(t, err)
	defer appliance.Close()
	hardware, err := net.ParseMAC(mac)
	must(t, err)

	jobs := make(chan func())
	go func() {
		runtime.LockOSThread() // For good, so that no other goroutine runs in the namespace.
		for job := range jobs {
			job()
		}
	}()
	inside := func(job func() error) error {
		done := make(chan error)
		jobs <- func() { done <- job() }
		return <-done
	}
	must(t, inside(func() error { return unix.Unshare(unix.CLONE_NEWNET) }))
	must(t, inside(func() error {
		nic := &netlink.Veth{
			LinkAttrs: netlink.LinkAttrs{Name: "eth0", HardwareAddr: hardware},
			PeerName:  port, PeerNamespace: netlink.NsFd(appliance.Fd()),
		}
		addr, err := netlink.ParseAddr(cidr)
		return errors.Join(err, netlink.LinkAdd(nic), netlink.AddrAdd(nic, addr), netlink.LinkSetUp(nic),
			netlink.RouteAdd(&netlink.Route{LinkIndex: nic.Index, Dst: &net.IPNet{IP: net.IPv4zero, Mask: net.CIDRMask(0, 32)}, Scope: netlink.SCOPE_LINK}))
	}))
	bridge, err := netlink.LinkByName("rack0")
	must(t, err)
	cable, err := netlink.LinkByName(port)
	must(t, err)
	must(t, errors.Join(netlink.LinkSetMaster(cable, bridge), netlink.LinkSetUp(cable)))
	// A host of another subnet stands for one behind a router, and so must send no ARP in its own name.
	if gateway := netip.MustParseAddr("192.0.2.1"); !netip.MustParsePrefix(cidr).Contains(gateway) {
		must(t, inside(func() error {
			nic, err := netlink.LinkByName("eth0")
			if err != nil {
				return err
			}
			return netlink.NeighSet(&netlink.Neigh{LinkIndex: nic.Attrs().Index, IP: gateway.AsSlice(), HardwareAddr: cable.Attrs().HardwareAddr, State: netlink.NUD_PERMANENT})
		}))
	}

	return func(ctx context.Context, network, address string) (conn net.Conn, err error) {
		err = inside(func() (err error) {
			conn, err = new(net.Dialer).DialContext(ctx, network, address)
			return err
		})
		return conn, err
	}
}
