package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/server/fleet"
)

// maxClockSkew is far below what upsets certificates, and above any request's delay.
const maxClockSkew = 30 * time.Second

// Preflight warns of what would keep a rack's cluster from forming. The rack need not be the
// stored one. The checks use what the machines have reported so far.
func (p *Planner) Preflight(ctx context.Context, rack *inventory.Rack) (warnings []inventory.Problem) {
	if rack.Kubernetes == nil {
		return nil
	}
	warn := func(path, subject string, err error) {
		if err != nil {
			warnings = append(warnings, inventory.Problem{Path: path, Message: subject + ": " + err.Error(), Warning: true})
		}
	}
	topology := rack.Topology()
	for i, entry := range rack.Machines {
		m := p.Machine(entry)
		if rack.KubernetesOf(entry) != nil && !m.State.InCluster || topology.RunsEtcd(entry) && !m.State.InEtcd {
			warn(fmt.Sprintf("machines[%d]", i), "it would not join", preflight(rack, m))
		}
	}
	if !p.Store.Cluster().Started() && topology.Endpoint != (inventory.Endpoint{}) {
		warn("kubernetes.endpoint", "no cluster would be started", p.CheckUnused(ctx, topology.Endpoint.At(topology.Address)))
	}
	return warnings
}

// preflight says what the operator must fix before the machine can join.
func preflight(rack *inventory.Rack, m fleet.Machine) error {
	on, hardware, call := m.State.Installation, m.State.Hardware, cmp.Or(m.Call, &fleet.Call{})
	reinstall := func(how string) error {
		return fmt.Errorf("it was installed %s; reinstall it with `pilotlight replace %s`", how, m.Name)
	}
	holdsKeys := m.Has(inventory.ControlPlane) || rack.Topology().RunsEtcd(m.Machine)
	pinErr := lifecycle.CheckPins(m.Machine, m.State)
	switch {
	case pinErr != nil && hardware != nil:
		return pinErr
	case !m.State.Installed() && hardware != nil:
		disk, err := m.Disk.Select(*hardware)
		if err != nil {
			return err
		}
		return hardware.Fit(disk)
	case !m.State.Installed() || on == nil:
		return nil // The rest is known only of an installed system.
	case on.Kubernetes != rack.Kubernetes.Version:
		return reinstall("without Kubernetes " + rack.Kubernetes.Version)
	case slices.ContainsFunc(rack.DutiesOf(m.Machine), func(duty inventory.Duty) bool { return !m.State.Has(duty) }),
		m.State.Has(inventory.DutyControlPlane) && !m.Has(inventory.ControlPlane):
		return reinstall("for other roles, or another endpoint")
	case holdsKeys && m.Address.IsValid() && m.Address != on.Address:
		return reinstall("with the address " + on.Address.String())
	case m.Has(inventory.ControlPlane) && call.Report.CPUs == 1:
		return errors.New("it has one processor, and a control plane needs two")
	case call.Skew.Abs() > maxClockSkew:
		return inventory.CauseClockSkew.Errorf("its clock and the appliance's are more than 30 s apart")
	case on.Address.IsValid() && len(call.Report.Addresses) > 0 && !slices.Contains(call.Report.Addresses, on.Address):
		return fmt.Errorf("none of its interfaces has its address, %s; check its cables and its interfaces in the rack file", on.Address)
	case holdsKeys && !lifecycle.MayHaveKeys(rack, m.Machine, m.State):
		return lifecycle.NotApproved(m.Name)
	}
	return nil
}
