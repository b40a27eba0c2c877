package inventory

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
	EventAlarm      Event = "alarm"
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
	EventRetired  Event = "retired"
)
