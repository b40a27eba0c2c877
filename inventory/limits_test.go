package inventory

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory/bounded"
)

// complain is a check with that many problems, in the order of the file.
func complain(warnings, errors int) Check {
	return func(*Rack) (problems []Problem) {
		for i := range warnings + errors {
			problems = append(problems, Problem{Path: "name", Line: i, Message: fmt.Sprint("problem ", i), Warning: i < warnings})
		}
		return problems
	}
}

func TestProblemsAreCappedAndWarningsHideNoError(t *testing.T) {
	const plain = "{apiVersion: pilotlight/v1, kind: Rack, name: a, os: {version: 4593.2.5}, network: {subnets: [{cidr: 192.0.2.0/24}]}}"
	for _, c := range []struct{ warnings, errors, wantLines, wantErrors int }{
		{100, 0, 100, 0}, {101, 0, 101, 0}, {500, 1, 101, 1}, {0, 100, 100, 100}, {500, 500, 101, 100},
	} {
		file, err := ParseRack([]byte(plain), complain(c.warnings, c.errors))
		var problems Problems
		if c.errors == 0 {
			must(t, err)
			problems = file.Warnings
		} else {
			problems = problemsOf(t, err)
		}
		last := problems[len(problems)-1]
		if len(problems) != c.wantLines || problems.Errors() != c.wantErrors || strings.Contains(last.Message, "left out") != (c.wantLines > 100) {
			t.Errorf("%+v: got %d lines with %d errors, the last %q", c, len(problems), problems.Errors(), last)
		}
		// The client locates the daemon's list again.
		if again := new(RackFile).Locate(problems); len(again) != c.wantLines || c.wantLines > 100 && again[100].Message != last.Message {
			t.Errorf("%+v: capped again, it has %d lines, the last %q", c, len(again), again[len(again)-1])
		}
	}
}

func TestAStoredRacksManyFaultsHideNoNewOne(t *testing.T) {
	stored := newFixture(t).Rack()
	_, err := stored.ParseEdit([]byte(example(t)), complain(0, 5000))
	must(t, err)
	_, err = stored.ParseEdit([]byte(example(t, "name: w2", "name: W2")), complain(0, 5000))
	wantError(t, err, `"W2" must be a host name`)
	_, err = stored.ParseEdit([]byte(example(t)), complain(0, bounded.MaxErrors))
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
	wantError(t, f.Rack().Faults(), "more than 1 MiB")
	_, err = f.Rack().ParseEdit([]byte(example(t)))
	must(t, err)
}

func TestALongListIsRefusedByItsPath(t *testing.T) {
	_, err := ParseRack([]byte("groups:\n  a:\n    taints: [" + strings.Repeat("{},", 1001) + "]"))
	if want := "line 3: groups.a.taints: has 1001 entries, and may have at most 1000"; err == nil || err.Error() != want {
		t.Errorf("got %.200v, want %q", err, want)
	}
}
