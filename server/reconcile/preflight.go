package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// maxClockSkew is far below what upsets certificates, and above any request's delay.
const maxClockSkew = 30 * time.Second

// Preflight warns of what would keep a rack's cluster from forming. The rack need not be the
// stored one. The checks use what the machines have reported so far.
func (ms *Membership) Preflight(ctx context.Context, rack *inventory.Rack) (warnings []inventory.Problem) {
	if rack.Kubernetes == nil {
		return nil
	}
	warn := func(path, subject string, err error) {
		if err != nil {
			warnings = append(warnings, inventory.Problem{Path: path, Message: subject + ": " + err.Error(), Warning: true})
		}
	}
	topology := rack.Topology()
	for i, m := range rack.Machines {
		c := ms.agents.candidate(m)
		if rack.KubernetesOf(m) != nil && !c.state.InCluster || topology.RunsEtcd(m) && !c.state.InEtcd {
			warn(fmt.Sprintf("machines[%d]", i), m.Name+" would not join", c.preflight(rack))
		}
	}
	if record, err := ms.store.Cluster(); err == nil && !record.Started() && topology.Endpoint != (inventory.Endpoint{}) {
		warn("kubernetes.endpoint", "no cluster would be started", checkEndpointUnused(ctx, topology.Endpoint.At(topology.Address)))
	}
	return warnings
}

// preflight says what the operator must fix before the machine can join.
func (c candidate) preflight(rack *inventory.Rack) error {
	on, hardware := c.state.Installation, c.state.Hardware
	reinstall := func(how string) error {
		return fmt.Errorf("it was installed %s; reinstall it with `pilotlight replace %s`", how, c.Name)
	}
	holdsKeys := c.Has(inventory.ControlPlane) || rack.Topology().RunsEtcd(c.Machine)
	pinErr := lifecycle.CheckPins(c.Machine, c.state)
	switch {
	case pinErr != nil && hardware != nil:
		return pinErr
	case !c.state.Installed() && hardware != nil:
		disk, err := c.Disk.Select(*hardware)
		if err != nil {
			return err
		}
		return hardware.Fit(disk)
	case !c.state.Installed() || on == nil:
		return nil // The rest is known only of an installed system.
	case on.Kubernetes != rack.Kubernetes.Version:
		return reinstall("without Kubernetes " + rack.Kubernetes.Version)
	case slices.ContainsFunc(rack.DutiesOf(c.Machine), func(duty inventory.Duty) bool { return !c.state.Has(duty) }),
		c.state.Has(inventory.DutyControlPlane) && !c.Has(inventory.ControlPlane):
		return reinstall("for other roles, or another endpoint")
	case holdsKeys && c.Address.IsValid() && c.Address != on.Address:
		return reinstall("with the address " + on.Address.String())
	case c.Has(inventory.ControlPlane) && c.waiter.cpus == 1:
		return errors.New("it has one processor, and a control plane needs two")
	case c.waiter.skew.Abs() > maxClockSkew:
		return inventory.CauseClockSkew.Errorf("its clock and the appliance's are more than 30 s apart")
	case on.Address.IsValid() && len(c.waiter.addresses) > 0 && !slices.Contains(c.waiter.addresses, on.Address):
		return fmt.Errorf("none of its interfaces has its address, %s; check its cables and its interfaces in the rack file", on.Address)
	case holdsKeys && !lifecycle.MayHaveKeys(rack, c.Machine, c.state):
		return inventory.CauseNeedsApproval.Errorf("it gets the cluster's keys once you run `pilotlight approve %s`, "+
			"since no pinned serial vouches for it", c.Name)
	}
	return nil
}
