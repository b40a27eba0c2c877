package server

import (
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
)

func TestThePageCountsOnlyMachinesThatAreKnownToRun(t *testing.T) {
	if !isolatedWithChromium(t) {
		return
	}
	r := newFlatcarRack(t)
	r.addBMC("w1")
	w1 := r.start().bootLive("w1", blank("A")).install()
	b := newBrowser(t)
	b.open(pageOrigin)
	b.see(tileOf("w1"), "booting")
	b.see("#headline", "0 of 3 installed")
	w1.running()
	b.see("#headline", "1 of 3 installed")

	r.start()
	b.see(tileOf("w1"), "unknown")
	b.see("#headline", "0 of 3 installed")

	_, err := r.SwitchPower(t.Context(), "w1", inventory.PowerRequest{Action: inventory.PowerOff})
	must(t, err)
	b.see("#cards", "pilotlight power on w1")
	b.click("#cards a", "w1")
	b.see("#machine-state", "off")
	b.see("#machine-facts", "Last seen")
	b.wantQuiet(pageOrigin, "net::ERR_")
}

func TestThePageShowsNoTimelineUnderAnotherName(t *testing.T) {
	if !isolatedWithChromium(t) {
		return
	}
	r := newRack(t).start()
	r.bootLive("w1", used("A")).expectWait(inventory.PhaseWaiting, "--erase")
	b := newBrowser(t)
	b.open(pageOrigin + "/#/machines/w1")
	b.see("#timeline", "enrolled")

	r.stop()
	b.see("#stale", "Not live")
	b.see("#timeline", "enrolled")
	evaluate[bool](b, `location.hash = "#/machines/cp1", true`)
	b.see("#machine-name", "cp1")
	if timeline := evaluate[string](b, `document.getElementById("timeline").innerText`); strings.Contains(timeline, "enrolled") {
		t.Fatalf("cp1 has the timeline of w1:\n%s", timeline)
	}
	r.start()
	b.see("#timeline", "Nothing has happened yet")
}
