package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/dhcpv4/nclient4"
	"github.com/miekg/dns"
	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
)

// logToFile returns a function that waits for a text in the daemon's log.
func (r *testRack) logToFile() (await func(text string)) {
	file, err := os.Create(filepath.Join(r.t.TempDir(), "log"))
	must(r.t, err)
	r.t.Cleanup(func() { file.Close() })
	r.opts.Log = slog.New(slog.NewTextHandler(file, nil))
	return func(text string) {
		r.t.Helper()
		eventually(r.t, func() error {
			if log, _ := os.ReadFile(file.Name()); !strings.Contains(string(log), text) {
				return fmt.Errorf("the log does not say %q:\n%s", text, log)
			}
			return nil
		})
	}
}

// awaitNotice waits for a notice with the text or, if that is empty, until there is none.
func (r *testRack) awaitNotice(text string) {
	r.t.Helper()
	eventually(r.t, func() error {
		status, err := r.Status(r.t.Context())
		if got := strings.Join(notices(status), "\n"); !strings.Contains(got, text) || text == "" && got != "" {
			return fmt.Errorf("the notices are %q, want %q", got, text)
		}
		return err
	})
}

func deleteAddress(t *testing.T, name, cidr string) {
	link, err := netlink.LinkByName(name)
	must(t, err)
	addr, err := netlink.ParseAddr(cidr)
	must(t, err)
	must(t, netlink.AddrDel(link, addr))
}

func deleteLink(t *testing.T, name string) {
	must(t, netlink.LinkDel(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: name}}))
}

// neighbour is a host at 192.0.2.50, in a network namespace of its own.
type neighbour struct {
	t         *testing.T
	namespace netns.NsHandle
}

// plugInNeighbour replaces rack0 with a new interface of that name, which has a neighbour and no address.
func plugInNeighbour(t *testing.T) neighbour {
	if _, err := net.InterfaceByName("rack0"); err == nil {
		deleteLink(t, "rack0")
	}
	n, done := neighbour{t: t}, make(chan error)
	go func() {
		runtime.LockOSThread() // The thread ends with the goroutine.
		var err error
		n.namespace, err = netns.New()
		done <- err
	}()
	must(t, <-done)
	t.Cleanup(func() { n.namespace.Close() })
	link := &netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: "rack0"}, PeerName: "eth0", PeerNamespace: netlink.NsFd(n.namespace)}
	must(t, netlink.LinkAdd(link))
	must(t, netlink.LinkSetUp(link))
	must(t, n.do(func() error {
		peer, err := netlink.LinkByName("eth0")
		if err != nil {
			return err
		}
		addr, _ := netlink.ParseAddr("192.0.2.50/24")
		return errors.Join(netlink.AddrAdd(peer, addr), netlink.LinkSetUp(peer))
	}))
	return n
}

func (n neighbour) do(work func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		err := netns.Set(n.namespace)
		if err == nil {
			err = work()
		}
		done <- err
	}()
	return <-done
}

// lease broadcasts for cp1's address, as its firmware would.
func (n neighbour) lease() error {
	return n.do(func() error {
		client, err := nclient4.New("eth0", nclient4.WithRetry(1), nclient4.WithTimeout(time.Second))
		if err != nil {
			return err
		}
		defer client.Close()
		_, err = client.Request(context.Background())
		return err
	})
}

// ask sends a packet from a port, and fails unless the reply comes from the host that was asked.
func (n neighbour) ask(port int, server string, packet []byte) (reply []byte, err error) {
	err = n.do(func() error {
		conn, err := net.ListenUDP("udp4", &net.UDPAddr{Port: port})
		if err != nil {
			return err
		}
		defer conn.Close()
		to, buffer := netip.MustParseAddrPort(server), make([]byte, 1500)
		if _, err := conn.WriteToUDPAddrPort(packet, to); err != nil {
			return err
		}
		_ = conn.SetDeadline(time.Now().Add(time.Second))
		size, from, err := conn.ReadFromUDPAddrPort(buffer)
		if err != nil {
			return fmt.Errorf("%s: %w", server, err)
		} else if from.Addr() != to.Addr() {
			return fmt.Errorf("asked %s, and %s answered", server, from)
		}
		reply = buffer[:size]
		return nil
	})
	return reply, err
}

// expectService asks host by every protocol. What the daemon gives out as its address must be advertised.
func (r *testRack) expectService(n neighbour, host, advertised string) {
	r.t.Helper()
	cp1 := net.HardwareAddr{0x52, 0x54, 0, 0, 0, 1}
	dhcp := func(from int, port string, kind dhcpv4.MessageType, modifiers ...dhcpv4.Modifier) error {
		request, _ := dhcpv4.New(append(modifiers, dhcpv4.WithHwAddr(cp1), dhcpv4.WithMessageType(kind),
			dhcpv4.WithOption(dhcpv4.OptClassIdentifier("PXEClient:Arch:00007")))...)
		packet, err := n.ask(from, host+port, request.ToBytes())
		if err != nil {
			return err
		}
		reply, err := dhcpv4.FromBytes(packet)
		if err == nil && (reply.ServerIdentifier().String() != host || reply.ServerIPAddr.String() != advertised) {
			err = fmt.Errorf("%s%s answered %s", host, port, reply.Summary())
		}
		return err
	}
	relayed := dhcpv4.WithRelay(net.IPv4(192, 0, 2, 50))
	query, _ := new(dns.Msg).SetQuestion("pilotlight.demo.internal.", dns.TypeA).Pack()
	eventually(r.t, func() error {
		_, tftpErr := n.ask(0, host+":69", []byte("\x00\x01snponly.efi\x00octet\x00"))
		_, ntpErr := n.ask(0, host+":123", append([]byte{0x23}, make([]byte, 47)...))
		packet, dnsErr := n.ask(0, host+":53", query)
		if reply := new(dns.Msg); dnsErr == nil && (reply.Unpack(packet) != nil || dns.Field(reply.Answer[0], 1) != advertised) {
			dnsErr = fmt.Errorf("DNS answered %v", reply)
		}
		return errors.Join(tftpErr, ntpErr, dnsErr,
			dhcp(67, ":67", dhcpv4.MessageTypeDiscover, relayed),
			dhcp(67, ":67", dhcpv4.MessageTypeRequest, relayed,
				dhcpv4.WithOption(dhcpv4.OptServerIdentifier(net.ParseIP(host))),
				dhcpv4.WithOption(dhcpv4.OptRequestedIPAddress(net.IPv4(192, 0, 2, 11)))),
			dhcp(4011, ":4011", dhcpv4.MessageTypeRequest),
		)
	})
	r.fetch("GET", "http://"+host+":8080/boot.ipxe", "").want(r.t, 200, "http://"+advertised+":8080/")
	r.fetch("GET", "https://"+host+":8443/v2/", "") // It fails unless the certificate is for host.
}

func TestDHCPFollowsAnInterfaceThatIsMadeAgain(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t)
	awaitLog := r.logToFile()
	r.start()
	for range 2 {
		n := plugInNeighbour(t)
		addAddress(t, "rack0", "192.0.2.1/24")
		eventually(t, n.lease)
		r.expectService(n, "192.0.2.1", "192.0.2.1")
		r.awaitNotice("")

		deleteLink(t, "rack0")
		r.awaitNotice("the interface rack0 is gone")
		awaitLog("the interface rack0 is gone")
		diagnose(t, Options{DataDir: r.opts.DataDir}, "fail daemon: the interface rack0 is gone")
	}
}

func TestALostAddressIsReported(t *testing.T) {
	if !isolated(t) {
		return
	}
	const lost = "machines call the appliance at 192.0.2.1, which rack0 does not have"
	r := newRack(t)
	awaitLog := r.logToFile()
	w1 := r.start().bootLive("w1", blank("A")).install()
	deleteAddress(t, "rack0", "192.0.2.1/24")
	addAddress(t, "rack0", "192.0.2.2/24")
	r.awaitNotice(lost)
	awaitLog(lost)
	diagnose(t, r.opts, "fail daemon: "+lost, "!ok address")

	// A restart gives out the new address, but the installed machine knows only the old one.
	r.start().awaitNotice("installed machines (w1) call the appliance at 192.0.2.1, which rack0 does not have")
	addAddress(t, "rack0", "192.0.2.1/24")
	r.awaitNotice("")
	w1.expectWait("installed", "waiting for the Kubernetes API")
}

func TestEveryAddressOfTheInterfaceAnswers(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t)
	n := plugInNeighbour(t)
	addAddress(t, "rack0", "192.0.2.1/24")
	addAddress(t, "rack0", "192.0.2.2/24")
	r.start().expectService(n, "192.0.2.2", "192.0.2.1")
	addAddress(t, "rack0", "192.0.2.3/24")
	r.expectService(n, "192.0.2.3", "192.0.2.1")

	wantError(t, r.apply("192.0.2.21", "192.0.2.3"), "takes 192.0.2.3")
	deleteAddress(t, "rack0", "192.0.2.2/24")
	must(t, r.apply("192.0.2.21", "192.0.2.2"))
	addAddress(t, "rack0", "192.0.2.150/24")
	r.awaitNotice("network.subnets[0].pool: takes 192.0.2.150")
}

func TestAPortThatIsTakenOnAnotherAddressStopsNoStart(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t)
	addAddress(t, "rack0", "192.0.2.2/24")
	resolver, err := net.ListenPacket("udp4", "192.0.2.2:53")
	must(t, err)
	r.start().awaitNotice("cannot serve DNS on UDP 192.0.2.2:53")
	must(t, resolver.Close())
	r.awaitNotice("")
}

func TestTheChosenAddressIsGivenOut(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t)
	n := plugInNeighbour(t)
	for _, cidr := range []string{"192.0.2.1/24", "192.0.2.2/24", "203.0.113.1/24"} {
		addAddress(t, "rack0", cidr)
	}
	r.opts.Address = netip.MustParseAddr("192.0.2.9")
	wantError(t, Run(t.Context(), r.opts), "rack0 does not have the address 192.0.2.9")
	r.opts.Address = netip.MustParseAddr("203.0.113.1")
	wantError(t, Run(t.Context(), r.opts), "--address 203.0.113.1 is in none of network.subnets")
	r.opts.Address = netip.MustParseAddr("192.0.2.2")
	r.start().expectService(n, "192.0.2.1", "192.0.2.2")

	r.opts.Address = netip.Addr{} // It is remembered.
	r.start().expectService(n, "192.0.2.2", "192.0.2.2")
	if text, err := DHCPSettings(t.Context(), r.opts, "dnsmasq"); !strings.Contains(text, "http://192.0.2.2:8080/") {
		t.Errorf("got %v and:\n%s", err, text)
	}
}
