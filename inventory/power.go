package inventory

import "time"

// PowerAction is something that a BMC can be told to do.
type PowerAction string

// The actions. Neither of the last two waits for the system to shut down.
const (
	PowerOn    PowerAction = "on"
	PowerOff   PowerAction = "off"
	PowerCycle PowerAction = "cycle"
)

// PowerRequest asks for a machine's power to be switched.
type PowerRequest struct {
	Action  PowerAction `json:"action" enum:"on,off,cycle"`
	Netboot bool        `json:"netboot,omitempty" doc:"Boot from the network, this once."`
}

// PowerState is whether a machine is on.
type PowerState string

// The states.
const (
	PoweredOn     PowerState = "on"
	PoweredOff    PowerState = "off"
	PowerChanging PowerState = "changing"
)

// PowerStatus is what a BMC has just reported.
type PowerStatus struct {
	State PowerState `json:"state,omitempty" enum:"on,off,changing"`
	// Message says what was done, if anything was asked for.
	Message string `json:"message,omitempty"`
}

// LocateRequest asks for a chassis's identify light to be turned on or off.
type LocateRequest struct {
	On bool `json:"on"`
}

// LocateStatus is how the light is now.
type LocateStatus struct {
	On      bool   `json:"on"`
	Message string `json:"message,omitempty" doc:"Set if the BMC cannot confirm the light, or will turn it off by itself."`
}

// Health is how a BMC rates a machine or an event.
type Health string

// The ratings.
const (
	HealthOK       Health = "ok"
	HealthWarning  Health = "warning"
	HealthCritical Health = "critical"
)

// BMCStatus is what a BMC has just said of its machine. Its texts are the BMC's own.
type BMCStatus struct {
	Power       PowerState      `json:"power" enum:"on,off,changing"`
	Health      Health          `json:"health,omitempty" enum:"ok,warning,critical" doc:"Absent if the BMC gives none. IPMI reports only faults."`
	Faults      []string        `json:"faults,omitempty" doc:"What is wrong now, as far as the BMC names it."`
	Locating    bool            `json:"locating,omitempty" doc:"The identify light is known to be on."`
	Events      []HardwareEvent `json:"events,omitempty" doc:"The latest ten, newest first, and then the latest fault if that is a little older."`
	EventsError string          `json:"eventsError,omitempty" doc:"Why events are missing."`
}

// HardwareEvent is an entry of a BMC's event log.
type HardwareEvent struct {
	Time     time.Time `json:"time,omitzero" doc:"By the BMC's clock. Absent if that was not set."`
	Severity Health    `json:"severity,omitempty" enum:"ok,warning,critical"`
	Message  string    `json:"message"`
	Resolved bool      `json:"resolved,omitempty" doc:"The BMC has since reported the end of it."`
}

// LatestFault returns the index of the newest critical event that is not resolved, or else of the newest such warning, or -1.
func (s BMCStatus) LatestFault() int {
	for _, severity := range []Health{HealthCritical, HealthWarning} {
		for i, event := range s.Events {
			if event.Severity == severity && !event.Resolved {
				return i
			}
		}
	}
	return -1
}
