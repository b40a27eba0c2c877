package inventory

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
