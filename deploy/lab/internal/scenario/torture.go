package scenario

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/command"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/peer"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/progress"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/sandbox"
)

const (
	kills = 200
	// erasing goes to a machine's console just before its disk is written, whatever the daemon has recorded.
	erasing = "witness: the disk is about to be erased"
)

// The large pool never fills, and the small one is full at once.
const tortureSettings = `
network:
  dhcp: server
  subnets:
    - {cidr: 192.0.2.0/24, gateway: 192.0.2.1, dns: [192.0.2.1]}
    - {cidr: 198.18.0.0/16, gateway: 198.18.0.1, pool: 198.18.1.0-198.18.250.0}
    - {cidr: 198.19.0.0/24, gateway: 198.19.0.1, pool: 198.19.0.10-198.19.0.17}
install:
  before: ["echo '` + erasing + `' >>/dev/ttyS0"]
`

// tortureTest proves that nothing which befalls the appliance breaks a promise that it has made.
var tortureTest = Scenario{
	Name: "torture",
	Plan: rack.Plan{
		{Name: "cp1", Roles: []string{controlPlane}},
		{Name: "w1", Roles: []string{worker}},
		{Name: "w2", Roles: []string{worker}},
		{Name: "keep", Roles: []string{worker}},
	},
	Settings: tortureSettings,
	Peers:    true,
	Steps: func(ctx context.Context, r *rack.Rack) []Step {
		nodes, keep := r.Machines[:3], r.Machines[3]
		t := &torturer{r: r, random: rand.New(rand.NewPCG(r.Seed, 0)), erasures: map[string]int{"cp1": 1, "w1": 1, "w2": 1}}
		var (
			precious string
			baseline footprint
		)
		// afterwards is what must hold once a fault is over.
		afterwards := func() error {
			return errors.Join(t.converges(ctx, nodes), prints(precious)(keep.DiskSum()))
		}
		// rebuilding has a worker installed again while a fault lasts.
		rebuilding := func(m rack.Machine, fault func(context.Context, rack.Machine) error) func() error {
			return func() error {
				before, err := t.installs(ctx, m)
				if err != nil {
					return err
				}
				t.erasures[m.Name]++
				return t.underLoad(ctx, func(ctx context.Context) error {
					return inOrder(
						func() error { return succeeds(follow(ctx, r, "replace", m.Name, "--yes")) },
						func() error { return fault(ctx, m) },
						func() error {
							return t.awaitPhases(ctx, []rack.Machine{m}, func(s rack.MachineStatus) bool { return s.Phase == "ready" && s.Installs > before })
						},
						afterwards,
					)
				})
			}
		}
		return []Step{
			{fmt.Sprintf("with seed %d, the daemon starts afresh on a disk of its own, and one machine's disk holds data", r.Seed),
				func() (err error) {
					err = errors.Join(r.StopDaemon(), r.Edit(rack.SetEndpoint(nodes[0].Address.String())), r.MountDataDisk(ctx), t.connect(ctx),
						command.Run(ctx, "mkfs.ext4", "-q", "-L", "precious", keep.Disk()))
					if err == nil {
						precious, err = keep.DiskSum()
					}
					return errors.Join(err, r.StartDaemon(ctx))
				}},
			{fmt.Sprintf("it is killed %d times while it mirrors, leases, stores and installs, and the rack converges", kills), func() error {
				return t.underLoad(ctx, func(ctx context.Context) error {
					return inOrder(func() error { return t.kill(ctx) }, afterwards)
				})
			}},
			{"left alone, it settles", func() (err error) {
				baseline, err = settledFootprint(ctx, r)
				return err
			}},
			{"its clock is stepped days ahead and back while a worker is rebuilt", rebuilding(nodes[2], t.stepClock)},
			{"its disk fills while a worker is rebuilt, and it refuses writes until there is room", rebuilding(nodes[1], t.fillDisk)},
			{"with a tenth of its packets lost, a worker is rebuilt", rebuilding(nodes[2], t.losePackets)},
			{"goroutines, descriptors and memory return to where they began", func() error { return baseline.returns(ctx, r) }},
			{"under load, SIGTERM ends it within 5 s, and it starts again on a full disk", func() error {
				return t.underLoad(ctx, func(ctx context.Context) error { return t.stopAndStartFull(ctx) })
			}},
			{"a damaged database, and one from a newer release, are refused with the way out and left untouched", func() error {
				return inOrder(r.StopDaemon, func() error { return badDatabasesAreRefused(ctx, r) }, func() error { return r.StartDaemon(ctx) },
					func() error { return t.audit(ctx) }, afterwards)
			}},
		}
	},
}

// kill powers each machine on somewhere in the first half. Most lives are short,
// some end in the start itself, and a few are long enough for a download.
func (t *torturer) kill(ctx context.Context) error {
	powerOn := map[int][]rack.Machine{}
	for _, m := range t.r.Machines {
		turn := t.random.IntN(kills / 2)
		powerOn[turn] = append(powerOn[turn], m)
	}
	for turn := range kills {
		t.r.PowerOn(context.WithoutCancel(ctx), powerOn[turn]...)
		life := time.Duration(t.random.ExpFloat64() * float64(1500*time.Millisecond))
		if err := errors.Join(sleep(ctx, life), t.r.KillDaemon(), t.r.LaunchDaemon(ctx)); err != nil {
			return err
		}
		if (turn+1)%50 == 0 {
			progress.Printf("    killed %d times; %s", turn+1, t.tally())
		}
	}
	if err := t.r.AwaitDaemon(ctx); err != nil {
		return err
	}
	begun, err := t.installs(ctx, t.r.Machines...)
	if progress.Printf("    %d installs began meanwhile", begun); err == nil && begun == 0 {
		return errors.New("no kill met an install")
	}
	return err
}

func (t *torturer) losePackets(ctx context.Context, m rack.Machine) error {
	firewall, err := t.r.Firewall()
	if err != nil {
		return err
	}
	const tenth = " numgen random mod 10 == 0 drop"
	liftIn, inErr := firewall.Add(ctx, peer.IntoAppliance, "iifname "+sandbox.Bridge+tenth)
	liftOut, outErr := firewall.Add(ctx, peer.OutOfSwitch, "ether saddr "+sandbox.ApplianceMAC.String()+tenth)
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	return errors.Join(t.netboots(ctx, m), t.awaitPhases(ctx, []rack.Machine{m}, rack.Phase("ready")), liftIn(), liftOut())
}

// netboots does as an operator would when firmware has given up on the network, and started the old disk.
func (t *torturer) netboots(ctx context.Context, m rack.Machine) (err error) {
	for range 3 {
		if err = t.r.Await(ctx, 3*time.Minute, func(s rack.MachineStatus) bool { return s.Phase != "new" }, m); err == nil {
			break
		}
		m.PowerOff()
		t.r.PowerOn(context.WithoutCancel(ctx), m)
	}
	return err
}

// stepClock goes past the end of every lease and ticket, and to before the authority was made.
func (t *torturer) stepClock(ctx context.Context, m rack.Machine) error {
	// A namespace machine cannot set its clock, so it must have enrolled by then.
	if err := t.awaitPhases(ctx, []rack.Machine{m}, rack.Phase("installing")); err != nil {
		return err
	}
	const day = 24 * time.Hour
	for _, offset := range []time.Duration{3 * day, -3 * day, time.Hour, 0} {
		if err := sleep(ctx, time.Duration(5+t.random.IntN(10))*time.Second); err != nil {
			return err
		}
		if err := errors.Join(t.audit(ctx), t.r.SetDaemonClock(ctx, offset)); err != nil {
			return err
		}
	}
	return nil
}

// fillDisk outlasts the writing of the machine's disk. Small records may still fit in the database's free pages.
func (t *torturer) fillDisk(ctx context.Context, m rack.Machine) error {
	if err := t.awaitPhases(ctx, []rack.Machine{m}, rack.Phase("installing")); err != nil {
		return err
	}
	ballast, err := t.useUpRoom(ctx)
	if err != nil {
		return err
	}
	return errors.Join(
		failsWith("no space left")(t.r.Pilotlight(ctx, "snapshots", "take")),
		sleep(ctx, time.Minute),
		t.free(ctx, ballast),
		succeeds(t.r.Pilotlight(ctx, "snapshots", "take")),
	)
}

func (t *torturer) stopAndStartFull(ctx context.Context) error {
	ballast, err := t.useUpRoom(ctx)
	if err := errors.Join(err, sleep(ctx, 10*time.Second)); err != nil {
		return err
	}
	began := time.Now()
	if err := t.r.StopDaemon(); err != nil {
		return err
	}
	took := time.Since(began).Round(time.Millisecond)
	if progress.Printf("    it ended after %s", took); took > 5*time.Second {
		return fmt.Errorf("it took %s", took)
	}
	return errors.Join(t.r.StartDaemon(ctx), t.audit(ctx), t.free(ctx, ballast))
}
