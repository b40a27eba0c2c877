package bmc

import (
	"context"
	"encoding/json"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

type link struct {
	Path string `json:"@odata.id"`
}

// resource is a System, a Chassis or a Manager.
type resource struct {
	part
	Manufacturer                    string
	PowerState                      string
	MemorySummary, ProcessorSummary part
	LocationIndicatorActive         *bool
	IndicatorLED                    string
	LogServices                     link
	Links                           struct{ Chassis, ManagedBy []link }
	Oem                             struct {
		Hpe struct{ AggregateHealthStatus map[string]json.RawMessage }
	}
}

// part is whatever has a health.
type part struct {
	Status struct {
		Health, HealthRollup string
		Conditions           []struct{ Message string }
	}
}

var ratings = map[string]inventory.Health{"OK": inventory.HealthOK, "Warning": inventory.HealthWarning, "Critical": inventory.HealthCritical}

// health is the worse of the part's own, and that of what it holds.
func (p part) health() inventory.Health {
	for _, rating := range []string{"Critical", "Warning", "OK"} {
		if p.Status.Health == rating || p.Status.HealthRollup == rating {
			return ratings[rating]
		}
	}
	return ""
}

func (r *redfishSystem) resource(path string) (resource, error) { return get[resource](r, path) }

func (r *redfishSystem) health(context.Context) (status inventory.BMCStatus, err error) {
	if r.system, err = r.resource(r.path); err != nil {
		return status, err
	}
	status.Health, status.Locating = r.system.health(), r.system.lit()
	parts := map[string]part{"Memory": r.system.MemorySummary, "Processors": r.system.ProcessorSummary}
	for name, text := range r.system.Oem.Hpe.AggregateHealthStatus {
		var p part
		if json.Unmarshal(text, &p) == nil { // Some are plain words.
			parts[name] = p
		}
	}
	for name, p := range collect.InOrder(parts) {
		if health := p.health(); health == inventory.HealthWarning || health == inventory.HealthCritical {
			status.Faults = append(status.Faults, name+": "+string(health))
		}
	}
	for _, condition := range r.system.Status.Conditions {
		if condition.Message != "" {
			status.Faults = append(status.Faults, condition.Message)
		}
	}
	status.Power, err = powerState(r.system.PowerState)
	return status, err
}
