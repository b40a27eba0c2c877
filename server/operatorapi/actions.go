package operatorapi

import (
	"context"
	"fmt"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

type approveRequest struct {
	Name string `path:"name"`
	Key  string `query:"key" pattern:"^[0-9a-f]{16,64}$" patternDescription:"16 hex digits or more" doc:"The start of the status.agentKey that was checked. If another has enrolled since, the request is refused."`
}

// approveMachine trusts the agent that is enrolled now.
func (a *API) approveMachine(_ context.Context, in *approveRequest) (inventory.MachineView, error) {
	return a.act(in.Name, func(m inventory.MachineView) error {
		if !strings.HasPrefix(m.Status.AgentKey, in.Key) {
			return conflictf("the agent of %s does not have the key %s; see `pilotlight explain %[1]s`", m.Name, in.Key)
		}
		key := m.Status.AgentKey
		message := fmt.Sprintf("the operator approved key %.16s", key)
		return a.Store.Record(m.Name, inventory.EventOperator, message, func(state *lifecycle.State) error {
			if key == "" || state.AgentKey != key {
				return conflictf("%s has no agent to approve yet; boot it from the network first", m.Name)
			}
			state.Approved = true
			return nil
		})
	})
}

// act runs an action on a machine, and returns the machine as it is afterwards.
func (a *API) act(name string, action func(inventory.MachineView) error) (inventory.MachineView, error) {
	m, err := a.machine(name)
	if err == nil {
		err = action(m)
	}
	if err != nil {
		return inventory.MachineView{}, err
	}
	if after, err := a.machine(name); err == nil {
		return after, nil
	}
	m.Status = inventory.MachineStatus{Phase: inventory.PhaseRetired} // A dropped machine is forgotten once it is removed.
	return m, nil
}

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
		return inventory.PowerStatus{}, huma.Error422UnprocessableEntity("netboot goes with the action on or cycle, and not with off")
	}
	status, err := a.Power.Switch(m.Machine, in.Body)
	return status, powerError(m.Name, err)
}

func powerError(subject string, err error) error {
	if err == nil {
		return nil
	}
	return badGateway(fmt.Errorf("%s: %w", subject, err))
}
