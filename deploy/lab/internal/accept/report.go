package accept

import (
	"fmt"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/progress"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
)

// A Report is what a run found.
type Report struct {
	Facts   []fact
	Images  []string
	Results []result
	Notes   []string
	Logs    []rack.Log
}

type fact struct{ Name, Value string }

type outcome string

const (
	passed  outcome = "passed"
	failed  outcome = "failed"
	skipped outcome = "skipped"
)

type result struct {
	Claim   string
	Outcome outcome
	Detail  string // why it failed or was skipped
	Took    time.Duration
}

// maxNotes keeps a step that fails again and again from filling the report.
const maxNotes = 5

// Failed reports whether any check did.
func (r *Report) Failed() bool { return r.count(failed) > 0 }

func (r *Report) count(o outcome) (n int) {
	for _, result := range r.Results {
		if result.Outcome == o {
			n++
		}
	}
	return n
}

// result is zero for a claim that has not had its turn.
func (r *Report) result(claim string) result {
	for _, result := range r.Results {
		if result.Claim == claim {
			return result
		}
	}
	return result{}
}

func (r *Report) fact(name, format string, args ...any) {
	r.Facts = append(r.Facts, fact{name, fmt.Sprintf(format, args...)})
}

func (r *Report) note(text string) {
	if len(r.Notes) < maxNotes && !slices.Contains(r.Notes, text) {
		r.Notes = append(r.Notes, text)
	}
}

func (r *Report) add(result result) {
	r.Results = append(r.Results, result)
	line := result.Claim
	if result.Detail != "" {
		line += ": " + result.Detail
	}
	progress.Printf("%-7s %s", result.Outcome, redact(line))
}

func (r *Report) skip(claim, reason string) {
	r.add(result{Claim: claim, Outcome: skipped, Detail: reason})
}

func (r *Report) attempt(claim string, do func() error) {
	began, outcome, detail := time.Now(), passed, ""
	if err := do(); err != nil {
		outcome, detail = failed, err.Error()
	}
	r.add(result{claim, outcome, detail, time.Since(began)})
}

// skipRest accounts for the checks that a run which ended early did not reach.
func (r *Report) skipRest() {
	claims := []string{bundleRead}
	for _, c := range checks {
		claims = append(claims, c.claim)
	}
	for _, claim := range claims {
		if r.result(claim).Outcome == "" {
			r.Results = append(r.Results, result{Claim: claim, Outcome: skipped, Detail: "the run ended first"})
		}
	}
}
