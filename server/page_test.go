package server

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

const pageOrigin = "http://" + inventory.DefaultListen

// isolatedWithChromium looks for it outside, since a skip in the namespace would pass for a success.
func isolatedWithChromium(t *testing.T) bool {
	needChromium(t)
	return isolated(t)
}

func (b *browser) logIn(token string) {
	b.t.Helper()
	b.click("#token", "")
	evaluate[bool](b, "document.activeElement.select(), true")
	b.press(token + kb.Enter)
}

// logOut waits for the page to be loaded again.
func (b *browser) logOut() {
	b.t.Helper()
	run(b, chromedp.WaitEvent(page.LoadEventFired, func(page.EventLoadEventFired) bool { return true }, chromedp.Click(chromedp.ID("log-out"))))
}

func (b *browser) becomeAdmin(r *testRack) {
	b.t.Helper()
	b.click("#log-in", "")
	b.logIn(r.token)
	b.see("#who", "admin")
	b.see("#link", "Live")
}

func tileOf(name string) string { return fmt.Sprintf("#tiles [data-key=%q]", name) }

// stallDownload calls for another release, from an upstream that stops a quarter of the way into it.
func (r *testRack) stallDownload() {
	rack, err := r.Rack(r.t.Context())
	must(r.t, err)
	signatures := rack.Upstreams.Flatcar
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if strings.HasSuffix(request.URL.Path, ".sig") {
			http.Redirect(w, request, signatures+request.URL.Path, http.StatusFound)
			return
		}
		w.Header().Set("Content-Length", "1000000")
		_, _ = w.Write(make([]byte, 255_000))
		_ = http.NewResponseController(w).Flush()
		<-r.t.Context().Done()
	}))
	r.t.Cleanup(upstream.Close)
	rack.Upstreams.Flatcar, rack.OS.Version = upstream.URL, "4593.2.6"
	_, err = r.Apply(r.t.Context(), &inventory.RackFile{Rack: rack})
	must(r.t, err)
}

func TestThePageFollowsTheRack(t *testing.T) {
	if !isolatedWithChromium(t) {
		return
	}
	r, b := newRack(t).start(), newBrowser(t)
	b.open(pageOrigin)
	b.see("#headline", "0 of 3 ready")
	b.see(tileOf("w1"), "not seen yet")
	b.seeNo("#attention", "")
	b.see("#services", "Kubernetes")
	b.see("#services", "Certificates")
	b.click("#services button", "Show all")
	b.see("#services li", "registry.k8s.io/etcd")

	r.bootLive("w1", used("A")).expectWait(inventory.PhaseWaiting, "--erase")
	b.see("#cards", "data (xfs)")
	b.see("#cards code", "pilotlight install w1 --erase")
	b.see("#headline", "1 machine needs attention")
	b.seeNo("#cards button", "")
	r.bootLive("w1", blank("A")).install()
	b.see(tileOf("w1"), "booting")
	b.seeNo("#attention", "")
	b.await(`document.querySelector("#chart .bar")?.ariaLabel.match(/waiting .*installing .*installed /)`)

	b.pressShortcut("/")
	b.focusIsOn("#search")
	b.press("52-54-00-00-01-02")
	b.see("#matches", "1 of 3")
	b.seeNo(tileOf("cp1"), "")
	b.press(kb.Enter)
	b.see("#machine-name", "w1")
	b.see("#machine-facts", "100 GB")
	b.see("#timeline", "enrolled")
	must(t, r.apply("name: w1", "name: w1\n    hostname: renamed"))
	b.see("#machine-notes", "changed since its install: hostname")
	b.press(kb.Escape)
	b.focusIsOn(tileOf("w1"))
	b.pressShortcut("/")
	b.press(kb.Backspace)
	b.see(tileOf("cp1"), "")
	b.press(kb.Tab + kb.Tab + kb.Tab + " ") // Past the login and the theme, to the first filter.
	b.see("#matches", "1 of 3")
	b.press(" ")
	b.seeNo("#matches", "of 3")
	b.press(kb.Tab + kb.Tab + kb.Tab + kb.Tab + kb.ArrowRight + kb.ArrowRight) // Past a filter and the two layouts.
	b.focusIsOn(tileOf("w2"))
	must(t, r.apply("name: w2", "name: w2\n    address: 192.0.2.22"))
	b.see(tileOf("w2"), "192.0.2.22")
	b.focusIsOn(tileOf("w2"))

	run(b, chromedp.EmulateViewport(360, 740))
	b.await("document.documentElement.scrollWidth <= 360")
	must(t, r.apply("name: w2", "name: w3", "00:00:03", "00:00:04"))
	b.see(tileOf("w3"), "")
	b.seeNo(tileOf("w2"), "")
	r.stallDownload()
	b.see("#services li:has(progress)", "25%")
	b.wantQuiet(pageOrigin)

	r.stop()
	b.see("#stale", "This is the rack as of")
	b.see(tileOf("w3"), "")
	r.opts.DataDir, r.opts.RackFile, r.opts.Interface = t.TempDir(), "", ""
	r.start()
	b.see("#guide", "pilotlight apply")
	b.seeNo("#stale", "as of")
	b.seeNo(tileOf("w3"), "")
	b.wantQuiet(pageOrigin, "net::ERR_")
}

func TestAnAdminActsFromThePage(t *testing.T) {
	if !isolatedWithChromium(t) {
		return
	}
	r := newRack(t, "serial: "+pinnedSerial, "path: /dev/sda")
	bmc := r.addBMC("w2")
	r.start()
	cp1 := r.bootLive("cp1", blank("A")).install()
	cp1.expectWait(inventory.PhaseWaiting, "pilotlight approve cp1")
	r.bootLive("w1", used("FIRST")).expectWait(inventory.PhaseWaiting, "--erase")
	b := newBrowser(t)
	b.open(pageOrigin)
	b.becomeAdmin(r)

	b.click("#cards button", "Approve")
	b.see("#confirm", r.status("cp1").AgentKey)
	b.click("#confirm-agree:enabled", "Approve")
	b.see("#notice", "cp1 is approved")
	cp1.expect(protocol.Init)
	b.see(tileOf("cp1"), "joining")

	// Enter alone cancels.
	b.click("#cards button", "Erase")
	b.see("#confirm", "data (xfs)")
	b.press(kb.Enter)
	b.seeNo("#confirm", "")
	b.wantQuiet(pageOrigin)

	// What is agreed to is the disk that was shown.
	b.click("#cards button", "Erase")
	b.see("#confirm", "FIRST")
	w1 := r.bootLive("w1", used("SECOND"))
	w1.expectWait(inventory.PhaseWaiting, "--erase")
	b.agreeToEraseW1()
	b.see("#confirm-error", "the target disk of w1 is now")
	b.press(kb.Escape)
	b.open(pageOrigin + "/#/machines/w1")
	b.click("#machine-actions button", "Erase")
	b.see("#confirm", "SECOND")
	b.agreeToEraseW1()
	b.see("#timeline", "permitted erasing")
	w1.install()
	b.see("#machine-state", "booting")

	b.open(pageOrigin + "/#/machines/w2")
	b.click("#machine-actions button", "Power cycle")
	b.click("#netboot", "")
	b.click("#confirm-agree:enabled", "Power cycle")
	b.see("#notice", "w2: ")
	bmc.wantResets("ForceOff Pxe/UEFI")
	b.click("#machine-actions button", "Check power")
	b.see("#power", "says its BMC")

	b.logOut()
	b.see("#log-in", "Log in")
	b.see("#machine-facts", "BMC")
	b.seeNo("#machine-actions button", "")
	b.seeNo("#machine-facts", "redfish")
	b.wantQuiet(pageOrigin, "409")
}

func TestThePageNeedsALoginOffLoopback(t *testing.T) {
	if !isolatedWithChromium(t) {
		return
	}
	const origin, kept = "https://192.0.2.1:7070", "`${sessionStorage.length} ${localStorage.length}`"
	r := newRack(t)
	r.opts.Listen = "192.0.2.1:7070"
	r.start()
	wall, err := r.MakeToken(t.Context(), "wall", inventory.ReadOnly)
	must(t, err)
	b := newBrowser(t, chromedp.IgnoreCertErrors)
	b.open(origin)
	b.focusIsOn("#token")
	b.seeNo("body", "demo")
	b.logIn("wrong")
	b.see("#login-error", "wrong")

	b.click("#remember", "")
	b.logIn(" " + r.token + " ")
	b.see(tileOf("w1"), "")
	b.await(kept + ` == "1 0"`)
	b.logOut()
	b.focusIsOn("#token")
	b.await(kept + ` == "0 0"`)
	b.seeNo(tileOf("w1"), "")

	b.click("#remember", "")
	b.logIn(wall)
	b.see("#who", "wall · read-only")
	b.await(kept + ` == "0 1"`)
	b.open(origin)
	b.see(tileOf("w1"), "")

	must(t, r.RevokeToken(t.Context(), "wall"))
	b.focusIsOn("#token")
	b.await(kept + ` == "0 0"`)
	b.wantQuiet(origin, "401")
}

func TestHostileTextStaysTextOnThePage(t *testing.T) {
	if !isolatedWithChromium(t) {
		return
	}
	const hostile = `"'><img id=hostile src=/hostile onerror=alert(1)><script>alert(1)</script>&amp;`
	r := newRack(t, "name: demo", "name: demo\ndiscovery: true").start()
	b := newBrowser(t)
	b.open(pageOrigin)
	b.becomeAdmin(r)
	seeText := func(selector string) {
		t.Helper()
		b.see(selector, hostile)
		b.await(`!document.querySelector("#hostile, body script") && document.documentElement.scrollWidth <= innerWidth`)
	}

	disk := inventory.Disk{Path: "/dev/sda", SizeBytes: 1e11, Serial: hostile, Model: hostile, Contents: hostile + strings.Repeat("W", 300)}
	w1 := r.bootLive("w1", disk)
	w1.report.Hardware.Vendor, w1.report.Hardware.NICs = hostile, []inventory.NIC{{Name: hostile, MAC: inventory.MAC{2}}}
	w1.expectWait(inventory.PhaseWaiting, "--erase")
	seeText("#cards")
	b.click("#cards button", "Erase")
	seeText("#confirm")
	b.agreeToEraseW1()
	b.seeNo("#confirm", "")
	w1.expect(protocol.Fetch)
	w1.expect(protocol.Install)
	w1.report.Result.Error = hostile + "\n" + hostile
	w1.expectWait(inventory.PhaseFailed, "install failed")
	b.click("#cards a", "w1")
	seeText("#machine-notes")
	seeText("#machine-facts")
	seeText("#timeline pre")

	// No such host name gets past apply, but an unlisted machine says what it likes, and so does a link.
	_, script := get(t, "http://192.0.2.1:8080/unlisted/02-00-00-00-00-07?arch=i386")
	stranger := r.follow(script)
	report := protocol.Discovery{MAC: stranger.config.Unlisted, Hardware: inventory.Hardware{Serial: hostile, Product: hostile}}
	must(t, stranger.post(t.Context(), protocol.DiscoverPath, report, new(protocol.Step)))
	b.press(kb.Escape)
	b.click("#tiles a", "discovered")
	seeText("#machine-facts")
	b.open(pageOrigin + "/#/machines/" + url.PathEscape(hostile))
	seeText("#machine-name")
	b.wantQuiet(pageOrigin)

	if !evaluate[bool](b, `(() => { try { document.body.innerHTML = "<b>" } catch { return true } return false })()`) {
		t.Error("the browser would take a string as HTML")
	}
}

func TestAnotherSiteCanNeitherReadNorAct(t *testing.T) {
	if !isolatedWithChromium(t) {
		return
	}
	r := newRack(t).start()
	r.bootLive("w1", used("A")).expectWait(inventory.PhaseWaiting, "--erase")
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<!doctype html><title>Another site</title>")
	}))
	t.Cleanup(site.Close)
	b := newBrowser(t)
	b.open(pageOrigin)
	b.becomeAdmin(r)
	// Without CORS, an answer comes and cannot be read. That shows that the request got there.
	outcome := func(target, options string) string {
		return evaluate[string](b, fmt.Sprintf(`fetch(%q, %s).then(r => r.type == "opaque" ? r.type : String(r.status), () => "refused")`, target, options))
	}
	if got := outcome("/page-token", "{}"); got != "200" {
		t.Fatalf("the page itself got %s", got)
	}

	b.open(site.URL)
	const erase = `method: "POST", body: '{"erase": true}', credentials: "include"`
	for _, try := range []struct{ path, options, want string }{
		{"/healthz", `{mode: "no-cors"}`, "opaque"},
		{"/page-token", `{}`, "refused"},
		{"/api/v1/machines", `{credentials: "include"}`, "refused"},
		{"/api/v1/machines/w1/install", `{` + erase + `, mode: "no-cors"}`, "opaque"},
		{"/api/v1/machines/w1/approve", `{` + erase + `, mode: "no-cors"}`, "opaque"},
		{"/api/v1/machines/w1/install", fmt.Sprintf(`{%s, headers: {Authorization: "Bearer %s"}}`, erase, r.token), "refused"},
	} {
		if got := outcome(pageOrigin+try.path, try.options); got != try.want {
			t.Errorf("%s with %s: got %s, want %s", try.path, try.options, got, try.want)
		}
	}
	evaluate[bool](b, fmt.Sprintf(`document.body.append(Object.assign(document.createElement("iframe"), {src: %q})), true`, pageOrigin))
	eventually(t, func() error {
		if !slices.ContainsFunc(b.console(), func(text string) bool { return strings.Contains(text, "frame-ancestors") }) {
			return fmt.Errorf("the page may be framed: %q", b.console())
		}
		return nil
	})

	// A site that has pointed its own name at loopback is the same origin to the browser.
	b.open("http://rebound.example:7070/healthz")
	for _, path := range []string{"/page-token", "/api/v1/machines"} {
		if got := outcome(path, "{}"); got != "401" {
			t.Errorf("%s under another name: got %s", path, got)
		}
	}

	timeline, err := r.Timeline(t.Context(), "w1")
	must(t, err)
	if slices.ContainsFunc(timeline, func(e inventory.Entry) bool { return e.Event == inventory.EventOperator }) {
		t.Errorf("it acted: %+v", timeline)
	}
}
