package store

import (
	"strings"
	"testing"
)

const (
	bmcSecret = "hunter2"
	bmcLogin  = "address: 'https://192.0.2.211', username: admin"
)

// onW1 is the edit to the example that gives w1 a BMC.
func onW1(bmc string) []string {
	return []string{"address: 192.0.2.21\n", "address: 192.0.2.21\n    bmc: " + bmc + "\n"}
}

func TestAStoredPasswordStaysWithItsLogin(t *testing.T) {
	f := newFixture(t, onW1("{"+bmcLogin+", password: hunter2}")...)
	wantPassword := func(want string) {
		t.Helper()
		m, _ := f.Machine("w1")
		if got, err := f.BMCPassword(*m.BMC); err != nil || got != want || strings.Contains(asJSON(t, f.Rack()), want) {
			t.Errorf("got %q and %v, want %q, and not in the rack", got, err, want)
		}
	}
	exported, err := f.Rack().YAML()
	must(t, err)
	if changes, err := f.Apply(parse(t, string(exported))); err != nil || len(changes) > 0 {
		t.Errorf("the export changes %v: %v", changes, err)
	}
	f.restart()
	wantPassword(bmcSecret)

	for _, other := range []string{
		"{address: 'https://192.0.2.212', username: admin}",
		"{address: 'ipmi://192.0.2.211', username: admin}",
		"{address: 'https://192.0.2.211', username: root}",
		"{" + bmcLogin + ", fingerprint: " + strings.Repeat("ab", 32) + "}",
	} {
		wantError(t, f.apply(onW1(other)...), "machine w1: bmc: needs password")
	}
	wantPassword(bmcSecret)

	changed := onW1("{" + bmcLogin + ", password: hunter3}")
	if got := f.plan(changed...); got != "in-place bmc.password[w1] [xxxxx] [xxxxx]" {
		t.Errorf("got %s", got)
	}
	must(t, f.apply(changed...))
	wantPassword("hunter3")
	if !f.HasApplied(parse(t, example(t, changed...))) || f.HasApplied(parse(t, example(t, onW1("{"+bmcLogin+", password: hunter4}")...))) {
		t.Error("a restart would miss a new password, or see one where there is none")
	}

	must(t, f.apply())
	wantError(t, f.apply(onW1("{"+bmcLogin+"}")...), "needs password")
}
