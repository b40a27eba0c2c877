package store

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// failWith is a check that finds so many errors, in the order of the file.
func failWith(count int) inventory.Check {
	return func(*inventory.Rack) (problems []inventory.Problem) {
		for i := range count {
			problems = append(problems, inventory.Problem{Path: "name", Line: i, Message: fmt.Sprint("problem ", i)})
		}
		return problems
	}
}

func TestAStoredRacksManyFaultsHideNoNewOne(t *testing.T) {
	stored := newFixture(t).Rack()
	_, err := rackfile.EditRules(stored, failWith(5000)).Parse("", []byte(example(t)))
	must(t, err)
	_, err = rackfile.EditRules(stored, failWith(5000)).Parse("", []byte(example(t, "name: w2", "name: W2")))
	wantError(t, err, `"W2" must be a host name`)
	_, err = rackfile.EditRules(stored, failWith(yamldoc.MaxErrors)).Parse("", []byte(example(t)))
	wantError(t, err, "left out")
}

func TestAStoredRackOverTheLimitsStillOpensAndCanBeMadeSmaller(t *testing.T) {
	f := newFixture(t)
	older := parse(t, example(t))
	older.Rack.Annotations = map[string]string{"a": strings.Repeat("a", 2<<20)}
	_, err := f.Apply(older)
	must(t, err)
	if f.restart(); len(f.Rack().Annotations["a"]) != 2<<20 {
		t.Error("the stored rack has changed")
	}
	wantError(t, rackfile.Faults(f.Rack()), "more than 1 MiB")
	_, err = rackfile.EditRules(f.Rack()).Parse("", []byte(example(t)))
	must(t, err)
}
