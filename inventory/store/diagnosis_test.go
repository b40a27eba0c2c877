package store

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// replay puts events on w1's timeline, as the daemon's parts would. An [inventory.Cause] is a stall.
func (f *fixture) replay(events ...any) {
	for i, event := range events {
		switch event := event.(type) {
		case inventory.Cause:
			f.TraceStall("w1", event.Errorf("stall %d", i))
		case inventory.Event:
			f.Trace("w1", event, fmt.Sprint("event ", i))
		}
	}
	f.flushTraces()
}

func (f *fixture) status() inventory.MachineStatus {
	m, _ := f.View("w1")
	return m.Status
}

func (f *fixture) wantCause(want inventory.Cause) {
	f.t.Helper()
	switch got := f.status().Diagnosis; {
	case got == nil && want == "":
	case got == nil || got.Cause != want:
		f.t.Errorf("got the diagnosis %+v, want %q", got, want)
	case got.Step == "" || got.Reason == "" || got.Next == "" || strings.Contains(got.Next, "NAME"):
		f.t.Errorf("the diagnosis is incomplete: %+v", got)
	}
}

func TestANetworkBootIsDiagnosedFromItsFurthestStep(t *testing.T) {
	toIPXE := []any{inventory.EventOffer, inventory.EventLease, inventory.EventLoader, inventory.EventIPXE}
	for name, c := range map[string]struct {
		events        []any
		atOnce, later inventory.Cause
	}{
		"silence":              {nil, inventory.CauseNoDHCP, inventory.CauseNoDHCP},
		"the old system boots": {[]any{inventory.EventDHCP}, "", inventory.CauseBootOrder},
		"no request follows":   {[]any{inventory.EventOffer}, "", inventory.CauseOfferIgnored},
		"a rival wins": {[]any{inventory.EventOffer, inventory.CauseRivalDHCP}, inventory.CauseRivalDHCP,
			inventory.CauseRivalDHCP},
		"a rival wins only once": {[]any{inventory.EventOffer, inventory.CauseRivalDHCP, inventory.EventLease, inventory.EventLoader, inventory.EventIPXE}, "", inventory.CauseNoScript},
		"a lease without a boot file": {[]any{inventory.CauseWrongArch, inventory.EventOffer, inventory.EventLease},
			inventory.CauseWrongArch, inventory.CauseWrongArch},
		"a full pool empties": {[]any{inventory.CauseNoAddress, inventory.EventOffer, inventory.EventLease}, "",
			inventory.CauseNoLoader},
		"UEFI does not run iPXE": {[]any{inventory.EventOffer, inventory.EventLease, inventory.EventLoader}, "",
			inventory.CauseSecureBoot},
		"UEFI tries again and again":     {[]any{inventory.EventLoader, inventory.EventOffer, inventory.EventLoader, inventory.CauseLoaderLoop}, inventory.CauseSecureBoot, inventory.CauseSecureBoot},
		"Secure Boot, after a good boot": {[]any{inventory.EventKernel, inventory.EventOffer, inventory.EventLoader, inventory.CauseLoaderLoop}, inventory.CauseSecureBoot, inventory.CauseSecureBoot},
		"a BIOS does not run iPXE":       {[]any{inventory.EventLease, inventory.EventBIOSLoader}, "", inventory.CauseLoaderFailed},
		"iPXE loads itself": {append(toIPXE[:4:4], inventory.CauseLoaderLoop, inventory.CauseRivalDHCP, inventory.EventLoader),
			inventory.CauseLoaderLoop, inventory.CauseLoaderLoop},
		"no release yet": {append(toIPXE[:4:4], inventory.CauseAssetMissing, inventory.EventIPXE),
			inventory.CauseAssetMissing, inventory.CauseAssetMissing},
		"the release arrives": {append(toIPXE[:4:4], inventory.CauseAssetMissing, inventory.EventScript), "",
			inventory.CauseNoKernel},
		"the kernel crashes and boots again": {[]any{inventory.EventScript, inventory.EventKernel, inventory.EventOffer, inventory.EventLoader}, "", inventory.CauseNoIgnition},
		"Ignition fails": {[]any{inventory.EventKernel, inventory.EventDHCP, inventory.EventIgnition}, "",
			inventory.CauseNoAgent},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.replay(c.events...)
			f.wantCause(c.atOnce)
			f.clock = f.clock.Add(6 * time.Minute)
			f.restart()
			f.wantCause(c.later)
		})
	}
}

func TestADeadlineChangesTheStatusAndNothingElse(t *testing.T) {
	f := newFixture(t, "name: demo", "name: demo\ndeadlines: {installed: 1h}")
	f.install("w1", lifecycle.Installation{})
	before := f.State("w1")

	f.clock = f.clock.Add(59 * time.Minute)
	f.wantCause("")
	f.clock = f.clock.Add(2 * time.Minute)
	f.wantCause(inventory.CauseNeverCameBack)
	if status := f.status(); !status.Overdue || !strings.HasPrefix(status.Summary(), "overdue: ") || fmt.Sprint(f.State("w1")) != fmt.Sprint(before) {
		t.Errorf("got %+v", status)
	}

	must(t, f.Record("w1", inventory.EventDiskBoot, "up", func(s *lifecycle.State) error { s.DiskBootAt = f.clock; return nil }))
	f.Note("w1", inventory.EventJoin, "joining")
	f.wantCause("")
	f.clock = f.clock.Add(time.Hour)
	f.wantCause(inventory.CauseAgentSilent)
	f.Note("w1", inventory.EventReady, "ready")
	f.clock = f.clock.Add(1000 * time.Hour)
	f.NoteCall("w1")
	f.replay(inventory.EventOffer, inventory.CauseRivalDHCP)
	f.wantCause("")
}

func TestAFailureIsShownUntilItsRetrySucceeds(t *testing.T) {
	f := newFixture(t)
	f.install("w1", lifecycle.Installation{})
	f.NoteError("w1", inventory.EventFailed, fmt.Errorf("join: %w", inventory.CauseKubeadmFailed.Errorf("a port is in use\nthe whole output")))
	f.Note("w1", inventory.EventDelayed, "it is not its turn")
	f.Note("w1", inventory.EventJoin, "joining")
	if f.wantCause(inventory.CauseKubeadmFailed); f.status().Diagnosis.Reason != "join: a port is in use" {
		t.Errorf("got %+v", f.status().Diagnosis)
	}
	f.Note("w1", inventory.EventMembership, "joined")
	f.wantCause("")
}

func TestAMachineThatRestartsMidInstallIsFollowedFromItsFirmware(t *testing.T) {
	f := newFixture(t)
	must(t, f.Enrol("w1", f.ticket("w1"), "key"))
	f.Note("w1", inventory.EventInstall, "writing")
	f.replay(inventory.EventDHCP)
	f.clock = f.clock.Add(10 * time.Minute)
	f.wantCause("")
	f.replay(inventory.EventOffer)
	f.clock = f.clock.Add(10 * time.Minute)
	f.wantCause(inventory.CauseOfferIgnored)
}

func TestNoFloodPushesAnAlarmOffTheTimeline(t *testing.T) {
	f := newFixture(t)
	f.RaiseAlarm("w1", "an impostor")
	for i := range 2 * lifecycle.MaxTimelineEntries {
		f.clock = f.clock.Add(time.Second)
		f.Trace("w1", inventory.EventOffer, fmt.Sprint("offer ", i))
	}
	entries, err := f.Timeline("w1")
	must(t, err)
	if len(entries) != lifecycle.MaxTimelineEntries || entries[0].Event != inventory.EventAlarm || !slices.IsSortedFunc(entries, func(a, b inventory.Entry) int { return a.Time.Compare(b.Time) }) {
		t.Errorf("got %d entries, from %+v", len(entries), entries[0])
	}
	if f.status().Alarm == nil {
		t.Error("the status has no alarm")
	}
	if f.clock = f.clock.Add(alarmLifetime); f.status().Alarm != nil {
		t.Error("the status keeps the alarm for good")
	}
}

func TestTimeIsAccountedUntilAMachineIsFirstReady(t *testing.T) {
	f := newFixture(t)
	f.clock = f.clock.Add(time.Hour)
	f.replay(inventory.EventOffer)
	for _, event := range []inventory.Event{inventory.EventEnrolled, inventory.EventInstall, inventory.EventFailed, inventory.EventInstall, inventory.EventInstalled, inventory.EventReady, inventory.EventFailed, inventory.EventReady} {
		f.clock = f.clock.Add(10 * time.Second)
		f.Note("w1", event, string(event))
	}
	if got := fmt.Sprint(f.status().Spent); got != "[{new 10} {inspecting 10} {installing 20} {failed 10} {installed 10}]" {
		t.Errorf("got %s", got)
	}
}
