package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// newWaitView returns a function that keeps a live view on a terminal, and prints what has changed elsewhere.
func newWaitView(out io.Writer) func(standing) {
	screen := screenOf(out)
	if screen == nil {
		return (&changeLog{out: out, downloads: newDownloads(out), told: map[string]string{}}).update
	}
	return func(s standing) {
		_, height := screen.size()
		screen.draw(func(t *table) { liveView(t, s, height-1) })
	}
}

// liveView gives the machines whatever height the rest leaves.
func liveView(t *table, s standing, height int) {
	t.header(headline(s) + " (" + duration.HumanDuration(s.waited) + ")")
	if s.lost != nil {
		t.row("reconnecting: "+s.lost.Error()).paint(0, yellow)
	}
	if s.goal == goalAssets || len(lacking(s.rack.Assets)) > 0 {
		t.row()
		downloadRows(t, s.rack.Assets)
	}
	top := t.rows

	t.rows = nil
	if len(s.parts) > 0 {
		t.section("PART", "READY", "MESSAGE")
		fitRows(t, s.parts, max(2, height/4), func(p part) bool { return !p.ready }, func(p part) { partRow(t, p) })
	}
	if stuck := s.stuck(); len(stuck) > 0 {
		t.row()
		t.paragraph(stuck[0].Name+" needs you: "+stuck[0].Status.Diagnosis.Next, red)
	}
	bottom := t.rows

	t.rows = top
	if len(s.machines) > 0 {
		t.section("NAME", "PHASE", "FOR", "MESSAGE")
		room, machines := max(2, height-len(t.rows)-len(bottom)), s.machines
		if len(machines) > room {
			machines = stableFirst(machines, s.isStuck)
		}
		fitRows(t, machines, room, func(m inventory.MachineView) bool { return !s.arrived(m) }, func(m inventory.MachineView) {
			t.row(m.Name, phaseOf(m.Status), timeIn(m.Status), summaryOf(m.Status)).paint(1, phaseStyle(m.Status))
		})
	}
	t.rows = append(t.rows, bottom...)
}

// fitRows shows items in at most room lines. If some must go, the urgent ones come first.
func fitRows[T any](t *table, items []T, room int, urgent func(T) bool, show func(T)) {
	shown := items
	if len(items) > room {
		shown = stableFirst(items, urgent)[:room-1]
	}
	for _, item := range shown {
		show(item)
	}
	if len(shown) < len(items) {
		t.row(fmt.Sprintf("and %d more", len(items)-len(shown)))
	}
}

func stableFirst[T any](items []T, first func(T) bool) []T {
	var front, back []T
	for _, item := range items {
		if first(item) {
			front = append(front, item)
		} else {
			back = append(back, item)
		}
	}
	return append(front, back...)
}

func headline(s standing) string {
	counts := map[string]int{}
	for _, m := range s.machines {
		counts[phaseOf(m.Status)]++
	}
	var tally []string
	for _, phase := range append(texts(lifecycle.Phases()), string(inventory.StaleUnknown), string(inventory.StaleSilent), string(inventory.StaleOff)) {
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
	downloads *downloads
	outage    outage
	told      map[string]string
}

func (l *changeLog) update(s standing) {
	if news := l.outage.news(s.lost); news != "" {
		fmt.Fprintln(l.out, news)
	}
	l.downloads.update(s.rack.Assets)
	for _, m := range s.machines {
		l.tell("machine "+m.Name, phaseOf(m.Status), summaryOf(m.Status))
	}
	for _, p := range s.parts {
		if p.ready {
			l.tell(p.name, "ready", p.message)
		} else {
			l.tell(p.name, "not ready", p.message)
		}
	}
}

func (l *changeLog) tell(subject, state, message string) {
	line := strings.TrimSuffix(subject+" is "+state+": "+message, ": ")
	if l.told[subject] != line {
		l.told[subject] = line
		fmt.Fprintln(l.out, printable(line))
	}
}
