package store

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/plan"
)

func (f *fixture) driftOf(name string) plan.Drift {
	m, _ := f.Machine(name)
	return f.Drift(f.Rack(), m, f.State(name))
}

func (f *fixture) begin(name string, chore lifecycle.Chore) {
	m, _ := f.Machine(name)
	drift := f.driftOf(name)
	must(f.t, f.Amend(name, func(state *lifecycle.State) error {
		state.Chore = chore
		drift.Begin(state, f.Rack(), m, f.Snippets)
		state.Chore = lifecycle.Chore{}
		return nil
	}))
}

func TestNoSettingReachesASystemThatNeedsAReinstall(t *testing.T) {
	f := newFixture(t)
	f.installAll()
	const mtu = "\n    interfaces: {boot: {mtu: 9000}}"
	for more, want := range map[string]string{
		mtu:                                  "[interfaces.boot.mtu] []",
		mtu + "\n    disk: {path: /dev/sdb}": "[interfaces.boot.mtu] [disk]",
		mtu + "\n    hostname: other":        "[] [hostname interfaces.boot.mtu]",
	} {
		must(t, f.apply("name: w1", "name: w1"+more))
		if drift := f.driftOf("w1"); fmt.Sprint(drift.System().Fields(), drift.Reinstall().Fields()) != want {
			t.Errorf("%s: got %v, want %s", more, drift, want)
		}
	}
}

func TestAChangeThatWasBegunIsDueEvenIfTheFileGoesBack(t *testing.T) {
	f := newFixture(t)
	f.installAll()
	must(t, f.apply("name: w1", "name: w1\n    proxy: {http: 'http://proxy'}"))
	f.begin("w1", lifecycle.Chore{})
	must(t, f.apply())
	if f.restart(); f.driftOf("w1").Cost() != inventory.CostRestart {
		t.Errorf("got %v", f.driftOf("w1"))
	}
}

func TestEncryptionCannotBeLostOnceASecretMayHaveIt(t *testing.T) {
	off, newer := []string{"  endpoint:", "  encryptAtRest: false\n  endpoint:"}, []string{"1.34.3", "1.34.4"}
	f := newFixture(t, off...)
	f.installAll()
	f.startCluster()
	must(t, f.apply())
	f.begin("cp1", lifecycle.Chore{KeyReadOnly: true})
	if diff := f.plan(off...) + f.plan(newer...); strings.Contains(diff, "refused") {
		t.Errorf("while the key is only read:\n%s", diff)
	}
	f.begin("cp1", lifecycle.Chore{})
	wantError(t, f.apply(off...), "cp1 may have encrypted Secrets")
	wantError(t, f.apply(newer...), "run `pilotlight upgrade` first")
}

func TestAnotherDomainWaitsForTheAPIsCertificate(t *testing.T) {
	f := newFixture(t)
	f.installAll()
	f.startCluster()
	if diff := f.plan("dhcp: server", "domain: example.com"); !strings.Contains(diff, "upgrade network.domain") {
		t.Errorf("got %s", diff)
	}
	must(t, f.apply("dhcp: server", "domain: example.com"))
	wantError(t, plan.CheckJoin(f.Rack(), f.Cluster()), "pilotlight upgrade")
}
