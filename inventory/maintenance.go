package inventory

import "time"

// MaintenanceRequest asks for a machine to be drained, and kept out of service.
type MaintenanceRequest struct {
	Reason string `json:"reason" minLength:"1" maxLength:"200"`
	Force  bool   `json:"force,omitempty" doc:"Go on where a check would stop to protect pods. Disruption budgets and etcd's quorum still hold."`
}

// Maintenance keeps a drained machine out of service. The machine may be switched off.
type Maintenance struct {
	Reason string    `json:"reason"`
	By     string    `json:"by"`
	Since  time.Time `json:"since"`
}

func (m Maintenance) String() string { return "in maintenance (" + m.Reason + ", by " + m.By + ")" }
