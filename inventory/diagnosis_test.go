package inventory

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

// replay puts events on w1's timeline, as the daemon's parts would. A [Cause] is a stall.
func (f *fixture) replay(events ...any) {
	for i, event := range events {
		switch event := event.(type) {
		case Cause:
			f.TraceStall("w1", event.Errorf("stall %d", i))
		case Event:
			f.Trace("w1", event, fmt.Sprint("event ", i))
		}
	}
	f.flushTraces()
}

func (f *fixture) status() MachineStatus {
	m, _ := f.View("w1")
	return m.Status
}

func (f *fixture) wantCause(want Cause) {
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
	toIPXE := []any{EventOffer, EventLease, EventLoader, EventIPXE}
	for name, c := range map[string]struct {
		events        []any
		atOnce, later Cause
	}{
		"silence":                            {nil, CauseNoDHCP, CauseNoDHCP},
		"the old system boots":               {[]any{EventDHCP}, "", causeBootOrder},
		"no request follows":                 {[]any{EventOffer}, "", CauseOfferIgnored},
		"a rival wins":                       {[]any{EventOffer, CauseRivalDHCP}, CauseRivalDHCP, CauseRivalDHCP},
		"a rival wins only once":             {[]any{EventOffer, CauseRivalDHCP, EventLease, EventLoader, EventIPXE}, "", causeNoScript},
		"a lease without a boot file":        {[]any{CauseWrongArch, EventOffer, EventLease}, CauseWrongArch, CauseWrongArch},
		"a full pool empties":                {[]any{CauseNoAddress, EventOffer, EventLease}, "", causeNoLoader},
		"UEFI does not run iPXE":             {[]any{EventOffer, EventLease, EventLoader}, "", causeSecureBoot},
		"UEFI tries again and again":         {[]any{EventLoader, EventOffer, EventLoader, CauseLoaderLoop}, causeSecureBoot, causeSecureBoot},
		"Secure Boot, after a good boot":     {[]any{EventKernel, EventOffer, EventLoader, CauseLoaderLoop}, causeSecureBoot, causeSecureBoot},
		"a BIOS does not run iPXE":           {[]any{EventLease, EventBIOSLoader}, "", causeLoaderFailed},
		"iPXE loads itself":                  {append(toIPXE[:4:4], CauseLoaderLoop, CauseRivalDHCP, EventLoader), CauseLoaderLoop, CauseLoaderLoop},
		"no release yet":                     {append(toIPXE[:4:4], CauseAssetMissing, EventIPXE), CauseAssetMissing, CauseAssetMissing},
		"the release arrives":                {append(toIPXE[:4:4], CauseAssetMissing, EventScript), "", causeNoKernel},
		"the kernel crashes and boots again": {[]any{EventScript, EventKernel, EventOffer, EventLoader}, "", causeNoIgnition},
		"Ignition fails":                     {[]any{EventKernel, EventDHCP, EventIgnition}, "", causeNoAgent},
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
	f.install("w1", Installation{})
	before := f.State("w1")

	f.clock = f.clock.Add(59 * time.Minute)
	f.wantCause("")
	f.clock = f.clock.Add(2 * time.Minute)
	f.wantCause(causeNeverCameBack)
	if status := f.status(); !status.Overdue || !strings.HasPrefix(status.Summary(), "overdue: ") || fmt.Sprint(f.State("w1")) != fmt.Sprint(before) {
		t.Errorf("got %+v", status)
	}

	must(t, f.Record("w1", EventDiskBoot, "up", func(s *State) error { s.DiskBootAt = f.clock; return nil }))
	f.Note("w1", EventJoin, "joining")
	f.wantCause("")
	f.clock = f.clock.Add(time.Hour)
	f.wantCause(causeAgentSilent)
	f.Note("w1", EventReady, "ready")
	f.clock = f.clock.Add(1000 * time.Hour)
	f.NoteCall("w1")
	f.replay(EventOffer, CauseRivalDHCP)
	f.wantCause("")
}

func TestAFailureIsShownUntilItsRetrySucceeds(t *testing.T) {
	f := newFixture(t)
	f.install("w1", Installation{})
	f.NoteError("w1", EventFailed, fmt.Errorf("join: %w", CauseKubeadmFailed.Errorf("a port is in use\nthe whole output")))
	f.Note("w1", EventDelayed, "it is not its turn")
	f.Note("w1", EventJoin, "joining")
	if f.wantCause(CauseKubeadmFailed); f.status().Diagnosis.Reason != "join: a port is in use" {
		t.Errorf("got %+v", f.status().Diagnosis)
	}
	f.Note("w1", EventMembership, "joined")
	f.wantCause("")
}

func TestAMachineThatRestartsMidInstallIsFollowedFromItsFirmware(t *testing.T) {
	f := newFixture(t)
	must(t, f.Enrol("w1", f.ticket("w1"), "key"))
	f.Note("w1", EventInstall, "writing")
	f.replay(EventDHCP)
	f.clock = f.clock.Add(10 * time.Minute)
	f.wantCause("")
	f.replay(EventOffer)
	f.clock = f.clock.Add(10 * time.Minute)
	f.wantCause(CauseOfferIgnored)
}

func TestNoFloodPushesAnAlarmOffTheTimeline(t *testing.T) {
	f := newFixture(t)
	f.Raise("w1", "an impostor")
	for i := range 2 * maxTimelineEntries {
		f.clock = f.clock.Add(time.Second)
		f.Trace("w1", EventOffer, fmt.Sprint("offer ", i))
	}
	entries, err := f.Timeline("w1")
	must(t, err)
	if len(entries) != maxTimelineEntries || entries[0].Event != eventAlarm || !slices.IsSortedFunc(entries, func(a, b Entry) int { return a.Time.Compare(b.Time) }) {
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
	f.replay(EventOffer)
	for _, event := range []Event{EventEnrolled, EventInstall, EventFailed, EventInstall, EventInstalled, EventReady, EventFailed, EventReady} {
		f.clock = f.clock.Add(10 * time.Second)
		f.Note("w1", event, string(event))
	}
	if got := fmt.Sprint(f.status().Spent); got != "[{new 10} {inspecting 10} {installing 20} {failed 10} {installed 10}]" {
		t.Errorf("got %s", got)
	}
}

func TestTheManualHasEveryCause(t *testing.T) {
	page, err := os.ReadFile("../docs/troubleshooting.md")
	must(t, err)
	for cause := range remedies {
		if !strings.Contains(string(page), "`"+string(cause)+"`") {
			t.Errorf("%s is not in it", cause)
		}
	}
}
