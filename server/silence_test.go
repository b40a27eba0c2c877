package server

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/store"
)

// amendStored changes a machine's state while the daemon is stopped.
func (r *testRack) amendStored(name string, change func(*lifecycle.State)) {
	r.stop()
	db, err := store.Open(filepath.Join(r.opts.DataDir, "inventory.db"), r.opts.Log)
	must(r.t, err)
	must(r.t, db.Amend(name, func(state *lifecycle.State) error {
		change(state)
		return nil
	}))
	must(r.t, db.Close())
	r.start()
}

func TestAMachineThatIsOffOrUnheardIsNotShownAsRunning(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newFlatcarRack(t)
	r.addBMC("w1")
	w1 := r.start().bootLive("w1", blank("A")).install().running()
	wantStale := func(texts ...string) {
		t.Helper()
		if body := r.api("GET", "/machines/w1", "").want(t, 200, append(texts, `"phase":"installed"`, `"lastSeen":"2`)...).body; strings.Contains(body, "running from its disk") {
			t.Errorf("it is shown as running: %s", body)
		}
		r.fetch("GET", r.url+"/metrics", "").want(t, 200, "pilotlight_machines_silent 1")
		r.api("GET", "/status", "").want(t, 200, `"silent":["w1"]`)
	}

	r.start()
	wantStale(`"stale":"unknown"`)
	w1.expectWait(inventory.PhaseInstalled, "running from its disk")
	r.fetch("GET", r.url+"/metrics", "").want(t, 200, "pilotlight_machines_silent 0")

	_, err := r.SwitchPower(t.Context(), "w1", inventory.PowerRequest{Action: inventory.PowerOff})
	must(t, err)
	wantStale(`"stale":"off"`, `"cause":"powered-off"`)
	_, err = r.SwitchPower(t.Context(), "w1", inventory.PowerRequest{Action: inventory.PowerOn})
	must(t, err)
	wantStale(`"stale":"unknown"`)
}

func TestReadingThePowerWritesNothing(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t)
	r.addBMC("w1").setFault("rude")
	_, err := r.start().Power(t.Context(), "w1")
	wantError(t, err, "power status failed")
	if timeline, err := r.Timeline(t.Context(), "w1"); err != nil || len(timeline) > 0 {
		t.Errorf("got %v and %v", timeline, err)
	}
}

func TestACalledOffReplacementRaisesNoAlert(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newFlatcarRack(t).start()
	r.bootLive("w1", blank("A")).install().running()
	for _, c := range []struct {
		reason string
		age    time.Duration
		metric string
		shown  bool
	}{
		{"draining: no controller would recreate the pod", 0, "0", true},
		{"draining: no controller would recreate the pod", 2 * time.Hour, "0", false},
		{"deleting its Node: forbidden", 2 * time.Hour, "1", true}, // This one is half out of the cluster.
	} {
		r.amendStored("w1", func(state *lifecycle.State) {
			state.Setback = &inventory.Setback{Kind: inventory.ChoreReplace, Reason: c.reason, Time: time.Now().Add(-c.age)}
		})
		r.fetch("GET", r.url+"/metrics", "").want(t, 200, "pilotlight_machines_set_back "+c.metric)
		if shown := r.status("w1").Setback != nil; shown != c.shown {
			t.Errorf("%+v: shown is %v", c, shown)
		}
	}
}
