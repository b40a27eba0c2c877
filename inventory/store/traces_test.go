package store

import (
	"fmt"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
)

func TestTracesKeepTheirPlaceInTheTimeline(t *testing.T) {
	f := newFixture(t)
	f.Trace("w1", inventory.EventDHCP, "first")
	f.Note("w1", inventory.EventOperator, "second")
	f.Trace("w1", inventory.EventLoader, "third")
	f.restart()
	timeline, err := f.Timeline("w1")
	must(t, err)
	if len(timeline) != 3 || timeline[0].Message != "first" || timeline[2].Message != "third" {
		t.Errorf("got %+v", timeline)
	}
}

func TestAFloodOfTracesIsCutOff(t *testing.T) {
	f := newFixture(t)
	for i := range 1000 {
		f.Trace("w1", inventory.EventDHCP, fmt.Sprint("forged ", i))
		f.Trace("w2", inventory.EventDHCP, fmt.Sprint("retry ", i%4))
		if i == 500 {
			f.Note("w1", inventory.EventDelayed, "this does not renew the budget")
		}
	}
	f.flushTraces()
	f.clock = f.clock.Add(2 * traceWindow)
	f.Trace("w1", inventory.EventDHCP, "later")
	w1, _ := f.Timeline("w1")
	w2, _ := f.Timeline("w2")
	if len(w1) != traceBudget+2 || len(w2) != 4 {
		t.Errorf("got %d and %d entries", len(w1), len(w2))
	}
}
