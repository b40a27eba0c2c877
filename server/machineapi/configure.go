package machineapi

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// reconfiguration returns the step that an installed machine needs to match the rack, if any.
func (s session) reconfiguration(report protocol.Report) (protocol.Step, bool) {
	m, _, err := s.load()
	if err != nil || report.Live || report.Configured == "" || s.Store.IsDropped(s.name) {
		return idle, false
	}
	settings, err := s.Configuration(m)
	if err != nil {
		s.Store.Trace(s.name, inventory.EventConfigured, "cannot configure it: "+err.Error())
		return idle, false
	}
	encoded, _ := json.Marshal(settings)
	digest := fmt.Sprintf("%.8x", sha256.Sum256(encoded))
	return protocol.Step{Kind: protocol.Configure, Configure: settings, Digest: digest}, digest != report.Configured
}

// status is what the machine's console should say that it is.
func (s session) status() string {
	state := s.Store.State(s.name)
	if state.Phase == inventory.PhaseWaiting || state.Phase == inventory.PhaseFailed ||
		state.Phase == inventory.PhaseInstalling || state.Busy() {
		return fmt.Sprintf("%s: %s", state.Phase, state.Message)
	}
	return string(state.Phase)
}

// untilStale returns a context that ends when the agent's banner or settings are out of date.
func (s session) untilStale(ctx context.Context, report protocol.Report) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(ctx, protocol.MaxWait)
	go func() {
		defer cancel()
		for ctx.Err() == nil {
			changed := s.Store.Changed()
			if _, due := s.reconfiguration(report); due || report.Shown != "" && report.Shown != s.status() {
				return
			}
			select {
			case <-ctx.Done():
			case <-changed:
			}
		}
	}()
	return ctx, cancel
}

// recordConfigured notes a result once, although the step is repeated at each start of the agent.
func (s session) recordConfigured(state lifecycle.State, report protocol.Report) error {
	digest, message := report.Configured, "it is configured as the rack file says"
	if failure := report.Result.Error; failure != "" {
		digest, message = "", "cannot configure it: "+failure
	} else if state.Configured == digest && len(report.Result.KeptSysctls) == 0 {
		return nil
	}
	if kept := report.Result.KeptSysctls; len(kept) > 0 {
		message += fmt.Sprintf("; these sysctls were removed, but keep their values until its next boot: %.300s", strings.Join(kept, ", "))
	}
	return s.update(inventory.EventConfigured, message, func(state *lifecycle.State) {
		state.Configured, state.Unconfigured = digest, fmt.Sprintf("%.300s", report.Result.Error)
	})
}
