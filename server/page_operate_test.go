package server

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// stall keeps calling, and finishes no step. Once fails is set, it reports each as failed.
func (m *testMachine) stall(fails *atomic.Bool) {
	ctx, cancel := context.WithCancel(m.rack.t.Context())
	var calling sync.WaitGroup
	m.rack.t.Cleanup(func() { cancel(); calling.Wait() })
	calling.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
			step, err := m.next(ctx)
			if m.report.Result = nil; err == nil && step.Kind != protocol.Idle && fails.Load() {
				m.report.Result = &protocol.Result{Step: step.Kind, ID: step.ID, Error: "systemd refuses"}
			}
		}
	})
}

func TestThePageRunsRolloutsAndMaintenance(t *testing.T) {
	if !isolatedWithChromium(t) {
		return
	}
	r := newFlatcarRack(t).start()
	var fails atomic.Bool
	r.bootLive("cp1", blank(pinnedSerial)).install().running().stall(&fails)
	r.bootLive("w1", blank("A")).install().running().stall(&fails)
	b := newBrowser(t)
	b.open(pageOrigin + "/?layout=table")
	b.becomeAdmin(r)
	b.click("#table-head input", "")

	b.click("#chosen button", "Start maintenance")
	b.see("#confirm", "Left out, as not installed, busy or in maintenance: w2")
	b.click("#reason", "")
	b.press("new <b>DIMMs")
	b.click("#confirm-agree:enabled", "Start maintenance")
	b.see("#notice", "2 done")
	b.see(cellOf("w1", "phase"), "new <b>DIMMs (admin)")
	b.see(cellOf("cp1", "phase"), "maintenance")
	b.seeNo("#attention", "")
	b.click("#chosen button", "End maintenance")
	b.click("#confirm-agree:enabled", "End maintenance")
	b.see("#headline", "2 of 3 installed")

	b.click("#chosen button", "Reboot")
	b.see("#confirm .plan", "a reboot")
	b.click("#skip-drain", "")
	b.click("#confirm-agree:enabled", "Reboot")
	b.see("#reboot-rollout", "2 of 2 machines left")
	b.see(cellOf("cp1", "phase"), "rebooting")
	if got, err := r.RebootStatus(t.Context()); err != nil || !got.Request.SkipDrain || got.Request.Force {
		t.Errorf("got %+v and %v", got, err)
	}
	b.click("#plan button", "Upgrade")
	b.see("#confirm", "Blocked: ")
	b.see("#confirm-agree:disabled", "Start")
	b.press(kb.Escape)
	b.click("#reboot-rollout button", "Pause")
	b.click("#reboot-rollout button", "Resume")
	b.click("#confirm-agree:enabled", "Resume")
	b.see("#reboot-rollout button", "Pause")

	fails.Store(true)
	b.see("#reboot-rollout", "Why it halted: cp1")
	b.see("#cards", "Its reboot failed")

	fails.Store(false)
	b.click("#plan button", "Upgrade")
	b.see("#confirm .plan", "agent")
	b.click("#confirm-agree:enabled", "Start")
	b.click("#upgrade-rollout button", "Pause")
	b.click("#upgrade-rollout button", "Resume")
	b.click("#confirm-agree:enabled", "Resume")
	b.see("#upgrade-rollout button", "Pause")

	b.logOut()
	b.see("#upgrade-rollout", "machines left")
	b.see("#reboot-rollout", "systemd refuses")
	b.seeNo(".rollout header button, #plan button, #table input, #chosen", "")
	b.wantQuiet(pageOrigin)
}

func TestThePageFollowsALog(t *testing.T) {
	if !isolatedWithChromium(t) {
		return
	}
	r := newRack(t).start()
	w1 := r.bootLive("w1", used("A"))
	w1.expectWait(inventory.PhaseWaiting, "--erase")
	b := newBrowser(t)
	b.open(pageOrigin + "/#/machines/w1")
	b.becomeAdmin(r)
	b.click("#machine-actions button", "Logs")
	b.see("#log-state", "earlier release")
	b.press("O") // One unit.
	b.focusIsOn("#log-form [name=unit]")
	b.press("kubelet")

	must(t, w1.post(t.Context(), protocol.NextPath, protocol.Report{Live: true, ServesLogs: true, Shown: "unknown"}, new(protocol.Step)))
	var flood strings.Builder
	asked := w1.answerLog(t.Context(), func(yield func(protocol.LogChunk) bool) {
		for i := range 6000 {
			if fmt.Fprintf(&flood, "line %d\n", i); i%1000 == 999 {
				yield(protocol.LogChunk{Text: []byte(flood.String())})
				flood.Reset()
			}
		}
		yield(protocol.LogChunk{Text: []byte(strings.Repeat("W", 9000) + "\n<img id=hostile src=/hostile> `as it is`\n")})
		repeating(protocol.LogChunk{})(yield)
	})
	b.press(kb.Enter)
	b.see("#log-text div:last-child", "<img id=hostile src=/hostile> `as it is`")
	b.see("#log-state", "Only the last 5000 lines")
	b.await(`(text => text.childElementCount == 5000 && text.firstChild.textContent == "line 1002" &&
		text.lastChild.previousSibling.textContent.length == 4001 && text.scrollTop > 0)(document.getElementById("log-text"))`)

	// The agent sends until it is told that the reader has gone.
	b.click("#logs button", "Close")
	if query := <-asked; query.Unit != "kubelet" || !query.Follow {
		t.Errorf("the agent was asked for %+v", query)
	}
	b.focusIsOn("#machine-actions button")
	b.wantQuiet(pageOrigin, "409")
}

func TestThePageShowsAWipeAndWithdrawsIt(t *testing.T) {
	if !isolatedWithChromium(t) {
		return
	}
	r := newFlatcarRack(t).start()
	r.armWipe(r.retireW1()...)
	b := newBrowser(t)
	b.open(pageOrigin)
	b.becomeAdmin(r)
	b.see("#cards", "boot w1 from the network by")
	b.click("#cards a", "w1")
	b.see("#machine-state", "wipe armed")
	b.see("#machine-notes", "SN-B): to be erased")
	b.click("#machine-notes button", "Cancel the wipe")
	b.see("#notice", "no longer armed")
	b.seeNo("#machine-state", "wipe armed")
	b.wantQuiet(pageOrigin)
}
