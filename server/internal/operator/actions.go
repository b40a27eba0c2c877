package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

// installMachine permits the erase and then, if asked to, has the BMC start it.
func (a *API) installMachine(ctx context.Context, in *namedWith[wire.InstallRequest]) (inventory.MachineView, error) {
	return a.act(in.Name, func(m inventory.MachineView) error {
		if err := a.permitErase(ctx, m, in.Body); err != nil || !in.Body.Netboot || m.BMC == nil {
			return err
		}
		return powerError(m.Name+" will be erased if it boots from the network within the hour", a.Power.Netboot(m.Machine))
	})
}

type approveRequest struct {
	Name string `path:"name"`
	Key  string `query:"key" pattern:"^[0-9a-f]{16,64}$" patternDescription:"16 hex digits or more" doc:"The start of the status.agentKey that was checked. If another has enrolled since, the request is refused."`
}

func (a *API) approveMachine(_ context.Context, in *approveRequest) (inventory.MachineView, error) {
	return a.act(in.Name, func(m inventory.MachineView) error {
		if !strings.HasPrefix(m.Status.AgentKey, in.Key) {
			return conflictf("the agent of %s does not have the key %s; see `pilotlight explain %[1]s`", m.Name, in.Key)
		}
		return a.approve(m)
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
	return a.machine(name)
}

// permitErase allows one install on the machine's target disk, and on no other.
func (a *API) permitErase(ctx context.Context, m inventory.MachineView, request wire.InstallRequest) error {
	disk := m.Status.Disk
	switch {
	case !request.Erase:
		return huma.Error422UnprocessableEntity("erase must be true; a blank disk is installed without asking")
	case m.Status.Hardware == nil:
		return conflictf("%s has not reported its disks; boot it from the network first", m.Name)
	case disk == nil:
		_, err := m.Disk.Select(*m.Status.Hardware)
		return conflictf("%s has no target disk: %v", m.Name, err)
	case request.Disk != nil && !disk.SameAs(*request.Disk):
		return conflictf("the target disk of %s is now %s", m.Name, disk)
	case request.Disk != nil && (disk.Contents != request.Disk.Contents || disk.System != request.Disk.System):
		return conflictf("the disk of %s has changed since it was shown, and now holds %s", m.Name, cmp.Or(disk.Contents, "nothing"))
	case !m.Status.InstalledAt.IsZero():
		err := a.Loop.Spare(ctx, m.Machine)
		if err == nil {
			err = a.Store.Reopen(m.Name, *disk)
		}
		if errors.Is(err, inventory.ErrClusterNeedsIt) {
			return conflictf("%s: %v", m.Name, err)
		}
		return err
	}
	return a.Store.Record(m.Name, inventory.EventOperator, "the operator permitted erasing "+disk.String(), func(state *inventory.State) error {
		if state.Installed() {
			return conflictf("%s has just been installed", m.Name)
		}
		state.Grant(*disk, time.Now())
		return nil
	})
}

// approve vouches for the agent that is enrolled now.
func (a *API) approve(m inventory.MachineView) error {
	key := m.Status.AgentKey
	return a.Store.Record(m.Name, inventory.EventOperator, fmt.Sprintf("the operator approved key %.16s", key), func(state *inventory.State) error {
		if key == "" || state.AgentKey != key {
			return conflictf("%s has no agent to approve yet; boot it from the network first", m.Name)
		}
		state.Approved = true
		return nil
	})
}
