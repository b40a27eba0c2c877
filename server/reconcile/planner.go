package reconcile

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/server/fleet"
	"github.com/pilotlight/pilotlight/server/trust"
)

// recheckInterval catches what a machine may wait for outside its own state: time, assets, and an upgrade.
const recheckInterval = 2 * time.Second

var idle = protocol.Step{Kind: protocol.Idle}

// ErrNotAgent refuses a key that speaks for no machine.
var ErrNotAgent = errors.New("not the enrolled agent of any machine")

// Planner records what agents report, and decides their next steps.
type Planner struct {
	*Loop
	Authority *trust.Authority
	// Address is where machines reach the machine API, and StatusPage says where that page is.
	Address    netip.AddrPort
	StatusPage func() string
	// CheckUnused returns nil if no cluster answers at an endpoint.
	CheckUnused func(context.Context, inventory.Endpoint) error

	// vrrp caches the VRRP secret.
	vrrp atomic.Pointer[string]
}

// An Agent is a caller that has shown a certificate of the appliance's authority.
type Agent struct {
	Name, Key   string
	Certificate *x509.Certificate
}

// A Call is one request of an agent. Every read and write checks the key again, since another enrolment can revoke it at any moment.
type Call struct {
	*Planner
	fleet.Call
	certificate *x509.Certificate
	// tried is the pass after which the cluster was last asked about this call. A failure is retried only after another.
	tried *pass
	// recheck and awaitsAPI say what else the last answer waits for, so that no other machine's progress need wake the call.
	recheck, awaitsAPI bool
	// permit is the machine's when the call came.
	permit *lifecycle.Permit
}

// Receive records a report. An installed machine's agent then counts as waiting, until [Call.End].
func (p *Planner) Receive(agent Agent, report protocol.Report) (*Call, error) {
	c := &Call{Planner: p, Call: fleet.Call{Name: agent.Name, Key: agent.Key, Report: report}, certificate: agent.Certificate}
	if !report.Now.IsZero() {
		c.Skew = time.Until(report.Now)
	}
	if c.dismissed() {
		return c, nil
	}
	if err := c.record(); err != nil {
		return nil, err
	}
	c.permit = p.Store.State(c.Name).Permit
	if !report.Live {
		p.Agents.Arrive(&c.Call)
		// An idle member calls twice a minute, and those calls need no pass.
		if !report.InCluster && p.Store.Rack().Kubernetes != nil || p.Store.State(c.Name).Busy() {
			p.Schedule.PassNow()
		}
	}
	return c, nil
}

// End says that the agent waits no longer.
func (c *Call) End() { c.Agents.Leave(&c.Call) }

// Next is the only function that decides what an agent does. It goes by the report, the stored facts and the
// last pass's view of the cluster. No step is queued or stored: one that is lost is due again at the next call.
func (c *Call) Next(ctx context.Context) (protocol.Step, error) {
	if c.dismissed() {
		return c.leaveStep(), nil
	}
	if c.wipes() {
		return c.wipeStep()
	}
	rack := c.Store.Rack()
	m, err := c.machine()
	if err != nil {
		return idle, err
	}
	if c.predates(m.State) {
		return idle, nil
	} else if c.Report.Live {
		return c.installStep(rack, m.Machine, m.State)
	}
	if step, due := c.configureStep(m); due {
		return step, nil
	}
	if step, due := c.reissueStep(); due {
		return step, nil
	}
	c.recheck = false
	if step, due := c.quietStep(rack, m); due {
		return step, nil
	}
	p := c.latest.Load()
	if m.Call != &c.Call || p == c.tried || p.view == nil ||
		p.view.Rack.OS.Version != rack.OS.Version || !sameClusterSettings(p.view.Rack, rack) {
		return idle, nil
	}
	// The step is built from the pass's rack, so the machine's entry must be from there too.
	entry, listed := p.index.ByName(c.Name)
	if !listed {
		return idle, nil
	}
	c.tried, c.awaitsAPI, m.Machine = p, false, entry
	if m.State.Busy() {
		return c.upkeep.Step(ctx, p.view, m.Machine), nil
	}
	return c.joinStep(ctx, p, m), nil
}

// predates is true of a live agent's call that was already waiting when an erase was permitted. The connection may have
// outlived its machine, so the agent must call afresh. Only that shows that the BMC need not restart the machine.
func (c *Call) predates(state lifecycle.State) bool {
	return c.Report.Live && state.Permit != nil && !reflect.DeepEqual(state.Permit, c.permit)
}

// Await blocks until there is a step, or a new status for the machine's console, for [protocol.MaxWait] at most.
// It holds no large value itself: with those, each waiting agent would keep 64 KiB of stack.
func (c *Call) Await(ctx context.Context) (*protocol.Step, error) {
	defer c.End()
	timeout := time.After(protocol.MaxWait)
	for {
		own, shared, latest := c.Store.StateChanged(c.Name), c.sharedChanged(), c.latest.Load()
		step, err := c.nextWithStatus(ctx)
		if err != nil || step.Kind != protocol.Idle || c.Report.Shown != "" && c.Report.Shown != step.Status ||
			c.predates(c.Store.State(c.Name)) {
			return step, err
		}
		var recheck <-chan time.Time
		if c.recheck {
			recheck = time.After(recheckInterval)
		}
		select {
		case <-own:
		case <-shared:
		case <-c.passOfInterest(latest):
		case <-recheck:
		case <-timeout:
			return step, nil
		case <-ctx.Done():
			return step, nil
		}
	}
}

func (c *Call) nextWithStatus(ctx context.Context) (*protocol.Step, error) {
	step, err := c.Next(ctx)
	step.Status = cmp.Or(step.Status, c.status())
	return &step, err
}

// sharedChanged returns a channel that is closed at the next change, beyond the machine's own state, that may concern it.
func (c *Call) sharedChanged() <-chan struct{} {
	if m, _ := c.Store.Machine(c.Name); fleet.IsCore(m) {
		return c.Store.Changed() // A balancer's settings have the other machines' addresses.
	}
	return c.Store.SharedChanged()
}

// passOfInterest returns a channel that is closed by the first pass after p that may have a step for the call, or nil if none may.
func (c *Call) passOfInterest(p *pass) <-chan struct{} {
	m, _ := c.Store.Machine(c.Name)
	switch state := c.Store.State(c.Name); {
	case c.Report.Live:
		return nil
	case fleet.IsCore(m) || state.Busy():
		return p.superseded
	case state.InCluster || c.Store.Rack().KubernetesOf(m) == nil || c.awaitsAPI && !p.cluster.Ready:
		return p.outdated
	}
	return p.superseded
}

func (c *Call) machine() (fleet.Machine, error) {
	entry, listed := c.Store.Machine(c.Name)
	m := c.Machine(entry)
	if !listed || m.State.AgentKey != c.Key {
		return m, ErrNotAgent
	}
	return m, nil
}

// status is what the machine's console should say.
func (c *Call) status() string {
	state := c.Store.State(c.Name)
	if state.Phase == inventory.PhaseWaiting || state.Phase == inventory.PhaseFailed ||
		state.Phase == inventory.PhaseInstalling || state.Busy() {
		return fmt.Sprintf("%s: %s", state.Phase, state.Message)
	}
	return string(state.Phase)
}

// dismissed is true of a system that has been taken out of the cluster.
func (c *Call) dismissed() bool { return !c.Report.Live && c.Key == c.Store.State(c.Name).DismissedKey }

// leaveStep powers a dismissed system off, so that it lets go of its address, unless its hardware is to be installed again.
func (c *Call) leaveStep() protocol.Step {
	m, _ := c.Store.Machine(c.Name)
	if state := c.Store.State(c.Name); state.Phase == inventory.PhaseNew && slices.Contains(m.MACs, state.BootMAC) {
		return protocol.Step{Kind: protocol.Yield, Status: "replaced: boot it from the network"}
	}
	return protocol.Step{Kind: protocol.Leave, Status: string(inventory.PhaseRetired)}
}

// reissueStep has a new certificate for an agent whose own ends before the authority does.
func (c *Call) reissueStep() (step protocol.Step, due bool) {
	justTried := c.Report.Result != nil && c.Report.Result.Step == protocol.Reissue
	if c.Report.Running == nil || justTried || !c.certificate.NotAfter.Before(c.Authority.Certificate().NotAfter) {
		return idle, false
	}
	certificate, err := c.Authority.SignAgent(c.Name, c.certificate.PublicKey)
	identity := protocol.Identity{Certificate: certificate, CA: string(c.Authority.PEM())}
	return protocol.Step{Kind: protocol.Reissue, Identity: identity}, err == nil
}

// ErrNotRestoring refuses a snapshot.
var ErrNotRestoring = errors.New("only a member of etcd that is being restored gets a snapshot")

// Snapshot gives all the cluster's data to a machine that holds it already, and only while that machine is being restored.
func (p *Planner) Snapshot(agent Agent) (*os.File, error) {
	rack, state := p.Store.Rack(), p.Store.State(agent.Name)
	m, listed := p.Store.Machine(agent.Name)
	if !listed || state.AgentKey != agent.Key || state.Chore.Kind != inventory.ChoreRestore ||
		!lifecycle.HoldsEtcd(rack.Topology(), state) || !lifecycle.MayHaveKeys(rack, m, state) {
		return nil, ErrNotRestoring
	}
	return p.upkeep.Snapshots.Files.Open(state.Chore.Snapshot)
}
