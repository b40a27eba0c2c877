package server

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
	"github.com/pilotlight/pilotlight/inventory/store"
)

func TestAStoredFaultHoldsOnlyTheInstallThatItWouldSpoil(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t, "name: w2", "name: w2\n    address: 192.0.2.22")
	text, err := os.ReadFile(r.opts.RackFile)
	must(t, err)
	file, err := rackfile.Parse(text)
	must(t, err)
	// As a release with fewer checks has stored it. Ignition fails at a file that Flatcar has already.
	file.Rack.Machines[1].Butane = []inventory.Snippet{"variant: flatcar\nversion: 1.1.0\nstorage: {files: [{path: /etc/hosts, contents: {inline: nas}}]}\n"}
	file.Rack.Machines[2].Kubelet = map[string]any{"podsPerCor": 10}
	must(t, os.Mkdir(r.opts.DataDir, 0o700))
	db, err := store.Open(filepath.Join(r.opts.DataDir, "inventory.db"), r.opts.Log)
	must(t, err)
	_, err = db.Apply(file)
	must(t, err)
	must(t, db.Close())
	mended := r.opts.RackFile
	r.opts.RackFile = ""

	r.start().bootLive("cp1", blank(pinnedSerial)).install()
	w1 := r.bootLive("w1", blank("A"))
	w1.expectWait(inventory.PhaseWaiting, "fault in the snippets of w1")
	_, script := get(t, "http://192.0.2.1:8080/ipxe/52-54-00-00-00-03")
	w2 := r.follow(script, blank("B"))
	must(t, w2.enrol())
	w2.expectWait(inventory.PhaseWaiting, "fault in the kubelet of w2")

	r.opts.RackFile = mended
	must(t, r.apply())
	w1.expect(protocol.Fetch)
	w1.expect(protocol.Install)
}
