package power

import (
	"context"
	"fmt"
	"time"

	"github.com/pilotlight/pilotlight/boot/bmc"
	"github.com/pilotlight/pilotlight/inventory"
)

// Hardware asks the BMC for the power, the health and the latest events, and returns what it has after the timeout.
func (s *Controller) Hardware(ctx context.Context, m inventory.Machine, timeout time.Duration) (inventory.BMCStatus, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return ask(s, m, func(target bmc.Target) (inventory.BMCStatus, error) { return target.Status(ctx) })
}

// Locate turns the chassis's identify light on or off.
func (s *Controller) Locate(ctx context.Context, m inventory.Machine, on bool) (inventory.LocateStatus, error) {
	ctx, cancel := context.WithTimeout(ctx, Limit)
	defer cancel()
	return ask(s, m, func(target bmc.Target) (inventory.LocateStatus, error) { return target.Locate(ctx, on) })
}

// ask is for a request that leaves the power alone, and so may end with its caller.
func ask[T any](s *Controller, m inventory.Machine, use func(bmc.Target) (T, error)) (answer T, err error) {
	if m.BMC == nil {
		return answer, ErrNoBMC
	}
	password, err := s.store.BMCPassword(*m.BMC)
	if err == nil {
		answer, err = use(bmc.NewTarget(m, nil, password))
	}
	if err != nil {
		err = fmt.Errorf("the BMC %s: %w", m.BMC.Address, err)
	}
	return answer, err
}
