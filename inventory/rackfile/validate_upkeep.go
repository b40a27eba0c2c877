package rackfile

import "time"

func (v *validator) upkeep() {
	const lifetime = "upkeep.certificateLifetime"
	switch u := v.rack.Upkeep; {
	case u.Certificates() < 10*time.Minute:
		v.Addf(lifetime, "%s leaves no time for a renewal; use 10m or more", u.CertificateLifetime)
	case u.Certificates() < 30*24*time.Hour:
		v.Warnf(lifetime, "with the appliance off for a third of %s, the Kubernetes API may stop", u.CertificateLifetime)
	}
	interval, kept := v.rack.Upkeep.Snapshots()
	if interval < time.Minute {
		v.Addf("upkeep.snapshotInterval", "%s is too often; use 1m or more", interval)
	}
	if kept < 1 || kept > 1000 {
		v.Addf("upkeep.snapshotsKept", "%d is not between 1 and 1000", kept)
	}
	if v.rack.Upkeep.Health() < 30*time.Second {
		v.Addf("upkeep.healthTimeout", "%s is less than a healthy machine needs; use 30s or more", v.rack.Upkeep.HealthTimeout)
	}
}
