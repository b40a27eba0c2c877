package operatorapi

import (
	"context"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

type bmcRequest struct {
	Name           string `path:"name"`
	TimeoutSeconds int    `query:"timeoutSeconds" default:"4" minimum:"1" maximum:"90" doc:"How long the BMC gets. If it has told only the power and the health by then, the answer has eventsError."`
}

func (a *API) bmcStatus(ctx context.Context, in *bmcRequest) (inventory.BMCStatus, error) {
	m, err := a.machine(in.Name)
	if err != nil {
		return inventory.BMCStatus{}, err
	}
	status, err := a.Power.Hardware(ctx, m.Machine, time.Duration(in.TimeoutSeconds)*time.Second)
	return status, powerError(m.Name, err)
}

func (a *API) locate(ctx context.Context, in *namedWith[inventory.LocateRequest]) (inventory.LocateStatus, error) {
	m, err := a.machine(in.Name)
	if err != nil {
		return inventory.LocateStatus{}, err
	}
	status, err := a.Power.Locate(ctx, m.Machine, in.Body.On)
	return status, powerError(m.Name, err)
}
