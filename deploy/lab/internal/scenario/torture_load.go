package scenario

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/progress"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/sandbox"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/torture"
)

// A torturer keeps the load up, and the accounts.
type torturer struct {
	r      *rack.Rack
	random *rand.Rand
	leases torture.Leases
	writes torture.Writes
	// erasures is how often each disk has been given up, by machine.
	erasures map[string]int
}

// connect makes the relay, through which the clients of both pools ask.
func (t *torturer) connect(ctx context.Context) error {
	address := netip.MustParsePrefix("192.0.2.250/24")
	relay, err := t.r.Peer(ctx, "relay", net.HardwareAddr{2, 0, 0, 0, 9, 1}, nil)
	if err != nil {
		return err
	}
	t.writes.Call, t.leases.Server = t.r.Call, netip.AddrPortFrom(sandbox.Appliance.Addr(), 67)
	t.leases.Relays = []netip.Addr{netip.MustParseAddr("198.18.0.1"), netip.MustParseAddr("198.19.0.1")}
	t.leases.Conn, err = relay.ListenUDP(67)
	for _, gateway := range t.leases.Relays {
		err = errors.Join(err, relay.AddAddress(ctx, netip.PrefixFrom(gateway, 32)), sandbox.Route(netip.PrefixFrom(gateway, 32), address.Addr()))
	}
	return errors.Join(err, relay.AddAddress(ctx, address))
}

// underLoad fails if a promise is broken during work or after it, or if the clients got none.
func (t *torturer) underLoad(ctx context.Context, work func(context.Context) error) error {
	acks, _ := t.leases.Acks()
	writes := t.writes.Acknowledged.Load()
	group, watched := errgroup.WithContext(ctx)
	loaded, stop := context.WithCancel(watched)
	for _, run := range []func(context.Context, *rand.Rand) error{t.leases.Run, t.writes.Run} {
		random := rand.New(rand.NewPCG(t.random.Uint64(), 0))
		group.Go(func() error { return run(loaded, random) })
	}
	group.Go(func() error {
		defer stop()
		return work(watched)
	})
	if err := group.Wait(); err != nil {
		return err
	}
	progress.Printf("    %s", t.tally())
	if now, _ := t.leases.Acks(); now == acks || t.writes.Acknowledged.Load() == writes {
		return errors.New("the load was never answered")
	}
	return errors.Join(t.audit(ctx), t.writes.Audit(ctx))
}

func (t *torturer) tally() string {
	acks, addresses := t.leases.Acks()
	return fmt.Sprintf("so far %d ACKs for %d addresses, %d writes acknowledged and %d refused", acks, addresses, t.writes.Acknowledged.Load(), t.writes.Refused.Load())
}

func (t *torturer) audit(ctx context.Context) error {
	return t.leases.Audit(func() ([]torture.Lease, error) {
		list, err := ask[struct{ Items []torture.Lease }](ctx, t.r, "leases")
		return list.Items, err
	})
}

// awaitPhases is Rack.Await for machines that may fail on the way, and are tried again.
func (t *torturer) awaitPhases(ctx context.Context, machines []rack.Machine, goal rack.Goal) error {
	return rack.Eventually(ctx, 15*time.Minute, func(ctx context.Context) error {
		statuses, err := t.r.MachineStatuses(ctx)
		return errors.Join(err, each(machines, func(m rack.Machine) error {
			if s := statuses[m.Name]; !goal(s) {
				return fmt.Errorf("it is in phase %q: %s", s.Phase, s.Message)
			}
			return nil
		}))
	})
}

func (t *torturer) awaitRebuilt(ctx context.Context, m rack.Machine, since time.Time) error {
	return t.awaitPhases(ctx, []rack.Machine{m}, func(s rack.MachineStatus) bool { return s.Phase == "ready" && !s.InstalledAt.Before(since) })
}

// converges waits for the cluster, and checks that each disk was erased as often as it was given up.
func (t *torturer) converges(ctx context.Context, nodes []rack.Machine) error {
	return inOrder(
		func() error { return t.awaitPhases(ctx, nodes, rack.Phase("ready")) },
		func() error { return nodesReady(ctx, t.r, nodes...) },
		func() error { return platformReady(ctx, t.r) },
		func() error { return t.awaitPhases(ctx, t.r.Machines[len(nodes):], rack.Phase("waiting")) },
		func() error {
			return each(t.r.Machines, func(m rack.Machine) error {
				n, err := consoleCount(m, erasing)
				return prints(fmt.Sprint(t.erasures[m.Name], " erasures"))(fmt.Sprint(n, " erasures"), err)
			})
		},
	)
}

// bigRack writes a copy of the rack file with 20 MiB of settings more, and returns its path.
func (t *torturer) bigRack() (string, error) {
	var groups strings.Builder
	for i := range 200 {
		fmt.Fprintf(&groups, "\n  ballast%d: {annotations: {ballast: %s}}", i, strings.Repeat("x", 100<<10))
	}
	text, err := t.r.Edited(rack.AddSections("groups:" + groups.String()))
	if err != nil {
		return "", err
	}
	return t.r.WriteFile("big.yaml", text)
}
