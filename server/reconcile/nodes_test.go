package reconcile

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/server/fleet"
)

func TestOnlyARetiredMachinesDeadNodeIsDeleted(t *testing.T) {
	f, dead := newFixture(t), lifecycle.Node{NotReady: errors.New("its kubelet is silent")}
	must(t, errors.Join(f.Store.Retire("cp2", "removed"), f.Store.Retire("w1", "removed")))
	f.amend("cp1", func(state *lifecycle.State) { state.Phase, state.InCluster = inventory.PhaseJoining, false })
	api := new(deletedNodes)
	f.reconcileNodes(t.Context(), &fleet.View{
		Rack: f.Store.Rack(), Cluster: &fleet.Cluster{Kubernetes: api},
		Nodes: map[string]lifecycle.Node{"cp1": dead, "cp2": {}, "w1": dead, "stranger": dead},
	})
	if !slices.Equal(api.names, []string{"w1"}) {
		t.Errorf("deleted %v", api.names)
	}
}

type deletedNodes struct {
	fleet.Kubernetes
	names []string
}

func (d *deletedNodes) DeleteNode(_ context.Context, name string) error {
	d.names = append(d.names, name)
	return nil
}

func (*deletedNodes) ApproveKubelets(context.Context, func(string) []netip.Addr) (map[string]error, error) {
	return map[string]error{}, nil
}
