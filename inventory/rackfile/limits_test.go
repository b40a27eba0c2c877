package rackfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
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

func TestProblemsAreCappedAndWarningsHideNoError(t *testing.T) {
	const plain = "{apiVersion: pilotlight/v1, kind: Rack, name: a, os: {version: 4593.2.5}, network: {subnets: [{cidr: 192.0.2.0/24}]}}"
	for _, c := range []struct{ warnings, errors, wantLines, wantErrors int }{
		{100, 0, 100, 0}, {101, 0, 101, 0}, {500, 1, 101, 1}, {0, 100, 100, 100}, {500, 500, 101, 100},
	} {
		file, err := Parse([]byte(plain), complain(c.warnings, c.errors))
		var problems inventory.Problems
		if c.errors == 0 {
			must(t, err)
			problems = file.Warnings
		} else {
			problems = problemsOf(t, err)
		}
		last := problems[len(problems)-1]
		if len(problems) != c.wantLines || problems.Errors() != c.wantErrors ||
			strings.Contains(last.Message, "left out") != (c.wantLines > 100) {
			t.Errorf("%+v: got %d lines with %d errors, the last %q", c, len(problems), problems.Errors(), last)
		}
		// The client locates the daemon's list again.
		if again := new(inventory.RackFile).Locate(problems); len(again) != c.wantLines || c.wantLines > 100 &&
			again[100].Message != last.Message {
			t.Errorf("%+v: capped again, it has %d lines, the last %q", c, len(again), again[len(again)-1])
		}
	}
}

func TestALongListIsRefusedByItsPath(t *testing.T) {
	_, err := Parse([]byte("groups:\n  a:\n    taints: [" + strings.Repeat("{},", 1001) + "]"))
	if want := "line 3: groups.a.taints: has 1001 entries, and may have at most 1000"; err == nil || err.Error() != want {
		t.Errorf("got %.200v, want %q", err, want)
	}
}
