package inventory

import "slices"

// Phase is where a machine is on its way.
type Phase string

// The phases, in the order that a machine meets them.
const (
	PhaseDiscovered Phase = "discovered" // not in the rack file
	PhaseNew        Phase = "new"
	PhaseInspecting Phase = "inspecting"
	PhaseWaiting    Phase = "waiting" // for the operator
	PhaseInstalling Phase = "installing"
	PhaseInstalled  Phase = "installed"
	PhaseJoining    Phase = "joining"
	PhaseReady      Phase = "ready"
	PhaseUpgrading  Phase = "upgrading"
	PhaseFailed     Phase = "failed"
	PhaseRetired    Phase = "retired"
)

// Phases returns them all, in the order that a machine meets them.
func Phases() []Phase {
	return []Phase{
		PhaseDiscovered, PhaseNew, PhaseInspecting, PhaseWaiting, PhaseInstalling, PhaseInstalled,
		PhaseJoining, PhaseReady, PhaseUpgrading, PhaseFailed, PhaseRetired,
	}
}

// Event is something that happened to a machine.
type Event string

// The steps of a network boot. EventDHCP is for any client but firmware and iPXE.
const (
	EventDHCP       Event = "dhcp"
	EventOffer      Event = "offer"
	EventLease      Event = "lease"
	EventBIOSLoader Event = "bios-loader"
	EventLoader     Event = "loader"
	EventIPXE       Event = "ipxe"
	EventScript     Event = "script"
	EventKernel     Event = "kernel"
	EventIgnition   Event = "ignition"
	EventStalled    Event = "stalled"
)

// Other events that leave the phase alone.
const (
	EventAlive      Event = "alive"
	eventAlarm      Event = "alarm"
	EventHardware   Event = "hardware"
	EventDelayed    Event = "delayed"
	EventRefused    Event = "refused"
	EventOperator   Event = "operator"
	EventPermit     Event = "permit"
	EventDiskBoot   Event = "disk-boot"
	EventMembership Event = "membership"
	EventConfigured Event = "configured"
	EventPower      Event = "power"
	EventChore      Event = "chore"
	EventRunning    Event = "running"
)

// Events that move a machine to another phase.
const (
	EventEnrolled   Event = "enrolled"
	EventHeld       Event = "held"
	EventInstall    Event = "install"
	EventInstalled  Event = "installed"
	EventRecognised Event = "recognised"
	EventJoin       Event = "join"
	EventReady      Event = "ready"
	EventFailed     Event = "failed"
	EventReopened   Event = "reopened"
	EventUpgrade    Event = "upgrade"
	// EventUpgraded is for a machine that is in no cluster, and so is never ready.
	EventUpgraded Event = "upgraded"
	eventRetired  Event = "retired"
)

// transitions is the whole lifecycle. An event that is not listed leaves the
// phase alone.
var transitions = map[Event]struct {
	from []Phase
	to   Phase
}{
	EventEnrolled:   {[]Phase{PhaseNew, PhaseWaiting, PhaseInstalling, PhaseFailed}, PhaseInspecting},
	EventHeld:       {[]Phase{PhaseInspecting, PhaseInstalling, PhaseInstalled, PhaseJoining, PhaseReady, PhaseFailed}, PhaseWaiting},
	EventInstall:    {[]Phase{PhaseInspecting, PhaseWaiting, PhaseFailed}, PhaseInstalling},
	EventInstalled:  {[]Phase{PhaseInstalling, PhaseWaiting, PhaseFailed}, PhaseInstalled},
	EventRecognised: {[]Phase{PhaseInspecting, PhaseWaiting, PhaseInstalling, PhaseFailed}, PhaseInstalled},
	EventJoin:       {[]Phase{PhaseInstalled, PhaseWaiting, PhaseReady, PhaseFailed}, PhaseJoining},
	EventReady:      {[]Phase{PhaseInstalled, PhaseWaiting, PhaseJoining, PhaseUpgrading, PhaseFailed}, PhaseReady},
	EventFailed:     {[]Phase{PhaseInspecting, PhaseWaiting, PhaseInstalling, PhaseInstalled, PhaseJoining, PhaseReady, PhaseUpgrading}, PhaseFailed},
	EventReopened:   {[]Phase{PhaseInstalled, PhaseWaiting, PhaseJoining, PhaseReady, PhaseUpgrading, PhaseFailed, PhaseRetired}, PhaseNew},
	EventUpgrade:    {[]Phase{PhaseInstalled, PhaseWaiting, PhaseJoining, PhaseReady, PhaseFailed}, PhaseUpgrading},
	EventUpgraded:   {[]Phase{PhaseUpgrading}, PhaseInstalled},
	eventRetired:    {[]Phase{PhaseInstalled, PhaseWaiting, PhaseJoining, PhaseReady, PhaseUpgrading, PhaseFailed}, PhaseRetired},
}

// after returns the phase that follows p when e happens, and whether e can
// happen in p at all. Any event can repeat, because firmware and agents retry.
func (p Phase) after(e Event) (Phase, bool) {
	t, moves := transitions[e]
	switch {
	case !moves || p == t.to:
		return p, true
	case slices.Contains(t.from, p):
		return t.to, true
	}
	return p, false
}
