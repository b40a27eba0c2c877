package scenario

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/peer"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/sandbox"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/wire"
)

// leasing is the DHCP part of the scenario clients.
type leasing struct {
	ctx  context.Context
	rack *rack.Rack
	lan  wire.Recording
}

// A client is a host, and the DHCP client that it runs.
type client struct {
	*peer.Host
	*peer.Process
}

const (
	lanTerms   = "/255.255.255.0 router=192.0.2.254 dns=192.0.2.2 ntp=192.0.2.1 mtu=1400 hostname="
	renewsSoon = "supersede dhcp-renewal-time 3;\n"
	leaseSaved = "bound to" // which dhclient prints after its hook has run
	staleLease = `lease {
  interface "eth0";
  fixed-address 192.0.2.77;
  option subnet-mask 255.255.255.0;
  renew never; rebind never; expire never;
}
`
)

func (l *leasing) fixedSteps() []Step {
	var busybox, isc client
	const busyboxTerms, iscTerms = "192.0.2.11" + lanTerms + "busybox", "192.0.2.12" + lanTerms + "isc"
	return []Step{
		{"udhcpc gets its fixed address, with router, DNS, NTP, MTU and host name", func() (err error) {
			if err := l.lan.Start(l.ctx); err != nil {
				return err
			}
			if busybox, err = l.udhcpc("busybox", l.rack.Machines[0].MAC, nil); err != nil {
				return err
			}
			return l.holds(busybox, "bound", busyboxTerms)
		}},
		{"it did not ask for broadcast, and was answered by unicast", func() error { return l.answeredAt(busybox, busybox.MAC.String()+" 192.0.2.11:68") }},
		{"it renews", func() error {
			if err := busybox.Signal(syscall.SIGUSR1); err != nil {
				return err
			}
			return l.renews(busybox, "renew", busyboxTerms)
		}},
		{"dhclient is refused a stale lease, and then gets its fixed address and options", func() (err error) {
			if isc.Host, err = l.rack.Peer(l.ctx, "isc", l.rack.Machines[1].MAC, nil); err != nil {
				return err
			}
			if err := isc.WriteFile(peer.DhclientLeases, staleLease); err != nil {
				return err
			}
			if isc.Process, err = isc.Dhclient(l.ctx, renewsSoon); err != nil {
				return err
			}
			if _, err := isc.Expect(l.ctx, `DHCPNAK from 192\.0\.2\.1\n`); err != nil {
				return err
			}
			return l.holds(isc, "BOUND", iscTerms)
		}},
		{"it renews", func() error { return l.renews(isc, "RENEW", iscTerms) }},
		{"restarted, it has its lease confirmed", func() (err error) {
			if _, err := isc.Expect(l.ctx, leaseSaved); err != nil {
				return err
			}
			isc.Kill()
			if isc.Process, err = isc.Dhclient(l.ctx, ""); err != nil {
				return err
			}
			return l.holds(isc, "REBOOT", iscTerms)
		}},
	}
}

func (l *leasing) poolSteps() []Step {
	var first, second client
	const terms = "192.0.2.100" + lanTerms
	return []Step{
		{"an unlisted udhcpc gets the pool's address, by broadcast as it asks", func() (err error) {
			if first, err = l.udhcpc("guest1", unlisted(1), nil, "-B"); err != nil {
				return err
			}
			if err := l.holds(first, "bound", terms); err != nil {
				return err
			}
			return l.answeredAt(first, "ff:ff:ff:ff:ff:ff 255.255.255.255:68")
		}},
		{"after a restart of the daemon the pool is still full, and an unlisted dhclient gets nothing", func() (err error) {
			if err := errors.Join(l.rack.StopDaemon(), l.rack.StartDaemon(l.ctx)); err != nil {
				return err
			}
			if second.Host, err = l.rack.Peer(l.ctx, "guest2", unlisted(2), nil); err != nil {
				return err
			}
			if second.Process, err = second.Dhclient(l.ctx, ""); err != nil {
				return err
			}
			return l.ignored(second)
		}},
		{"once udhcpc releases the address, dhclient gets it", func() error {
			if err := first.Signal(syscall.SIGUSR2); err != nil {
				return err
			}
			return l.holds(second, "BOUND", terms)
		}},
		{"once dhclient releases it, udhcpc gets it back", func() error {
			if _, err := second.Expect(l.ctx, leaseSaved); err != nil {
				return err
			}
			second.Kill()
			if err := errors.Join(second.DhclientRelease(l.ctx), first.Signal(syscall.SIGUSR1)); err != nil {
				return err
			}
			return l.holds(first, "bound", terms)
		}},
	}
}

func (l *leasing) relaySteps() []Step {
	var router *peer.Host
	var remote client
	near, far := netip.MustParsePrefix("192.0.2.3/24"), netip.MustParsePrefix("198.51.100.1/24")
	const terms = "198.51.100.20/255.255.255.0 router=198.51.100.1 dns=192.0.2.2 198.51.100.53 ntp=198.51.100.123 mtu=9000 hostname=remote"
	return []Step{
		{"behind ISC's relay, a machine gets the address and options of its own subnet", func() (err error) {
			if router, err = l.rack.Peer(l.ctx, "router", unlisted(3), nil); err != nil {
				return err
			}
			err = errors.Join(router.AddAddress(l.ctx, near), sandbox.Route(far.Masked(), near.Addr()),
				router.Relay(l.ctx, far, sandbox.Appliance.Addr()))
			if err != nil {
				return err
			}
			if remote, err = l.udhcpc("remote", l.rack.Machines[2].MAC, router); err != nil {
				return err
			}
			return l.holds(remote, "bound", terms)
		}},
		{"the answers went to the relay, with its option 82", func() error {
			if err := l.answeredAt(remote, router.MAC.String()+" 198.51.100.1:67"); err != nil {
				return err
			}
			sent := l.lan.Requests(remote.MAC)[0].Options.Get(dhcpv4.OptionRelayAgentInformation)
			for _, answer := range l.lan.Answers(remote.MAC) {
				if got := answer.Options.Get(dhcpv4.OptionRelayAgentInformation); len(sent) == 0 || !bytes.Equal(got, sent) {
					return fmt.Errorf("the relay sent %q, and the %s has %q", sent, answer.MessageType(), got)
				}
			}
			return nil
		}},
		{"it renews across the router", func() error {
			if err := remote.Signal(syscall.SIGUSR1); err != nil {
				return err
			}
			return l.renews(remote, "renew", terms)
		}},
		{"an unlisted client gets nothing there, where there is no pool", func() error {
			stranger, err := l.udhcpc("stranger", unlisted(4), router)
			if err != nil {
				return err
			}
			defer stranger.Kill()
			return l.ignored(stranger)
		}},
	}
}

func unlisted(n byte) net.HardwareAddr { return net.HardwareAddr{2, 0, 0, 0, 1, n} }

func (l *leasing) udhcpc(name string, mac net.HardwareAddr, router *peer.Host, options ...string) (c client, err error) {
	if c.Host, err = l.rack.Peer(l.ctx, name, mac, router); err == nil {
		c.Process, err = c.Udhcpc(l.ctx, options...)
	}
	return c, err
}

// holds waits for the client's next event of that name, and compares its lease.
func (l *leasing) holds(c client, event, terms string) error {
	return prints(terms)(c.Expect(l.ctx, "lease "+event+": (.*)\n"))
}

// renews also checks that a unicast request was answered. The client's word is
// not enough: one that hears nothing goes on to broadcast, and so may udhcpc
// when an answer is so quick that it lands on the socket used for sending.
func (l *leasing) renews(c client, event, terms string) error {
	if err := l.holds(c, event, terms); err != nil {
		return err
	}
	addressless := func(m wire.Message) bool { return m.ClientIPAddr.IsUnspecified() }
	return rack.Eventually(l.ctx, 5*time.Second, func(context.Context) error {
		renewals, answers := slices.DeleteFunc(l.lan.Requests(c.MAC), addressless), slices.DeleteFunc(l.lan.Answers(c.MAC), addressless)
		switch {
		case len(renewals) == 0 || renewals[0].To.Addr() != sandbox.Appliance.Addr():
			return errors.New("it did not ask by unicast")
		case len(answers) != len(renewals) || answers[0].To != renewals[0].From:
			return fmt.Errorf("it sent %v, and the daemon %v", renewals, answers)
		}
		return nil
	})
}

// answeredAt checks the MAC, address and port to which the offer and the ACK went.
func (l *leasing) answeredAt(c client, destination string) error {
	return rack.Eventually(l.ctx, 5*time.Second, func(context.Context) error {
		var got []string
		for _, answer := range l.lan.Answers(c.MAC) {
			got = append(got, fmt.Sprintf("%s to %s %s", answer.MessageType(), answer.ToMAC, answer.To))
		}
		return prints("OFFER to "+destination+", ACK to "+destination)(strings.Join(slices.Compact(got), ", "), nil)
	})
}

// ignored waits until the client has had to ask three times.
func (l *leasing) ignored(c client) error {
	return rack.Eventually(l.ctx, 30*time.Second, func(context.Context) error {
		asked := len(l.lan.Requests(c.MAC))
		if answers := l.lan.Answers(c.MAC); len(answers) > 0 {
			return rack.Hopeless(fmt.Errorf("the daemon sent it %s", answers[0].Summary()))
		}
		if asked < 3 {
			return fmt.Errorf("only %d of its requests reached the appliance", asked)
		}
		return nil
	})
}
