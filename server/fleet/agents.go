package fleet

import (
	"sync"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// Agents knows which installed machines' agents are waiting for a step. An agent waits only when it is idle,
// so a step that is lost on the way, or cut short by a crash on either side, is due again when the agent comes back.
type Agents struct {
	mu      sync.Mutex
	waiting map[string]*Call
	// lastSeen is when each agent last began to wait.
	lastSeen map[string]time.Time
}

// A Call is an agent's request for its next step.
type Call struct {
	// Key is the agent's. A step is for that agent, not for whoever has the machine's name by then.
	Name, Key string
	Report    protocol.Report
	// Skew is how far ahead the machine's clock is.
	Skew time.Duration
}

// Arrive makes call the one that waits for its machine, in place of any earlier call that the agent has given up.
func (a *Agents) Arrive(call *Call) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.waiting[call.Name], a.lastSeen[call.Name] = call, time.Now()
}

// Leave ends the wait, and can be repeated.
func (a *Agents) Leave(call *Call) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.waiting[call.Name] == call {
		delete(a.waiting, call.Name)
	}
}

// SeenRecently reports whether the machine's agent has called within the polling interval of an idle agent.
func (a *Agents) SeenRecently(name string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return time.Since(a.lastSeen[name]) < protocol.MaxWait+15*time.Second
}

// A Machine is an entry of the rack file, with what is known of it now.
type Machine struct {
	inventory.Machine
	State lifecycle.State
	// Call is nil unless the machine's installed agent is waiting for a step. Idle is true if the machine is also free to join.
	Call *Call
	Idle bool
}

// Machine looks up what is known of an entry.
func (f *Fleet) Machine(entry inventory.Machine) Machine {
	f.Agents.mu.Lock()
	call := f.Agents.waiting[entry.Name]
	f.Agents.mu.Unlock()
	// In this order, the state includes what the waiting agent last reported.
	m := Machine{Machine: entry, State: f.Store.State(entry.Name)}
	if call != nil && call.Key == m.State.AgentKey && m.State.Installed() {
		m.Call, m.Idle = call, !m.State.InCluster && !m.State.Busy() && !f.Store.IsDropped(m.Name)
	}
	return m
}
