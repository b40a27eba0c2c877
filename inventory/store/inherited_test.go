package store

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
)

func TestARackThatWasAcceptedHasNoFaultsOnceStored(t *testing.T) {
	examples, _ := filepath.Glob("../../deploy/examples/*.yaml")
	for _, path := range examples {
		text, err := os.ReadFile(path)
		must(t, err)
		f := newFixture(t)
		_, err = f.Apply(parse(t, strings.ReplaceAll(string(text), "passwordEnv:", "password:")))
		must(t, err)
		if f.restart(); len(rackfile.Faults(f.Rack())) > 0 {
			t.Errorf("%s: %v", path, rackfile.Faults(f.Rack()))
		}
	}
	_, err := rackfile.EditRules(new(inventory.Rack)).Parse("", []byte("kind: Rack"))
	wantError(t, err, "name: is required")
}

func TestAnyCheckSparesWhatIsStored(t *testing.T) {
	noPools := func(r *inventory.Rack) (problems []inventory.Problem) {
		for i, m := range r.Machines {
			if !m.Address.IsValid() {
				problems = append(problems, inventory.Problem{Path: inventory.MachinePath(i), Message: "takes a lease, unlike machines[0]"})
			}
		}
		return problems
	}
	stored := newFixture(t).Rack()
	file, err := rackfile.EditRules(stored, noPools).Parse("",
		[]byte(example(t, "  - name: w1", "  - {name: w0, macs: ['02:00:00:00:00:09'], address: 192.0.2.20}\n  - name: w1")))
	must(t, err)
	wantError(t, file.Warnings, "warning: machine w2: takes a lease")
	_, err = rackfile.EditRules(stored, noPools).Parse("", []byte(example(t, "name: w2", "name: w3")))
	wantError(t, err, "machine w3: takes a lease")
}

func TestAFieldThatDidNothingCanLeaveARunningCluster(t *testing.T) {
	f := newFixture(t)
	kubelet := func(fields string) []string {
		return []string{"  endpoint:", "  kubelet: {" + fields + "}\n  endpoint:"}
	}
	older := parse(t, example(t, kubelet("podsPerCore: 10")...))
	older.Rack.Kubernetes.Kubelet["maxPodz"] = 200
	_, err := f.Apply(older)
	must(t, err)
	f.installAll()
	f.startCluster()
	f.restart()

	must(t, f.apply(kubelet("podsPerCore: 10")...))
	if faults := rackfile.Faults(f.Rack()); len(faults) > 0 {
		t.Error(faults)
	}
}
