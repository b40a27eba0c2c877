package bench

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

type figure struct {
	name  string
	value float64
}

// A row sets the daemon's figure beside another, or under a ceiling.
type row struct {
	work, unit string
	ours       float64
	beside     figure
	atLeast    float64 // times the figure beside; zero for no target
	atMost     float64 // the same, for a cost
	under      float64 // for a row with nothing beside it
}

func (r row) missed() bool {
	if r.under > 0 {
		return r.ours >= r.under
	}
	return r.ours < r.atLeast*r.beside.value || r.atMost > 0 && r.ours > r.atMost*r.beside.value
}

func (r row) String() string {
	beside, ratio, target, verdict := "", "", "none", ""
	if r.under > 0 {
		target = fmt.Sprintf("under %g %s", r.under, r.unit)
	} else {
		beside = fmt.Sprintf("%s: %.0f", r.beside.name, r.beside.value)
		round := math.Floor // A miss must never read as its target.
		if r.atMost > 0 {
			round, target = math.Ceil, fmt.Sprintf("at most %gx", r.atMost)
		}
		ratio = fmt.Sprintf("%.2fx", round(100*r.ours/r.beside.value)/100)
	}
	if r.atLeast > 0 {
		target = fmt.Sprintf("%gx", r.atLeast)
	}
	if r.missed() {
		verdict = "**missed**"
	} else if target != "none" {
		verdict = "met"
	}
	return fmt.Sprintf("| %s | %.0f %s | %s | %s | %s | %s |\n", r.work, r.ours, r.unit, beside, ratio, target, verdict)
}

// A Table holds results, and prints as Markdown.
type Table []row

// Missed reports whether any row falls short of its target.
func (t Table) Missed() bool { return slices.ContainsFunc(t, row.missed) }

func (t Table) String() string {
	var text strings.Builder
	text.WriteString("| Work | Pilotlight | Beside | Ratio | Target | Result |\n|---|---|---|---|---|---|\n")
	for _, r := range t {
		text.WriteString(r.String())
	}
	return text.String()
}
