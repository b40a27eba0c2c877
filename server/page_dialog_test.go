package server

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/pilotlight/pilotlight/inventory"
)

// doubleTap presses a button, and then at once the dialog's, as a second tap does that lands there.
func (b *browser) doubleTap(selector, text string) {
	b.t.Helper()
	b.see(selector, text)
	evaluate[bool](b, showing(selector, text)+`.click(), document.getElementById("confirm-agree").click(), true`)
}

// agreeToEraseW1 types the machine's name, and presses the button.
func (b *browser) agreeToEraseW1() {
	b.t.Helper()
	b.click("#confirm-name", "")
	b.press("w1")
	b.click("#confirm-agree:enabled", "Erase")
}

func TestNoSlipOfAFingerErasesADisk(t *testing.T) {
	if !isolatedWithChromium(t) {
		return
	}
	r := newRack(t)
	bmc := r.addBMC("w2")
	r.start().bootLive("w1", used("A")).expectWait(inventory.PhaseWaiting, "--erase")
	b := newBrowser(t, chromedp.WindowSize(390, 844))
	b.open(pageOrigin + "/#/machines/w1")
	b.click("#log-in", "")
	b.logIn(r.token)
	nothingSent := func(what string) {
		t.Helper()
		if evaluate[bool](b, `document.getElementById("confirm-agree").textContent.includes("Working") || !document.getElementById("confirm").open`) {
			t.Fatalf("%s confirmed the dialog", what)
		}
	}

	b.doubleTap("#machine-actions button", "Erase")
	nothingSent("a double tap")
	b.click("#confirm-name", "")
	b.press("w2")
	b.click("#confirm-agree", "Erase")
	nothingSent("another machine's name")
	b.click("#confirm-cancel", "Cancel")

	b.click("#machine-actions button", "Erase")
	b.agreeToEraseW1()
	b.see("#machine-notes", "permitted by admin")
	b.see("#machine-state", "erase armed")
	b.click("#machine-notes button", "Cancel the erase")
	b.see("#timeline", "withdrew")
	b.seeNo("#machine-state", "erase armed")

	b.open(pageOrigin + "/#/machines/w2")
	b.doubleTap("#machine-actions button", "Power off")
	nothingSent("a double tap")
	bmc.setFault("dead")
	b.click("#confirm-agree:enabled", "Power off")
	<-bmc.reached
	b.see("#confirm", "Closing this does not stop it")
	b.seeNo("#confirm button", "Cancel")
}

func TestThePageKeepsTheFocusAndEndsWithItsToken(t *testing.T) {
	if !isolatedWithChromium(t) {
		return
	}
	r := newRack(t).start()
	r.bootLive("w1", used("A")).expectWait(inventory.PhaseWaiting, "--erase")
	oncall, err := r.MakeToken(t.Context(), "oncall", inventory.Admin)
	must(t, err)
	b := newBrowser(t)
	b.open(pageOrigin)
	b.click("#log-in", "")
	b.logIn(oncall)
	b.see("#cards button", "Erase")
	b.focusIsOn("#overview")

	b.click("#cards button", "Erase")
	b.press(kb.Escape)
	b.focusIsOn("#cards button")
	b.click("#cards a", "w1")
	b.see("#timeline code", "pilotlight install w1 --erase")
	b.seeNo("body", "`")
	b.await(`!document.querySelector('[title*="\x60"]')`)
	// However narrow its box, a command breaks only between its words.
	b.await(`(code => {
		const walker = document.createTreeWalker(code, NodeFilter.SHOW_TEXT), flag = new Range();
		while (walker.nextNode() && !walker.currentNode.data.includes("--erase"));
		flag.setStart(walker.currentNode, walker.currentNode.data.indexOf("--erase"));
		flag.setEnd(walker.currentNode, flag.startOffset + 7);
		const widths = Array.from({length: 100}, (_, i) => 100 + 3 * i);
		return widths.every(width => (code.parentNode.style.width = width + "px", flag.getClientRects().length == 1));
	})(` + showing("#machine-notes code", "--erase") + ")")

	// Its agent has stopped calling, so the permit is not taken up.
	b.click("#machine-actions button", "Erase")
	b.agreeToEraseW1()
	b.see("#machine-state", "erase armed")
	b.focusIsOn("#machine-name")
	b.press(kb.Escape)
	b.see("#cards", "boot w1 from the network by")
	b.see("#headline", "1 machine needs attention")

	r.bootLive("cp1", used(pinnedSerial)).expectWait(inventory.PhaseWaiting, "--erase")
	b.click("#cards button", "Erase")
	b.see("#confirm", pinnedSerial)
	must(t, r.RevokeToken(t.Context(), "oncall"))
	b.seeNo("#confirm", "")
	b.see("#notice", "no longer logged in")
	b.seeNo("#cards button", "")
	b.wantQuiet(pageOrigin, "401")
}
