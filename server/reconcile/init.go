package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/plan"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/server/fleet"
)

const (
	// gatherTimeout is how long a control plane waits for others that are about to be ready. It is about what a join takes.
	gatherTimeout = 30 * time.Second
	// minStackedFounders is the least with which etcd outlives one. Two would need each other.
	minStackedFounders = 3
)

// initStep has the founders run kubeadm init, once in each attempt. Each runs all of it, so the
// cluster is whole when any one has finished. Those that fail, or come too late, then join.
func (c *Call) initStep(ctx context.Context, p *pass, m fleet.Machine) (none protocol.Step, err error) {
	rack := p.view.Rack
	if p.initBlocked != nil {
		return none, delay{p.initBlocked}
	}
	// The etcd of a founder that is leaving may still run, and must not be needed for a quorum.
	if err := c.ChoreUnderWay(rack, func(m inventory.Machine) bool { return c.Store.Cluster().Founding(m.Name) }); err != nil {
		return none, delay{fmt.Errorf("cannot initialise the cluster yet: %w", err)}
	}
	if !slices.Contains(c.Store.Cluster().InitDue, m.Name) {
		if err := c.beginAttempt(ctx, rack, m); err != nil {
			return none, err
		}
	}
	cluster, err := c.Open()
	if err != nil {
		return none, err
	}
	record := c.Store.Cluster()
	step, err := cluster.InitStep(rack, m.Machine, m.State.Installation.Address, c.Assets.EtcdVersion(rack), c.founding(rack, record))
	if err != nil {
		return none, err
	}
	// A member that has run, and is reset, has forgotten its votes. So no attempt's step is sent twice.
	err = c.Store.UpdateCluster(func(record *lifecycle.Cluster) error {
		if !slices.Contains(record.InitDue, m.Name) {
			return delay{errors.New("the attempt to initialise the cluster has just ended")}
		}
		record.InitDue, record.Settings = collect.Without(record.InitDue, m.Name), plan.ClusterSettings(rack)
		return nil
	})
	if err != nil {
		return none, err
	}
	message := "initialising the cluster"
	if others := collect.Without(record.Founders, m.Name); len(others) > 0 {
		message += " with " + strings.Join(others, ", ")
	}
	return protocol.Step{Kind: protocol.Init, Kubeadm: step}, c.recordJoin(rack, m, protocol.Init, message)
}

// founding is zero unless the founders have a stacked etcd to form.
func (c *Call) founding(rack *inventory.Rack, record lifecycle.Cluster) (founding lifecycle.Founding) {
	if len(record.Founders) > 1 && len(rack.Topology().Etcd) == 0 {
		founding = lifecycle.Founding{Members: map[string]netip.Addr{}, Token: fmt.Sprint("pilotlight-", record.Attempt)}
		for _, name := range record.Founders {
			m, _ := c.Store.Machine(name)
			founding.Members[name] = c.Store.Address(m)
		}
	}
	return founding
}

// beginAttempt makes kubeadm init due on m and the other founders.
func (c *Call) beginAttempt(ctx context.Context, rack *inventory.Rack, m fleet.Machine) error {
	owner, record := rack.Topology().Owner, c.Store.Cluster()
	begin := func(founders []string) func(*lifecycle.Cluster) {
		return func(record *lifecycle.Cluster) {
			record.Founders, record.InitDue, record.Attempt = founders, founders, record.Attempt+1
		}
	}
	switch {
	case len(record.Founders) > 0 && !record.Founding(m.Name) && owner != m.Name:
		return awaitingFounders(record.Founders)
	case owner != "" && owner != m.Name:
		return delay{fmt.Errorf("waiting for %s, whose address is the endpoint", owner)}
	case len(record.Founders) == 0:
		founders, err := c.chooseFounders(rack, m)
		if err != nil {
			return err
		}
		return c.claimCluster(ctx, rack, begin(founders))
	}
	if err := c.checkAttemptFailed(record, m.Name); err != nil {
		return err
	}
	// What answers at the endpoint now is the attempt that failed. With the same founders, the new one
	// gets a quorum only by resetting enough of them to end that. m is new among them only if it succeeds the owner.
	return c.Store.UpdateCluster(func(record *lifecycle.Cluster) error {
		begin(collect.Unique(append(slices.Clone(record.Founders), m.Name)))(record)
		return nil
	})
}

func awaitingFounders(names []string) error {
	return delay{fmt.Errorf("waiting for %s to start the Kubernetes API; if %s cannot, `pilotlight install %[2]s --erase` lets the others",
		strings.Join(names, ", "), names[0])}
}

// chooseFounders returns the control planes that are ready, after a short wait for any that nearly are.
func (c *Call) chooseFounders(rack *inventory.Rack, first fleet.Machine) ([]string, error) {
	var ready, expected []string
	waited := time.Since(first.State.DiskBootAt)
	for _, entry := range rack.Topology().ControlPlanes {
		m := c.Machine(entry)
		installing := m.State.Phase == inventory.PhaseInstalling || m.State.Phase == inventory.PhaseInstalled
		switch {
		case m.Name == first.Name || c.readyToJoin(rack, m):
			ready = append(ready, m.Name)
		case m.Call != nil || !lifecycle.MayHaveKeys(rack, entry, m.State):
		case c.Agents.SeenRecently(m.Name), installing && waited >= 0 && waited < gatherTimeout:
			expected = append(expected, m.Name)
		}
	}
	switch tooFew := func(n int) bool { return len(rack.Topology().Etcd) == 0 && n < minStackedFounders }; {
	case len(expected) > 0 && !tooFew(len(ready)+len(expected)):
		c.Schedule.Retry()
		return nil, delay{errors.New("waiting a moment for the other control planes, to start the cluster with them")}
	case tooFew(len(ready)):
		return []string{first.Name}, nil
	}
	return ready, nil
}

// checkAttemptFailed returns nil if no founder can still finish, and all are free to begin again.
// One that is silent may have a cluster, so only the operator can give it up.
func (c *Call) checkAttemptFailed(record lifecycle.Cluster, caller string) error {
	for _, name := range collect.Without(record.Founders, caller) {
		entry, _ := c.Store.Machine(name)
		switch m := c.Machine(entry); {
		case m.State.InCluster || !m.Idle && !slices.Contains(record.InitDue, name):
			return awaitingFounders([]string{name})
		case time.Now().Before(m.State.RetryAt()):
			c.Schedule.PassBy(m.State.RetryAt())
			return delay{fmt.Errorf("waiting to try again with %s", name)}
		}
	}
	return nil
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
