package inventory

import "time"

// ArmedErase is a permit, or a replacement that will give one, as operators see it.
type ArmedErase struct {
	Disk string `json:"disk"`
	By   string `json:"by,omitempty" doc:"The token that permitted it. There is none if it only lets an install that was cut short start over."`
	// Expires is zero while the machine is leaving the cluster, since the permit's hour begins after that.
	Expires time.Time `json:"expires,omitzero"`
}

// String says who gave it and when it ends.
func (e ArmedErase) String() string {
	text := "ERASE ARMED"
	if e.By != "" {
		text += " by " + e.By
	}
	if e.Expires.IsZero() {
		return text + ", for an hour after it has left the cluster"
	}
	return text + " until " + e.Expires.UTC().Format("2006-01-02 15:04 UTC")
}
