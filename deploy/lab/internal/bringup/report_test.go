package bringup

import (
	"strings"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
)

func TestTheMedianOfThePairsDecides(t *testing.T) {
	for want, oursTook := range map[string][]time.Duration{
		"power-on, 0.50x the time of the plain tools; the target of 0.5x is met":        {100, 990, 9000},
		"power-on, 0.51x the time of the plain tools; the target of 0.5x is **missed**": {900, 100, 2010},
	} {
		var order string
		theyTook := []time.Duration{1000, 2000, 4000}
		report, err := Run([]string{Cluster}, 3, func(c Course) (Timing, error) {
			times := &oursTook
			if order += c.Name[:1]; c.Name == bare.Name {
				times = &theyTook
			}
			took := (*times)[0]
			*times = (*times)[1:]
			return Timing{Ready: took}, nil
		})
		if err != nil || order != "PffPPf" || !strings.Contains(report.String(), want) || report.Missed() != strings.Contains(want, "missed") {
			t.Errorf("played %s, and got %v:\n%s", order, err, report)
		}
	}
}

func TestPhasesEndWithTheirLastMachine(t *testing.T) {
	start := time.Now()
	at := func(d time.Duration, event string) rack.Entry { return rack.Entry{Time: start.Add(d), Event: event} }
	got := timingOf([][]rack.Entry{
		{at(2, "installed"), at(4, "failed"), at(7, "membership"), at(8, "ready")},
		{at(1, "installed"), at(3, "membership"), at(5, "ready"), at(6, "failed"), at(9, "ready")},
	}, start)
	if want := (Timing{DiskBoot: 2, Initialised: 3, Joined: 7, Ready: 9, Failures: 2}); got != want {
		t.Errorf("got %+v", got)
	}
}
