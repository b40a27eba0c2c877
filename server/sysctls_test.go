package server

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

func TestASysctlThatKeepsItsValueIsOnTheTimeline(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	w1 := r.bootLive("w1", blank("A")).install()
	w1.report.Configured = "unknown"
	step := w1.expect(protocol.Configure)
	w1.report.Configured, w1.report.Result.KeptSysctls = step.Digest, []string{"vm.swappiness"}
	w1.report.Shown = "unknown" // So that the answer comes at once.
	w1.expect(protocol.Idle)
	entries, err := r.Timeline(t.Context(), "w1")
	must(t, err)
	if got := fmt.Sprint(entries); !strings.Contains(got, "until its next boot: vm.swappiness") || r.status("w1").Phase == inventory.PhaseFailed {
		t.Errorf("got %s", got)
	}
}
