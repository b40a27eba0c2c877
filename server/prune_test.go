package server

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/server/client"
)

// cutOff returns the text of the daemon's rack file without w1 and the machines after it.
func (r *testRack) cutOff() (whole, cut string) {
	text, err := os.ReadFile(r.opts.RackFile)
	must(r.t, err)
	whole = string(text)
	head, _, _ := strings.Cut(whole, "  - name: w1")
	_, upstreams, _ := strings.Cut(whole, "upstreams:")
	return whole, head + "upstreams:" + upstreams
}

func TestAnInstalledMachineIsDroppedOnlyWithPrune(t *testing.T) {
	if !isolated(t) {
		return
	}
	const refusal = "w1 is installed, and this rack does not list it"
	r := newFlatcarRack(t).start()
	r.bootLive("w1", blank("A")).install().running()
	whole, cut := r.cutOff()
	wantError(t, r.apply(whole, cut), refusal)
	r.api("DELETE", "/machines/w1", "").want(t, 409, refusal)
	r.api("DELETE", "/machines/w2", "").want(t, 200, "dropped")

	r.stop()
	must(t, os.WriteFile(r.opts.RackFile, []byte(cut), 0o600))
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second) // Only a daemon that takes the file runs for so long.
	defer cancel()
	wantError(t, Run(ctx, r.opts), refusal)
}

func TestADroppedMachineStaysInViewUntilItIsRemoved(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newFlatcarRack(t)
	r.addBMC("w1")
	w1 := r.start().bootLive("w1", blank("A")).install().running()
	export := r.api("GET", "/rack", "").body
	r.api("DELETE", "/machines/w1?prune=true", "").want(t, 200, "dropped")

	r.start().api("GET", "/machines", "").want(t, 200, `"dropped":true`)
	r.api("GET", "/certificates", "").want(t, 200, `"machine":"w1"`)
	r.api("GET", "/upgrade/plan", "").want(t, 200, "dropped from the rack file, so it is not upgraded")
	r.api("GET", "/machines/w1/power", "").want(t, 200, "on")
	r.api("PUT", "/machines/w9", `{"macs": ["52:54:00:00:00:09"], "address": "192.0.2.21"}`).want(t, 409, "w1 is installed with 192.0.2.21")
	r.api("POST", w1Install, `{"erase": true}`).want(t, 409, "dropped from the rack file")
	if rack := r.api("GET", "/rack", "").body; strings.Contains(rack, `"w1"`) {
		t.Errorf("the rack lists it: %s", rack)
	}
	r.api("PUT", "/rack", export).want(t, 200, "listed")
	if t.Failed() {
		return
	}

	r.api("DELETE", "/machines/w1?prune=true", "").want(t, 200, "dropped")
	r.wantDiskBoot("w1")
	w1.report.Configured = "unknown" // The rack no longer says what it should have.
	w1.report.Started = true
	booted := r.status("w1").DiskBootAt
	ctx, hangUp := context.WithCancel(t.Context())
	given := make(chan protocol.StepKind)
	go func() {
		step, _ := w1.next(ctx)
		given <- step.Kind
	}()
	eventually(t, func() error {
		if !r.status("w1").DiskBootAt.After(booted) {
			return errors.New("its agent is not heard")
		}
		return nil
	})
	if hangUp(); <-given == protocol.Configure {
		t.Error("it was configured from a rack that does not list it")
	}
	_, err := r.Remove(t.Context(), "w1", client.LeaveOptions{})
	must(t, err)
	eventually(t, func() error {
		if _, err := r.Machine(t.Context(), "w1"); err == nil {
			return errors.New("it is still in view")
		}
		return nil
	})
	r.api("PUT", "/rack", export).want(t, 409, "needs password")
	r.api("PUT", "/machines/w9", `{"macs": ["52:54:00:00:00:09"], "address": "192.0.2.21"}`).want(t, 200, "w9")
}
