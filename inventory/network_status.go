package inventory

import "net/netip"

// NetworkStatus says where the daemon answers machines.
type NetworkStatus struct {
	Interface string `json:"interface"`
	// Address is the one that machines are told to call.
	Address netip.Addr `json:"address"`
	// Addresses are those that the interface has now.
	Addresses []netip.Addr `json:"addresses,omitempty"`
	// Faults keep machines from reaching the daemon. Each is also a notice.
	Faults []string `json:"faults,omitempty"`
}
