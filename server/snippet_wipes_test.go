package server

import (
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

func TestADiskThatASnippetWipesWaitsForAPermitToo(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	r.api("PUT", "/machines/w1", strings.Replace(r.api("GET", "/machines/w1", "").want(t, 200).body, "{", `{"disk": {"serial": "A"},
		"ignition": ["{\"ignition\": {\"version\": \"3.4.0\"}, \"storage\": {\"disks\": [{\"device\": \"/dev/disk/by-id/data\", \"wipeTable\": true}]}}"],`, 1)).want(t, 200)
	data := used("B")
	data.Path, data.Links = "/dev/sdx", []string{"/dev/disk/by-id/data"}
	w1 := r.bootLive("w1", blank("A"), data)
	w1.expect(protocol.Fetch)
	w1.expectWait(inventory.PhaseWaiting, "a snippet would erase /dev/sdx")
	r.awaitCause("w1", "disk-not-blank")
	if impact := r.api("GET", "/machines/w1/impact", "").want(t, 200).body; !strings.Contains(impact, "/dev/sdx") {
		t.Errorf("the prompt would not name the disk: %s", impact)
	}

	_, err := r.Erase(t.Context(), "w1", nil)
	must(t, err)
	if step := w1.expect(protocol.Install).Install; !step.Erase {
		t.Errorf("got %+v", step)
	}
}
