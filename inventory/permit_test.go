package inventory

import (
	"testing"
	"time"
)

func TestWhatAnInstallThatWasCutShortMayErase(t *testing.T) {
	began, m := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), Machine{Name: "w1"}
	var state State
	state.BeginInstall(m, &Installation{Disk: Disk{Serial: "A", Blank: true}}, began)
	state.BeginInstall(m, &Installation{Disk: Disk{Serial: "A"}}, began.Add(6*24*time.Hour))

	for name, c := range map[string]struct {
		disk  Disk
		after time.Duration
		want  bool
	}{
		"half an image, days later":       {Disk{Serial: "A"}, 72 * time.Hour, true},
		"an image that has never booted":  {Disk{Serial: "A", Formatted: true, Flatcar: true, Unbooted: true}, 72 * time.Hour, true},
		"a Flatcar that has run":          {Disk{Serial: "A", Formatted: true, Flatcar: true}, 2 * time.Hour, false},
		"half an image, after a week":     {Disk{Serial: "A"}, 8 * 24 * time.Hour, false},
		"another disk":                    {Disk{Serial: "B"}, time.Minute, false},
		"someone else's system":           {Disk{Serial: "A", Formatted: true}, 2 * time.Hour, false},
		"our system, which has since run": {Disk{Serial: "A", Formatted: true, Flatcar: true, System: System{"w1", "key"}}, time.Minute, false},
	} {
		if got := state.Permits(m, c.disk, began.Add(c.after)); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}

	state.Grant(Erase{Disk: Disk{Serial: "A"}}, began)
	if state.Permits(m, Disk{Serial: "A"}, began.Add(2*time.Hour)) {
		t.Error("a permit that was never used outlasts its hour")
	}
}

func TestOnlyAPinnedChassisSerialVouches(t *testing.T) {
	state := State{Hardware: &Hardware{Serial: "CZ123"}}
	if !(Machine{Serial: "cz123"}).vouches(state) || (Machine{Serial: "CZ124"}).vouches(state) || (Machine{}).vouches(State{Hardware: &Hardware{}}) {
		t.Error("the wrong serial vouches")
	}
	if _, err := ParseRack([]byte(example(t, "name: w1", "name: w1\n    serial: To Be Filled By O.E.M."))); err == nil {
		t.Error("a placeholder is taken for a serial")
	}
}
