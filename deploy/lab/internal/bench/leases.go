package bench

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"time"
)

const (
	leaseClients = 2000
	inFlight     = 64
)

func (s *stage) poolLeases(ctx context.Context) (Table, error) {
	f, err := s.raceLeases(ctx, false)
	if err != nil {
		return nil, err
	}
	const work = "Durable leases, 2,000 new clients"
	return Table{
		{work: work, unit: "leases/s", ours: f[0].value, beside: f[1], atLeast: 10},
		{work: work, unit: "leases/s", ours: f[0].value, beside: f[2], atLeast: 1},
	}, nil
}

func (s *stage) listedLeases(ctx context.Context) (Table, error) {
	f, err := s.raceLeases(ctx, true)
	if err != nil {
		return nil, err
	}
	const work = "Leases, 2,000 listed machines"
	return Table{
		{work: work, unit: "leases/s", ours: f[0].value, beside: f[1]},
		{work: work, unit: "leases/s", ours: f[0].value, beside: f[2]},
	}, nil
}

// raceLeases returns the rates of the daemon, dnsmasq and Kea, each started afresh for every turn.
func (s *stage) raceLeases(ctx context.Context, listed bool) ([]figure, error) {
	c := s.link.settings(0)
	if listed {
		c = s.link.settings(leaseClients)
	}
	fresh := func(start func(context.Context, settings) (*server, error)) turn {
		return func(ctx context.Context) (float64, error) {
			server, err := start(ctx, c)
			if err != nil {
				return 0, err
			}
			defer server.stop()
			return server.under(func(ctx context.Context) (float64, error) { return s.leaseTurn(ctx, c) }).turn(ctx)
		}
	}
	daemon := func(ctx context.Context, c settings) (*server, error) { return s.daemon(ctx, s.link, c) }
	return race(ctx, s.Rounds, contestant{"Pilotlight", fresh(daemon)}, contestant{"dnsmasq", fresh(s.dnsmasq)},
		contestant{"Kea", fresh(s.kea)})
}

// leaseTurn warms the server up with a few strangers, then times the machines
// of c or, if it has none, more strangers.
func (s *stage) leaseTurn(ctx context.Context, c settings) (float64, error) {
	macs := make([]net.HardwareAddr, inFlight+leaseClients)
	for i := range macs {
		macs[i] = unlistedMAC(i)
	}
	for i, m := range c.Machines {
		macs[inFlight+i] = m.MAC
	}
	warm, err := s.link.lease(ctx, macs[:inFlight])
	if err != nil {
		return 0, err
	}
	if err := s.flush(); err != nil {
		return 0, err
	}
	began := time.Now()
	timed, err := s.link.lease(ctx, macs[inFlight:])
	if err != nil {
		return 0, err
	}
	return leaseClients / time.Since(began).Seconds(), checkLeases(c, macs, append(warm, timed...))
}

func (l *link) lease(ctx context.Context, macs []net.HardwareAddr) ([]netip.Addr, error) {
	return l.from().Lease(ctx, netip.AddrPortFrom(l.relay(), dhcpPort), l.port(dhcpPort), macs, inFlight)
}

// checkLeases wants each listed machine at its own address, and each stranger
// alone at one of the pool's.
func checkLeases(c settings, macs []net.HardwareAddr, leased []netip.Addr) error {
	fixed := map[string]netip.Addr{}
	for _, m := range c.Machines {
		fixed[m.MAC.String()] = m.Address
	}
	holders := map[netip.Addr]net.HardwareAddr{}
	for i, address := range leased {
		switch want, listed := fixed[macs[i].String()]; {
		case holders[address] != nil:
			return fmt.Errorf("%s went to both %s and %s", address, holders[address], macs[i])
		case listed && address != want:
			return fmt.Errorf("%s got %s instead of %s", macs[i], address, want)
		case !listed && (address.Less(c.PoolFirst) || c.PoolLast.Less(address)):
			return fmt.Errorf("%s got %s, which is outside the pool", macs[i], address)
		}
		holders[address] = macs[i]
	}
	return nil
}
