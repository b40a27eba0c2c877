package server

import (
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

func TestReplacingASilentMachinePowersItOffFirst(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t)
	bmc := r.addBMC("w1")
	cp1 := r.start().bootLive("cp1", blank(pinnedSerial)).install()
	cp1.expect(protocol.Init)
	w1 := r.bootLive("w1", blank("A")).install()
	cp1.report.InCluster, w1.report.InCluster = true, true
	cp1.expectWait(inventory.PhaseJoining, "kubeadm has finished")
	w1.expectWait(inventory.PhaseInstalled, "kubeadm has finished")
	r.start().api("GET", "/machines/w1/impact", "").want(t, 200, `"fencing":"bmc"`)

	// Without a netboot, nothing else would touch its power.
	r.api("POST", w1Install, `{"erase": true, "skipDrain": true}`).want(t, 200, "")
	r.await("w1", inventory.PhaseNew, "")
	bmc.wantResets("ForceOff")
}
