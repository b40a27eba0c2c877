package server

import (
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/pilotlight/pilotlight/inventory"
)

func TestThePageFindsTheMachineThatIsMeant(t *testing.T) {
	if !isolatedWithChromium(t) {
		return
	}
	r := newRack(t, "192.0.2.11", "192.0.2.219", "name: w2", "name: a-w1", "52:54:00:00:00:03", "52:54:00:ab:0c:17").start()
	b := newBrowser(t)
	b.open(pageOrigin)
	// The command line counts these as stuck.
	b.see("#headline", "3 machines have not been seen yet")
	w1 := r.bootLive("w1", blank("A"))
	w1.report.Hardware.NICs = []inventory.NIC{{Name: "eno3", MAC: inventory.MAC{0x3c, 0xec, 0xef, 1, 2, 3}}}
	w1.install()
	b.see("#headline", "2 machines have not been seen yet")
	b.searchFor("stuck")
	b.see("#matches", "2 of 3")
	b.seeNo(tileOf("w1"), "")

	for _, try := range [][2]string{
		{"5254.00ab.0c17", "a-w1"}, {"3c:ec:ef:01:02:03", "w1"}, {"525400-AB0C17", "a-w1"}, {"5254.0000.0102", "w1"},
		{"5254-00ab-0c17", "a-w1"}, {"192.0.2.21", "w1"}, {"52:54:0:ab:c:17", "a-w1"}, {"3c ec ef 1 2 3", "w1"}, {"ab.0c17", "a-w1"},
	} {
		b.searchFor(try[0])
		b.see(tileOf(try[1])+":is(li:only-child > *)", "")
	}
	for _, query := range []string{"192.0.2.21", "w1"} {
		b.searchFor(query + kb.Enter)
		b.await(`location.hash == "#/machines/w1"`)
		b.press(kb.Escape)
		b.see(tileOf("w1"), "")
	}

	b.click("#filters button", "not seen yet")
	b.see("#matches", "1 more matches the search")
	b.open(evaluate[string](b, "location.href"))
	b.see("#matches", "1 more matches the search")
	b.await(`document.getElementById("search").value == "w1"`)
	b.click("#matches button", "Show every phase")
	b.see(tileOf("w1"), "")
	b.wantQuiet(pageOrigin)
}
