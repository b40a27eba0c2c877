package server

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// wantWholeNames checks that the element's text is not clipped, and that it is on the screen.
func (b *browser) wantWholeNames(selector string) {
	b.t.Helper()
	b.see(selector, "fra1-rack01-worker-")
	b.await(fmt.Sprintf(`[...document.querySelectorAll(%q)].slice(0, 20).every(e => {
		const text = new Range();
		text.selectNodeContents(e);
		const name = text.getBoundingClientRect(), box = e.getBoundingClientRect(), item = e.closest("li, tr").getBoundingClientRect();
		return name.right <= Math.min(innerWidth, box.right + 1) && name.bottom <= item.bottom + 1;
	}) && document.documentElement.scrollWidth <= innerWidth`, selector))
}

func (b *browser) searchFor(query string) {
	b.t.Helper()
	b.click("#search", "")
	evaluate[bool](b, "document.activeElement.select(), true")
	b.press(query)
}

func TestThePageOfALargeRack(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	url := serveRackOf(t, 130, "fra1-rack01-worker-%03d")
	b.open(url)
	b.wantWholeNames("#tiles .name")
	b.wantWholeNames("#chart a")

	// Each long list is one stop of Tab, in either direction.
	b.click("#chart button", "Show all")
	b.click("#layouts button", "Tiles")
	b.press(kb.Tab + kb.Tab + kb.ArrowRight)
	b.focusIsOn("#tiles li:nth-child(2) a")
	b.press(kb.Tab)
	b.focusIsOn("#chart li:first-child a")
	b.press(kb.Tab)
	b.focusIsOn("#chart button")
	for range 3 {
		run(b, chromedp.KeyEvent(kb.Tab, chromedp.KeyModifiers(kb.ModifierShift)))
	}
	b.focusIsOn("#layouts :last-child")
	b.click("#chart button", "Show fewer")

	run(b, chromedp.EmulateViewport(390, 844))
	b.see("#more-tiles", "Show all")
	b.wantWholeNames("#tiles .name")
	b.wantWholeNames("#chart a")
	b.await(`document.getElementById("services").offsetTop < 4 * innerHeight`)
	b.searchFor("worker-00")
	b.see("#matches", "10 of 130")
	b.wantWholeNames("#tiles:not(.dense) .name")
	b.searchFor(kb.Backspace)

	b.click("#layouts button", "Table")
	b.wantWholeNames("#rows a")
	b.see("#pager", "1–50 of 130")
	b.seeNo("#table input", "")
	run(b, chromedp.EmulateViewport(1440, 1000))
	b.click("#pager button", "Next")
	b.see("#rows tr:first-child", "worker-050")
	b.click("#table th button", "Address")
	b.see("#rows tr:nth-child(2)", "10.0.1.2\t") // And not 10.0.1.10.
	b.click("#table th button", "MACs")
	b.see("#table th[aria-sort=ascending]", "MACs")
	b.click("#table th button", "MACs")
	b.see("#rows tr:first-child", "52:54:00:ab:00:81")
	b.open(evaluate[string](b, "location.href"))
	b.see("#rows tr:first-child", "worker-129")
	b.wantQuiet(url)
}
