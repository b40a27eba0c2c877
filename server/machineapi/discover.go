package machineapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/server/fleet"
)

// Anyone may claim to be a discovered machine, so what that can cost is bounded.
const (
	maxDiscoveryBytes    = 64 << 10
	discoveriesPerSecond = 20
	discoveryBurst       = 256
)

// discover records an unlisted machine, and keeps it waiting until it is listed.
func (a *API) discover(r *http.Request, report protocol.Discovery) (none protocol.Step, err error) {
	restart := protocol.Step{Kind: protocol.Reboot}
	if !a.Store.Discovers(report.MAC) {
		return restart, nil
	}
	if !a.discoveries.Allow() {
		return none, fmt.Errorf("%w: more than %d a second", errTooMany, discoveriesPerSecond)
	}
	if err := protocol.CheckHardware(report.Hardware, maxDiscoveryBytes); err != nil {
		return none, err
	}
	name, err := a.Store.Discover(report.MAC, peerOf(r), report.Hardware)
	if errors.Is(err, store.ErrTooManyDiscovered) {
		return none, fmt.Errorf("%w: %w", errTooMany, err)
	} else if err != nil {
		return none, err
	}

	step := protocol.Step{Kind: protocol.Idle, Status: "discovered as " + name + "; nothing is written to it"}
	ctx, cancel := context.WithTimeout(r.Context(), protocol.MaxWait)
	defer cancel()
	for report.Shown == step.Status && ctx.Err() == nil {
		changed := a.Store.Changed()
		if !a.Store.Discovers(report.MAC) {
			return restart, nil
		}
		fleet.Await(ctx, changed, nil)
	}
	return step, nil
}
