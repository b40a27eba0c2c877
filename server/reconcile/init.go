package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/server/fleet"
)

// initStep goes to the first control plane that is ready. After that, only the same machine may try again.
func (c *Call) initStep(ctx context.Context, p *pass, m fleet.Machine, record lifecycle.Cluster) (none protocol.Step, err error) {
	rack := p.view.Rack
	switch owner := rack.Topology().Owner; {
	case record.Initialiser != "" && record.Initialiser != m.Name:
		return none, delay{fmt.Errorf(
			"waiting for the Kubernetes API, which only %s may start; if it cannot, `pilotlight install %[1]s --erase` lets another",
			record.Initialiser)}
	case owner != "" && owner != m.Name:
		return none, delay{fmt.Errorf("waiting for %s, whose address is the endpoint", owner)}
	case p.initBlocked != nil:
		return none, delay{p.initBlocked}
	case record.Initialiser == "": // On a retry, what answers at the endpoint is the attempt that failed.
		if err := c.claimCluster(ctx, rack, func(record *lifecycle.Cluster) { record.Initialiser = m.Name }); err != nil {
			return none, err
		}
	}
	cluster, err := c.Open()
	if err != nil {
		return none, err
	}
	step, err := cluster.InitStep(rack, m.Machine, m.State.Installation.Address, c.Assets.EtcdVersion(rack))
	if err != nil {
		return none, err
	}
	return protocol.Step{Kind: protocol.Init, Kubeadm: step}, c.recordJoin(rack, m, protocol.Init, "initialising the cluster")
}

// claimCluster records a claim to build the cluster, unless anything suggests that a cluster exists already.
func (c *Call) claimCluster(ctx context.Context, rack *inventory.Rack, claim func(*lifecycle.Cluster)) error {
	endpoint, addr := c.Store.Endpoint()
	if endpoint == (inventory.Endpoint{}) {
		return errors.New("the endpoint is the load balancer's address, and the load balancer has no address yet")
	}
	// A silent endpoint proves nothing, so the store and the machines' reports are asked too.
	err := c.CheckNoUnknownCluster(rack)
	if err == nil {
		err = c.CheckUnused(ctx, endpoint.At(addr))
	}
	if err != nil {
		return inventory.CauseSecondCluster.Errorf("refusing to start a second cluster: %v", err)
	}
	// If the agent has hung up, the probe may have been cut short, and it is never made again.
	image, err := c.Assets.OwnImage()
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return err
	}
	return c.Store.UpdateCluster(func(record *lifecycle.Cluster) error {
		if !sameClusterSettings(c.Store.Rack(), rack) {
			return errRackChanged
		}
		record.BeganAt = cmp.Or(record.BeganAt, time.Now().UTC())
		record.Endpoint, record.Address, record.ControllerImage = endpoint, addr, image
		record.ControllerBuild = c.Target(rack).Build
		claim(record)
		return nil
	})
}

// sameClusterSettings ignores workers and groups, so that frequent edits to them delay no join and no upkeep.
func sameClusterSettings(a, b *inventory.Rack) bool {
	settings := func(r *inventory.Rack) []any {
		return []any{r.Name, r.Enrolment, r.Network, r.Kubernetes, r.Topology()}
	}
	return a == b || reflect.DeepEqual(settings(a), settings(b))
}
