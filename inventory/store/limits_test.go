package store

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/bounded"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
)

// complain is a check with that many problems, in the order of the file.
func complain(warnings, errors int) inventory.Check {
	return func(*inventory.Rack) (problems []inventory.Problem) {
		for i := range warnings + errors {
			problems = append(problems, inventory.Problem{Path: "name", Line: i, Message: fmt.Sprint("problem ", i), Warning: i < warnings})
		}
		return problems
	}
}

func TestAStoredRacksManyFaultsHideNoNewOne(t *testing.T) {
	stored := newFixture(t).Rack()
	_, err := rackfile.ParseEdit(stored, []byte(example(t)), complain(0, 5000))
	must(t, err)
	_, err = rackfile.ParseEdit(stored, []byte(example(t, "name: w2", "name: W2")), complain(0, 5000))
	wantError(t, err, `"W2" must be a host name`)
	_, err = rackfile.ParseEdit(stored, []byte(example(t)), complain(0, bounded.MaxErrors))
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
	_, err = rackfile.ParseEdit(f.Rack(), []byte(example(t)))
	must(t, err)
}
