package scenario

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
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
	return fmt.Sprintf("so far %d ACKs for %d addresses, %d writes acknowledged and %d refused", acks, addresses,
		t.writes.Acknowledged.Load(), t.writes.Refused.Load())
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

// installs returns how many have begun on those machines.
func (t *torturer) installs(ctx context.Context, machines ...rack.Machine) (n int, err error) {
	statuses, err := t.r.MachineStatuses(ctx)
	for _, m := range machines {
		n += statuses[m.Name].Installs
	}
	return n, err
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

// useUpRoom fills the disk, and then the room that the database has in hand. It returns the groups that did that.
func (t *torturer) useUpRoom(ctx context.Context) (ballast []string, err error) {
	if err := t.r.FillDataDisk(); err != nil {
		return nil, err
	}
	body := fmt.Sprintf(`{"annotations": {"ballast": %q}}`, strings.Repeat("x", 32<<10))
	for i := range 200 {
		group := fmt.Sprint("groups/ballast", i)
		if status, answer := t.r.Call(ctx, http.MethodPut, group, body); status/100 != 2 {
			return ballast, failsWith("no space left")("", fmt.Errorf("%d: %s", status, answer))
		}
		ballast = append(ballast, group)
	}
	return ballast, errors.New("a full disk took every write")
}

// free undoes useUpRoom.
func (t *torturer) free(ctx context.Context, ballast []string) error {
	err := t.r.FreeDataDisk()
	for _, group := range ballast {
		if status, answer := t.r.Call(ctx, http.MethodDelete, group, ""); status/100 != 2 {
			err = errors.Join(err, fmt.Errorf("the deletion of %s got %d: %s", group, status, answer))
		}
	}
	return err
}
