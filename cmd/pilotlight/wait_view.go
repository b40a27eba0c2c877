package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// newWaitView returns a function that keeps a live view on a terminal, and prints what has changed elsewhere.
// It also returns where to report outages, which the live view shows by itself.
func newWaitView(out io.Writer) (show func(goalStatus), outages io.Writer) {
	screen := term.ScreenOf(out)
	if screen == nil {
		return (&changeLog{out: out, downloads: term.NewDownloads(out), printed: map[string]string{}}).update, out
	}
	return func(s goalStatus) {
		_, height := screen.Size()
		screen.Draw(func(t *term.Table) { liveView(t, s, height-1) })
	}, io.Discard
}

// liveView gives the machines whatever height the rest leaves.
func liveView(t *term.Table, s goalStatus, height int) {
	t.Header(headline(s) + " (" + duration.HumanDuration(s.waited) + ")")
	if s.connErr != nil {
		t.Row("reconnecting: "+s.connErr.Error()).Paint(0, term.Yellow)
	}
	if s.goal == goalAssets || len(missingAssets(s.rack.Assets)) > 0 {
		t.Row()
		term.DownloadRows(t, s.rack.Assets)
	}
	top := t.Rows

	t.Rows = nil
	t.Section(len(s.parts), "PART", "READY", "MESSAGE")
	fitRows(t, s.parts, max(2, height/4), func(p part) bool { return !p.ready }, func(p part) { partRow(t, p) })
	if stuck := s.stuck(); len(stuck) > 0 {
		t.Row()
		t.Paragraph(stuck[0].Name+" needs you: "+stuck[0].Status.Diagnosis.Next, term.Red)
	}
	bottom := t.Rows

	t.Rows = top
	t.Section(len(s.machines), "NAME", "PHASE", "FOR", "MESSAGE")
	room, machines := max(2, height-len(t.Rows)-len(bottom)), s.machines
	if len(machines) > room {
		machines = stableFirst(machines, s.isStuck)
	}
	fitRows(t, machines, room, func(m inventory.MachineView) bool { return !s.arrived(m) }, func(m inventory.MachineView) {
		t.Row(m.Name, phaseOf(m.Status), timeIn(m.Status), summaryOf(m.Status)).Paint(1, phaseStyle(m.Status))
	})
	t.Rows = append(t.Rows, bottom...)
}

// fitRows shows items in at most room lines. If some must go, the urgent ones come first.
func fitRows[T any](t *term.Table, items []T, room int, urgent func(T) bool, show func(T)) {
	shown := items
	if len(items) > room {
		shown = stableFirst(items, urgent)[:room-1]
	}
	for _, item := range shown {
		show(item)
	}
	if len(shown) < len(items) {
		t.Row(fmt.Sprintf("and %d more", len(items)-len(shown)))
	}
}

// stableFirst moves the matching items to the front.
func stableFirst[T any](items []T, first func(T) bool) []T {
	return append(collect.Filter(items, first), slices.DeleteFunc(slices.Clone(items), first)...)
}

func headline(s goalStatus) string {
	counts := map[string]int{}
	for _, m := range s.machines {
		counts[phaseOf(m.Status)]++
	}
	var tally []string
	for _, phase := range append(texts(lifecycle.Phases()), string(inventory.StaleUnknown), string(inventory.StaleSilent),
		string(inventory.StaleOff)) {
		if counts[phase] > 0 {
			tally = append(tally, fmt.Sprintf("%d %s", counts[phase], phase))
		}
	}
	text := "Rack " + s.rack.Name + ": " + cmp.Or(strings.Join(tally, ", "), "waiting for "+string(s.goal))
	if stuck := len(s.stuck()); stuck > 0 {
		text += fmt.Sprintf("; %d stuck", stuck)
	}
	return text
}

// A changeLog prints a line whenever something about a machine or a part is new.
type changeLog struct {
	out       io.Writer
	downloads *term.Downloads
	printed   map[string]string
}

func (l *changeLog) update(s goalStatus) {
	l.downloads.Update(s.rack.Assets)
	for _, m := range s.machines {
		l.printIfNew("machine "+m.Name, phaseOf(m.Status), summaryOf(m.Status))
	}
	for _, p := range s.parts {
		if p.ready {
			l.printIfNew(p.name, "ready", p.message)
		} else {
			l.printIfNew(p.name, "not ready", p.message)
		}
	}
}

func (l *changeLog) printIfNew(subject, state, message string) {
	line := strings.TrimSuffix(subject+" is "+state+": "+message, ": ")
	if l.printed[subject] != line {
		l.printed[subject] = line
		term.Linef(l.out, "%s", line)
	}
}
