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

// target is the most that we may take, from the first disk boot, in times of bare kubeadm.
const target = 1.1

// A Timing says how long after power-on each phase had ended on every machine.
type Timing struct {
	DiskBoot, Initialised, Joined, Ready time.Duration
	// Failures counts the steps that failed, and the times that a Node stopped being Ready.
	Failures int
}

func (t Timing) fromDisk() time.Duration { return t.Ready - t.DiskBoot }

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

// ratio is zero unless both have run.
func (r Report) ratio() float64 {
	if len(r[ours.Name]) == 0 || len(r[bare.Name]) == 0 {
		return 0
	}
	return r.median(ours).fromDisk().Seconds() / r.median(bare).fromDisk().Seconds()
}

// Missed reports whether the target was.
func (r Report) Missed() bool { return r.ratio() > target }

func (r Report) String() string {
	var text strings.Builder
	text.WriteString("| Rack | All installed | Initialised | All joined | All Ready | From installed to Ready | Failures |\n|---|---|---|---|---|---|---|\n")
	for _, c := range Courses {
		if len(r[c.Name]) > 0 {
			text.WriteString(line(c.Name, r.median(c)))
		}
	}
	if ratio := r.ratio(); ratio > 0 {
		verdict := "met"
		if r.Missed() {
			verdict = "**missed**"
		}
		// Rounded up, so that a miss never reads as its target.
		fmt.Fprintf(&text, "\nFrom the first disk boot, %.2fx the time of bare kubeadm; the target of %gx is %s.\n", math.Ceil(100*ratio)/100,
			target, verdict)
	}
	return text.String()
}

func line(name string, t Timing) string {
	text := "| " + name
	for _, d := range []time.Duration{t.DiskBoot, t.Initialised, t.Joined, t.Ready, t.fromDisk()} {
		text += fmt.Sprintf(" | %.0f s", d.Seconds())
	}
	return fmt.Sprintf("%s | %d |\n", text, t.Failures)
}
