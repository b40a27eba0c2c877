package server

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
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
	b.see("#power", "off")
	b.becomeAdmin(r)
	b.click("#machine-actions button", "Reboot")
	b.see("#confirm", "Warning: ")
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

func TestThePageKnowsThePowerAndTheTime(t *testing.T) {
	if !isolatedWithChromium(t) {
		return
	}
	r := newRack(t)
	cp1BMC, w2BMC := r.addBMC("cp1"), r.addBMC("w2")
	r.start()
	b := newBrowser(t)
	run(b, chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, page.AddScriptToEvaluateOnNewDocument,
			page.AddScriptToEvaluateOnNewDocumentParams{Source: "{ const now = Date.now; Date.now = () => now() - 20 * 365 * 864e5 }"})
		return err
	}))
	w2BMC.setFault("dead")
	b.open(pageOrigin + "/?layout=table")
	b.becomeAdmin(r)
	r.bootLive("cp1", blank(pinnedSerial)).install().expect(protocol.Init)
	b.see(cellOf("cp1", "phase"), "joining")
	b.see(cellOf("cp1", "power"), "on")
	b.see(cellOf("cp1", "seen"), " ago")
	b.see(cellOf("w2", "power"), "unknown")
	if len(w2BMC.reached) > 0 {
		t.Error("the page asked a BMC by itself")
	}

	b.click("#table-head input", "")
	b.click("#chosen button", "Check power")
	b.see(cellOf("cp1", "power"), "says its BMC")
	b.see(cellOf("w2", "power"), "asking its BMC")

	w2BMC.setFault("rude")
	b.click("#chosen button", "Power off")
	b.see("#confirm", "cp1 is a running Node")
	b.see("#confirm", "skips the drain, the shutdown and the check of etcd's quorum")
	b.see("#confirm", "Left out, with no BMC: w1")
	b.click("#confirm-name", "")
	b.press("2 machines")
	b.click("#confirm-agree:enabled", "Power off")
	b.see("#confirm", "1 done, 1 failed")
	cp1BMC.wantResets("ForceOff")
	b.click("#confirm-cancel", "Close")
	b.see(cellOf("cp1", "power"), "off")

	r.stop()
	b.see("#stale", "as of")
	b.seeNo("#stale", strconv.Itoa(evaluate[int](b, "new Date(Date.now()).getFullYear()")))
}

func cellOf(name, column string) string {
	return fmt.Sprintf("#rows tr:has([data-key='%s row']) .by-%s", name, column)
}
