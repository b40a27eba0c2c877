package reconcile

import (
	"context"
	"errors"
	"fmt"

	"github.com/pilotlight/pilotlight/inventory"
)

// Spare asks the cluster itself whether it can do without a machine that is about
// to be erased. Stored phases cannot say, since they stand still while the API is down.
func (l *Loop) Spare(ctx context.Context, m inventory.Machine) error {
	cluster, err := l.Cluster()
	if errors.Is(err, ErrNoCluster) || !triedAsControlPlane(l.store.State(m.Name)) {
		return nil
	} else if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	rack := l.store.Rack()
	chore := l.choreUnderWay(rack, isCore)
	switch others := l.controlPlanesBeside(rack, m); {
	case chore != nil:
		err = chore
	case len(others) == 0:
		err = errors.New("it is the only control plane")
	case len(rack.Topology().Etcd) == 0:
		err = cluster.Etcd(others).CanSpare(ctx, l.store.Address(m))
	default:
		_, err = cluster.Nodes(ctx)
	}
	if err != nil {
		return fmt.Errorf("%w, so %w", err, inventory.ErrClusterNeedsIt)
	}
	return nil
}
