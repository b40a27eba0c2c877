package server

import (
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

func TestACertificateSpeaksForOneMachineOnly(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	cp1, w1 := r.follow(r.script("cp1")), r.bootLive("w1", blank(pinnedSerial))

	// It names the control plane, and reports the serial that proves it.
	w1.config.Machine = "cp1"
	wantError(t, w1.enrol(), "not the machine's latest")
	w1.expect(protocol.Fetch)
	if config := string(w1.expect(protocol.Install).Install.Ignition); !strings.Contains(config, "192.0.2.21") || strings.Contains(config, "cp1") {
		t.Errorf("it got another machine's config: %s", config)
	}
	if status := r.status("cp1"); status.Hardware != nil || status.AgentKey != "" {
		t.Errorf("it changed another machine: %+v", status)
	}
	must(t, cp1.enrol())
}

func TestAPinnedChassisSerialReleasesTheKeys(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t, "disk: {serial: "+pinnedSerial+"}", "serial: CZ123").start()
	impostor := r.bootLive("cp1", blank("A"))
	impostor.report.Hardware.Serial = "CZ124"
	impostor.expectWait(inventory.PhaseWaiting, "pilotlight approve cp1")
	r.awaitCause("cp1", "wrong-serial")
	r.api("POST", "/machines/cp1/approve?key=0123456789abcdef", "").want(t, 409, "does not have the key")

	cp1 := r.bootLive("cp1", blank("A"))
	cp1.report.Hardware.Serial = "CZ123"
	cp1.install().expect(protocol.Init)
}
