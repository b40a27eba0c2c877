package reconcile

import (
	"context"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// desk is where installed machines wait for a step. An agent
// waits only when it is idle, so a step that is lost on the way, or cut short by
// a crash on either side, is simply due again when the agent comes back.
type desk struct {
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
func (l *Loop) Await(ctx context.Context, machine, key string, report protocol.Report) protocol.Step {
	d, w := &l.desk, waiter{key: key, step: make(chan protocol.Step, 1), taken: new(atomic.Bool), addresses: report.Addresses, cpus: report.CPUs}
	if !report.Now.IsZero() {
		w.skew = time.Until(report.Now)
	}
	d.mu.Lock()
	d.waiting[machine], d.lastSeen[machine] = w, time.Now()
	d.mu.Unlock()
	defer d.remove(machine, w)
	// A member with nothing to do calls twice a minute, which is worth no pass.
	if !report.InCluster || l.store.State(machine).Busy() {
		signal(l.wake)
	}

	select {
	case step := <-w.step:
		return step
	case <-ctx.Done():
		w.hand(func() protocol.Step { return idle })
		return <-w.step
	}
}

func (d *desk) waiter(machine string) (waiter, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	w, ok := d.waiting[machine]
	return w, ok && !w.taken.Load()
}

// heard reports whether the machine's agent has called as lately as an idle one does.
func (d *desk) heard(machine string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return time.Since(d.lastSeen[machine]) < protocol.MaxWait+15*time.Second
}

// hand gives w its one step, unless it has had that. Once next is called, w waits for what it returns.
func (w waiter) hand(next func() protocol.Step) {
	if w.taken.CompareAndSwap(false, true) {
		w.step <- next()
	}
}

func (d *desk) remove(machine string, w waiter) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.waiting[machine].taken == w.taken {
		delete(d.waiting, machine)
	}
}

// contactsInterval bounds how much of the agents' last calls a crash can lose.
const contactsInterval = 10 * time.Minute

// saveContacts writes when each agent last called, now and then and as the daemon stops.
func (l *Loop) saveContacts(ctx context.Context) {
	for running := true; running; {
		running = await(ctx, nil, time.After(contactsInterval))
		if err := l.store.SaveContacts(); err != nil {
			l.log.Error("cannot store when the machines were last seen", "component", "upkeep", "error", err)
		}
	}
}
