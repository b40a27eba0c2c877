package bringup

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/progress"
)

// The benchmarks' names.
const (
	Cluster = "cluster"
	Rack    = "rack"
)

// A Timing says how long after power-on each phase had ended on every machine.
type Timing struct {
	DiskBoot, Initialised, Joined, Ready time.Duration
	// CPU is what the whole host has spent meanwhile.
	CPU time.Duration
	// Failures counts the steps that failed, and the times that a Node stopped being Ready.
	Failures int
}

func (t Timing) fromDisk() time.Duration    { return t.Ready - t.DiskBoot }
func (t Timing) fromPowerOn() time.Duration { return t.Ready }

// A target is the most that one course may take, in times of another.
type target struct {
	text       string
	of, beside Course
	time       func(Timing) time.Duration
	atMost     float64
}

var targets = []target{
	{"From power-on, %.2fx the time of the plain tools", ours, bare, Timing.fromPowerOn, 0.5},
	{"From the first disk boot, %.2fx the time of the plain tools", ours, bare, Timing.fromDisk, 0.6},
	{"Forty machines take %.2fx the time of five", full, ours, Timing.fromPowerOn, 4},
}

// A Report holds each course's runs, by its name, and prints as Markdown.
type Report map[string][]Timing

// Run plays the named benchmarks, each course by a call of play. The two
// contestants take turns at going first, so that a drift favours neither.
func Run(names []string, rounds int, play func(Course) (Timing, error)) (Report, error) {
	var order []Course
	if slices.Contains(names, Cluster) {
		for round := range rounds {
			pair := []Course{ours, bare}
			order = append(order, pair[round%2], pair[1-round%2])
		}
	}
	if slices.Contains(names, Rack) {
		order = append(order, full)
	}
	report := Report{}
	for _, course := range order {
		progress.Printf("benchmark %s", course.Name)
		timing, err := play(course)
		if err != nil {
			return report, fmt.Errorf("%s: %w", course.Name, err)
		}
		progress.Printf("%s", strings.TrimSpace(line(course.Name, timing)))
		report[course.Name] = append(report[course.Name], timing)
	}
	return report, nil
}

// median is a whole run, so that its phases belong together. Of two in the middle, it is the slower.
func (r Report) median(c Course) Timing {
	runs := slices.SortedFunc(slices.Values(r[c.Name]), func(a, b Timing) int { return cmp.Compare(a.fromDisk(), b.fromDisk()) })
	return runs[len(runs)/2]
}

// ratio is the median over the pairs of runs that followed each other, since the host's speed drifts.
// It is zero unless both have run.
func (r Report) ratio(t target) float64 {
	of, beside := r[t.of.Name], r[t.beside.Name]
	if of = of[:min(len(of), len(beside))]; len(of) == 0 {
		return 0
	}
	var ratios []float64
	for i, run := range of {
		ratios = append(ratios, t.time(run).Seconds()/t.time(beside[i]).Seconds())
	}
	slices.Sort(ratios)
	return ratios[len(ratios)/2]
}

// Missed reports whether any target was.
func (r Report) Missed() bool {
	return slices.ContainsFunc(targets, func(t target) bool { return r.ratio(t) > t.atMost })
}

func (r Report) String() string {
	var text strings.Builder
	text.WriteString("| Rack | All installed | Initialised | All joined | All Ready | From installed to Ready | CPU | Failures |\n")
	text.WriteString("|---|---|---|---|---|---|---|---|\n")
	for _, c := range Courses {
		if len(r[c.Name]) > 0 {
			text.WriteString(line(c.Name, r.median(c)))
		}
	}
	for _, t := range targets {
		ratio, verdict := r.ratio(t), "met"
		if ratio > t.atMost {
			verdict = "**missed**"
		}
		if ratio > 0 {
			// Rounded up, so that a miss never reads as its target.
			fmt.Fprintf(&text, "\n"+t.text+"; the target of %gx is %s.\n", math.Ceil(100*ratio)/100, t.atMost, verdict)
		}
	}
	return text.String()
}

func line(name string, t Timing) string {
	text := "| " + name
	for _, d := range []time.Duration{t.DiskBoot, t.Initialised, t.Joined, t.Ready, t.fromDisk(), t.CPU} {
		text += fmt.Sprintf(" | %.0f s", d.Seconds())
	}
	return fmt.Sprintf("%s | %d |\n", text, t.Failures)
}
