package store

import (
	"slices"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

func closed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}

func TestAChangeWakesOnlyThoseWhomItConcerns(t *testing.T) {
	f := newFixture(t)
	for name, tc := range map[string]struct {
		change      func()
		own, shared bool
	}{
		"its own state":   {func() { f.Note("w1", inventory.EventDelayed, "a note") }, true, false},
		"another's state": {func() { f.Note("w2", inventory.EventDelayed, "a note") }, false, false},
		"the rack":        {func() { must(t, f.apply("name: demo", "name: demo\nlabels: {a: b}")) }, false, true},
		"the cluster": {func() {
			must(t, f.UpdateCluster(func(c *lifecycle.Cluster) error { c.EtcdBegun = true; return nil }))
		}, false, true},
	} {
		anything, own, shared := f.Changed(), f.StateChanged("w1"), f.SharedChanged()
		if tc.change(); !closed(anything) || closed(own) != tc.own || closed(shared) != tc.shared {
			t.Errorf("%s: woke any: %t, w1: %t, all: %t", name, closed(anything), closed(own), closed(shared))
		}
	}
}

func TestSilenceIsWorkedOutAgainWheneverItMayHaveChanged(t *testing.T) {
	f := newFixture(t)
	must(t, f.Enrol("w1", f.ticket("w1"), "key"))
	want := func(after string, silent ...string) {
		t.Helper()
		if got := f.Silent(); !slices.Equal(got, silent) {
			t.Errorf("after %s: got %v", after, got)
		}
	}
	want("a start", "w1")
	f.NoteCall("w1")
	want("its first call")
	revision := f.Revision()
	if f.NoteCall("w1"); f.Revision() != revision {
		t.Error("an idle agent's call has every machine looked at again")
	}
	f.clock = f.clock.Add(lifecycle.SilenceLimit + time.Second)
	want("a long wait", "w1")
	f.NoteCall("w1")
	want("its return")
	f.NoteSwitch("w1", inventory.PowerOff)
	want("a power-off", "w1")
	f.NoteCall("w1")
	want("a call since")
}

func TestAnApplyThatMovesNoAddressLeavesDHCPAlone(t *testing.T) {
	f := newFixture(t)
	file, done := parse(t, example(t, "name: demo", "name: demo\nlabels: {a: b}")), make(chan error, 1)
	f.leaseMu.Lock()
	defer f.leaseMu.Unlock()
	go func() {
		_, err := f.Apply(file)
		done <- err
	}()
	select {
	case err := <-done:
		must(t, err)
	case <-time.After(time.Minute):
		t.Error("it takes the leases' lock")
	}
}
