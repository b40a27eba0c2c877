package inventory

// Diagnosis says why a machine is stuck.
type Diagnosis struct {
	Cause Cause `json:"cause"`
	// Step is the one that did not happen, Reason the likely cause in words, and Next what to do.
	Step   string `json:"step"`
	Reason string `json:"reason"`
	Next   string `json:"next"`
}
