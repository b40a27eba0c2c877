package reconcile

import (
	"context"
	"errors"
	"net/netip"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/platform/kube"
)

// These checks ask the live cluster whether it can do without a machine.
// Stored phases cannot say, since they are not updated while the API is down.

// triedAsControlPlane is also true of a machine whose join was interrupted, and may have left a member in etcd.
func triedAsControlPlane(state lifecycle.State) bool {
	return state.Has(inventory.DutyControlPlane) && (state.InCluster || !state.BootstrapAt.IsZero())
}

func mayHoldEtcd(rack *inventory.Rack, state lifecycle.State) bool {
	return state.InEtcd || len(rack.Topology().Etcd) == 0 && triedAsControlPlane(state)
}

// mayBeControlPlane goes by the roles for a system that was only found on a disk, as does mayHoldEtcd.
func (c candidate) mayBeControlPlane() bool {
	return triedAsControlPlane(c.state) || c.state.Unmanaged() && c.Has(inventory.ControlPlane)
}

func (c candidate) mayHoldEtcd(rack *inventory.Rack) bool {
	topology := rack.Topology()
	byRole := topology.RunsEtcd(c.Machine) || len(topology.Etcd) == 0 && c.Has(inventory.ControlPlane)
	return mayHoldEtcd(rack, c.state) || c.state.Unmanaged() && byRole
}

// canLose returns nil if the cluster survives the machine's replacement or removal, which takes the machine out of etcd first.
func (u *Upkeep) canLose(ctx context.Context, rack *inventory.Rack, c candidate) error {
	if !c.mayBeControlPlane() && !c.mayHoldEtcd(rack) {
		return nil
	}
	record, err := u.store.Cluster()
	if err != nil || c.state.Unmanaged() && !record.Initialised() {
		return err
	}
	others, addr := otherControlPlanes(u.store, rack, c.Machine), u.store.Address(c.Machine)
	if c.mayBeControlPlane() {
		switch {
		case !record.Initialised() && (c.state.InCluster || c.state.Bootstrapping(time.Now())):
			return errors.New("it is initialising the cluster")
		case !record.Initialised() && !c.state.InEtcd:
			return nil // Its attempt failed, so there is no cluster to lose.
		case !record.Initialised():
		case len(others) == 0:
			return errors.New("it is the only control plane; add another first")
		case addr == record.Address:
			return errors.New("its address is the endpoint")
		}
	}
	if err := u.agents.joinUnderWay(rack, c.Name); err != nil {
		return err
	}
	cluster, err := u.conn.open()
	if err != nil {
		return err
	}
	if c.mayHoldEtcd(rack) {
		if err := cluster.Etcd(otherEtcdMembers(u.store, rack, c.Name)).CanLose(ctx, addr); err != nil {
			return err
		}
	}
	if c.state.IsControlPlane() || c.state.Unmanaged() && c.Has(inventory.ControlPlane) {
		return checkAnotherAPIServer(ctx, rack, cluster, others)
	}
	return nil
}

func checkAnotherAPIServer(ctx context.Context, rack *inventory.Rack, cluster *kube.Cluster, controlPlanes []netip.Addr) error {
	for _, addr := range controlPlanes {
		if cluster.Answers(ctx, netip.AddrPortFrom(addr, rack.Topology().BindPort)) == nil {
			return nil
		}
	}
	return errors.New("no other control plane answers")
}

// canLoseBalancer applies only to a removal. A replaced load balancer comes back without the API.
func (u *Upkeep) canLoseBalancer(ctx context.Context, rack *inventory.Rack, c candidate) error {
	cluster, err := u.conn.Get()
	if errors.Is(err, ErrNoCluster) || !c.state.Has(inventory.DutyHAProxy) {
		return nil
	} else if err != nil {
		return err
	}
	endpoint, addr := u.store.Endpoint()
	if u.store.Address(c.Machine) == addr {
		return errors.New("its address is the endpoint")
	}
	for _, m := range rack.Topology().Balancers {
		if m.Name != c.Name && cluster.Answers(ctx, netip.AddrPortFrom(u.store.Address(m), endpoint.Port())) == nil {
			return nil
		}
	}
	return errors.New("no other load balancer answers")
}
