package server

import (
	"testing"

	"github.com/chromedp/chromedp"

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
