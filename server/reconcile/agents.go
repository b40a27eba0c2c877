package reconcile

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/inventory/store"
)

// WaitingAgents holds the agents of installed machines while they wait for a step. An agent
// waits only when it is idle, so a step that is lost on the way, or cut short by
// a crash on either side, is simply due again when the agent comes back.
type WaitingAgents struct {
	store   *store.Store
	log     *slog.Logger
	passDue chan struct{}

	mu      sync.Mutex
	waiting map[string]waiter
	// lastSeen is when each agent last began to wait.
	lastSeen map[string]time.Time
}

var idle = protocol.Step{Kind: protocol.Idle}

type waiter struct {
	// key is the agent's. A step is for that agent, not for whoever has the name by then.
	key  string
	step chan protocol.Step
	// taken is set by whichever comes first: the loop with a step, or the end of the wait.
	taken *atomic.Bool

	// skew is how far ahead the machine's clock is, and addresses are its interfaces'.
	skew      time.Duration
	addresses []netip.Addr
	cpus      int
}

// Await blocks until the loop has a step for the agent with that key, or ctx ends.
func (a *WaitingAgents) Await(ctx context.Context, machine, key string, report protocol.Report) protocol.Step {
	w := waiter{key: key, step: make(chan protocol.Step, 1), taken: new(atomic.Bool), addresses: report.Addresses, cpus: report.CPUs}
	if !report.Now.IsZero() {
		w.skew = time.Until(report.Now)
	}
	a.mu.Lock()
	a.waiting[machine], a.lastSeen[machine] = w, time.Now()
	a.mu.Unlock()
	defer a.remove(machine, w)
	// An idle member calls twice a minute, and those calls need no pass.
	if !report.InCluster || a.store.State(machine).Busy() {
		signal(a.passDue)
	}

	select {
	case step := <-w.step:
		return step
	case <-ctx.Done():
		w.deliver(func() protocol.Step { return idle })
		return <-w.step
	}
}

func (a *WaitingAgents) waiter(machine string) (waiter, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	w, ok := a.waiting[machine]
	return w, ok && !w.taken.Load()
}

// seenRecently reports whether the machine's agent has called within the polling interval of an idle agent.
func (a *WaitingAgents) seenRecently(machine string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return time.Since(a.lastSeen[machine]) < protocol.MaxWait+15*time.Second
}

// deliver gives w a step, unless w already has one or has stopped waiting. Once next is called, w waits for its result.
func (w waiter) deliver(next func() protocol.Step) {
	if w.taken.CompareAndSwap(false, true) {
		w.step <- next()
	}
}

func (a *WaitingAgents) remove(machine string, w waiter) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.waiting[machine].taken == w.taken {
		delete(a.waiting, machine)
	}
}

// contactsInterval bounds how much of the agents' last calls a crash can lose.
const contactsInterval = 10 * time.Minute

// saveContacts stores when each agent last called, periodically and when the daemon stops.
func (a *WaitingAgents) saveContacts(ctx context.Context) {
	for running := true; running; {
		running = await(ctx, nil, time.After(contactsInterval))
		if err := a.store.SaveContacts(); err != nil {
			a.log.Error("cannot store when the machines were last seen", "component", "upkeep", "error", err)
		}
	}
}

// candidate is a machine that may be due a step.
type candidate struct {
	inventory.Machine
	state  lifecycle.State
	waiter waiter
	// present is true if the machine's agent is waiting for a step, and idle if the machine is also free to join the cluster.
	present, idle bool
}

func (a *WaitingAgents) candidate(m inventory.Machine) (c candidate) {
	// In this order, the state includes what the waiting agent last reported.
	c.waiter, c.present = a.waiter(m.Name)
	c.state = a.store.State(m.Name)
	c.Machine, c.present = m, c.present && c.waiter.key == c.state.AgentKey && c.state.Installed()
	c.idle = c.present && !c.state.InCluster && !c.state.Busy() && !a.store.IsDropped(m.Name)
	return c
}

// joinUnderWay returns an error that names a joining control plane other than name, or nil if there is none.
func (a *WaitingAgents) joinUnderWay(rack *inventory.Rack, name string) error {
	for _, m := range rack.Topology().ControlPlanes {
		if other := a.candidate(m); m.Name != name && !other.idle && other.state.Bootstrapping(time.Now()) {
			return fmt.Errorf("%s is joining", m.Name)
		}
	}
	return nil
}
