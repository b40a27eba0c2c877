package operatorapi

import (
	"context"
	"errors"
	"fmt"

	"github.com/danielgtaylor/huma/v2"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/power"
)

func (a *API) powerStatus(_ context.Context, in *named) (inventory.PowerStatus, error) {
	m, err := a.machine(in.Name)
	if err != nil {
		return inventory.PowerStatus{}, err
	}
	status, err := a.Power.Status(m.Machine)
	return status, powerError(m.Name, err)
}

func (a *API) switchPower(_ context.Context, in *namedWith[inventory.PowerRequest]) (inventory.PowerStatus, error) {
	m, err := a.machine(in.Name)
	if err != nil {
		return inventory.PowerStatus{}, err
	}
	if in.Body.Netboot && in.Body.Action == inventory.PowerOff {
		return inventory.PowerStatus{}, huma.Error422UnprocessableEntity("netboot goes with on or cycle")
	}
	status, err := a.Power.Switch(m.Machine, in.Body)
	return status, powerError(m.Name, err)
}

func powerError(subject string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, power.ErrNoBMC), errors.Is(err, power.ErrBusy):
		return conflictf("%s: %v", subject, err)
	}
	return huma.Error502BadGateway(fmt.Sprintf("%s: %v", subject, err))
}
