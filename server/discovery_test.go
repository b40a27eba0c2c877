package server

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

func TestAnUnlistedMachineIsOnlyLookedAt(t *testing.T) {
	if !isolated(t) {
		return
	}
	const scriptURL = "http://192.0.2.1:8080/unlisted/02-00-00-00-00-07?arch=i386"
	r := newRack(t, "name: demo", "name: demo\ndiscovery: true").start()
	_, script := get(t, scriptURL)
	m := r.follow(script)
	if m.config.Ticket != "" || m.enrol() == nil {
		t.Errorf("it can enrol, with %+v", m.config)
	}

	var step protocol.Step
	report := protocol.Discovery{MAC: m.config.Unlisted, Hardware: inventory.Hardware{Serial: "CZ123", Disks: []inventory.Disk{blank("A")}}}
	must(t, m.post(t.Context(), protocol.DiscoverPath, report, &step))
	machines, err := r.Machines(t.Context())
	must(t, err)
	found := machines[len(machines)-1]
	if step.Kind != protocol.Idle || !strings.Contains(step.Status, found.Name) ||
		r.status(found.Name).Phase != inventory.PhaseDiscovered || found.Serial != "CZ123" {
		t.Fatalf("got %+v and %+v", step, found)
	}
	_, err = r.Erase(t.Context(), found.Name, nil)
	wantError(t, err, "no machine named")
	huge := protocol.Discovery{MAC: report.MAC, Hardware: inventory.Hardware{Vendor: strings.Repeat("x", 65<<10)}}
	wantError(t, m.post(t.Context(), protocol.DiscoverPath, huge, &step), "too large")
	swelling := json.RawMessage(`{"mac": "02:00:00:00:00:07", "hardware": {"disks": [{"holders": [{}` + strings.Repeat(",{}", 20_000) + `]}]}}`)
	wantError(t, m.post(t.Context(), protocol.DiscoverPath, swelling, &step), "more than 64 KiB")

	read := r.api("GET", "/machines/"+found.Name, "").want(t, 200)
	r.api("PUT", "/machines/"+found.Name, read.body, "If-None-Match", "*").want(t, 200)
	report.Shown = step.Status
	if must(t, m.post(t.Context(), protocol.DiscoverPath, report, &step)); step.Kind != protocol.Reboot {
		t.Errorf("once listed, it got %+v", step)
	}
}

func TestDiscoveryIsOffUnlessAskedFor(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	if _, script := get(t, "http://192.0.2.1:8080/unlisted/02-00-00-00-00-07"); !strings.Contains(script, "exit 1") || strings.Contains(script, "kernel") {
		t.Errorf("got:\n%s", script)
	}
	if code, _ := get(t, "http://192.0.2.1:8080/discovery/02-00-00-00-00-07"); code != http.StatusNotFound {
		t.Errorf("got %d for its Ignition config", code)
	}
	must(t, r.bootLive("w1").post(t.Context(), protocol.DiscoverPath, protocol.Discovery{MAC: inventory.MAC{2}}, new(protocol.Step)))
	if machines, _ := r.Machines(t.Context()); machines[len(machines)-1].Status.Phase == inventory.PhaseDiscovered {
		t.Error("a report was recorded")
	}
}
