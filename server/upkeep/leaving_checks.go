package upkeep

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/server/fleet"
)

// These checks ask the live cluster whether it can do without a machine.
// Stored phases cannot say, since they are not updated while the API is down.

// mayBeControlPlane is also true of a machine whose join was interrupted, and may have left a member in etcd.
// For a system that was only found on a disk it goes by the roles, as does mayHoldEtcd.
func mayBeControlPlane(m fleet.Machine) bool {
	tried := m.State.Has(inventory.DutyControlPlane) && (m.State.InCluster || !m.State.BootstrapAt.IsZero())
	return tried || m.State.Unmanaged() && m.Has(inventory.ControlPlane)
}

// mayHoldEtcd is also true of a founder, which is a member before it has been told anything.
func (d *Departures) mayHoldEtcd(rack *inventory.Rack, m fleet.Machine) bool {
	topology, founder := rack.Topology(), slices.Contains(d.Store.Cluster().Founders, m.Name)
	return m.State.InEtcd || len(topology.Etcd) == 0 && (founder || mayBeControlPlane(m)) ||
		m.State.Unmanaged() && topology.RunsEtcd(m.Machine)
}

// canLose returns nil if the cluster survives the machine's replacement or removal, which takes the machine out of etcd first.
func (d *Departures) canLose(ctx context.Context, rack *inventory.Rack, m fleet.Machine) error {
	if !mayBeControlPlane(m) && !d.mayHoldEtcd(rack, m) {
		return nil
	}
	record := d.Store.Cluster()
	// A machine that was never given the keys can only claim to be in a cluster.
	neverTrusted := !m.State.Entrusted && !slices.Contains(record.Founders, m.Name) && !lifecycle.MayHaveKeys(rack, m.Machine, m.State)
	if (m.State.Unmanaged() || neverTrusted && !record.EtcdBegun) && !record.Initialised() {
		return nil
	}
	others := d.OtherControlPlanes(rack, m.Name)
	if mayBeControlPlane(m) || record.Founding(m.Name) {
		switch {
		case !record.Initialised() && slices.ContainsFunc(append([]string{m.Name}, record.Founders...), d.initialises):
			return errors.New("the cluster is being initialised")
		case !record.Initialised() && !m.State.InEtcd:
			return nil // Its attempt failed, so there is no cluster to lose.
		case !record.Initialised():
		case len(others) == 0:
			return errors.New("it is the only control plane; add another first")
		case d.Store.Address(m.Machine) == record.Address:
			return errors.New("its address is the endpoint")
		}
	}
	if err := d.JoinUnderWay(rack, m.Name); err != nil {
		return err
	}
	cluster, err := d.Open()
	if err != nil {
		return err
	}
	if d.mayHoldEtcd(rack, m) {
		if err := d.Etcd(&fleet.View{Rack: rack, Cluster: cluster}, m.Machine).CheckQuorum(ctx, fleet.Removed); err != nil {
			return err
		}
	}
	serves := m.State.IsControlPlane() || m.State.Unmanaged() && m.Has(inventory.ControlPlane)
	if serves && !d.anyStandsIn(ctx, cluster, others, rack.Topology().BindPort) {
		return errNoOtherAnswers
	}
	return nil
}

func (d *Departures) initialises(name string) bool {
	state := d.Store.State(name)
	return state.InCluster || state.Bootstrapping(time.Now())
}

// canLoseBalancer applies only to a removal. A replaced load balancer comes back without the API, so the only one may be replaced.
func (d *Departures) canLoseBalancer(ctx context.Context, rack *inventory.Rack, m fleet.Machine) error {
	cluster, err := d.Cluster()
	if errors.Is(err, lifecycle.ErrNoCluster) || !m.State.Has(inventory.DutyHAProxy) {
		return nil
	} else if err != nil {
		return err
	}
	endpoint, addr := d.Store.Endpoint()
	if d.Store.Address(m.Machine) == addr {
		return errors.New("its address is the endpoint")
	}
	if !d.anyStandsIn(ctx, cluster, d.otherBalancers(rack, m.Name), endpoint.Port()) {
		return errNoOtherBalancer
	}
	return nil
}
