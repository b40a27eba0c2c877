package scenario

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
)

func phaseOf(ctx context.Context, r *rack.Rack, m rack.Machine) (string, error) {
	statuses, err := r.MachineStatuses(ctx)
	return statuses[m.Name].Phase, err
}

// hasLeft checks that m's Node, if it had one, is gone.
func hasLeft(ctx context.Context, r *rack.Rack, m rack.Machine) error {
	if !m.Has(controlPlane) && !m.Has(worker) {
		return nil
	}
	return prints("")(r.Kubectl(ctx, "get", "node", m.Name, "--ignore-not-found", "--output=name"))
}

// takeOut runs `pilotlight replace` for a machine that is dead.
func takeOut(ctx context.Context, r *rack.Rack, m rack.Machine) error {
	if _, err := follow(ctx, r, "replace", m.Name, "--yes"); err != nil {
		return err
	}
	return errors.Join(prints("new")(phaseOf(ctx, r, m)), hasLeft(ctx, r, m))
}

// swapIn puts new hardware in m's place, and waits until it is ready.
func swapIn(ctx context.Context, r *rack.Rack, m rack.Machine) error {
	since := time.Now()
	if err := r.SwapHardware(m); err != nil {
		return err
	}
	if _, err := apply(ctx, r); err != nil {
		return err
	}
	r.PowerOn(ctx, m)
	return awaitInstalledSince(ctx, r, m, since)
}

func awaitInstalledSince(ctx context.Context, r *rack.Rack, m rack.Machine, since time.Time) error {
	return r.Await(ctx, 10*time.Minute, func(s rack.MachineStatus) bool { return s.Phase == "ready" && s.InstalledAt.After(since) }, m)
}

// addMachine applies an unlisted machine's entry, and waits until it is ready.
func addMachine(ctx context.Context, r *rack.Rack, m rack.Machine) error {
	if err := r.List(m); err != nil {
		return err
	}
	if _, err := apply(ctx, r); err != nil {
		return err
	}
	r.PowerOn(ctx, m)
	return r.Await(ctx, 10*time.Minute, rack.Phase("ready"), m)
}

// retire removes a live machine, and drops it from the rack file once it has powered itself off.
func retire(ctx context.Context, r *rack.Rack, m rack.Machine) error {
	m.MayPowerOff()
	return inOrder(
		func() error { return succeeds(follow(ctx, r, "remove", m.Name, "--yes")) },
		func() error { return prints("retired")(phaseOf(ctx, r, m)) },
		func() error {
			return rack.Eventually(ctx, 3*time.Minute, func(context.Context) error {
				if m.IsOn() {
					return fmt.Errorf("%s is still on", m.Name)
				}
				return nil
			})
		},
		func() error { return r.Unlist(m) },
		func() error { return succeeds(apply(ctx, r)) },
		func() error { return errors.Join(prints("")(phaseOf(ctx, r, m)), hasLeft(ctx, r, m)) },
	)
}
