package rackfile

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
)

// A release may refuse what an earlier one stored. Such a rack is served as it
// is, and an edit of it may keep the faults that it has, but add none. Otherwise
// an upgrade of the appliance could keep the operator from revoking a key.

// Faults returns what would keep a stored rack from being applied afresh.
func Faults(r *inventory.Rack, checks ...inventory.Check) inventory.Problems {
	if r.Name == "" {
		return nil // None has been stored.
	}
	if tooLarge := r.Oversize(); len(tooLarge) > 0 {
		return tooLarge
	}
	rack := *r
	rack.Settle()
	problems := validateRack(&rack, nil)
	for _, check := range checks {
		problems = append(problems, check(&rack)...)
	}
	return slices.DeleteFunc(problems, func(p inventory.Problem) bool { return p.Warning }).Sorted("")
}

// ReadEdit is [Read] for a file that is to replace the stored rack r.
// The faults that r has too are only warnings.
func ReadEdit(r *inventory.Rack, path string, checks ...inventory.Check) (*inventory.RackFile, error) {
	return EditRules(r, checks).Read(path)
}

// ParseEdit is to [Parse] as [ReadEdit] is to [Read].
func ParseEdit(r *inventory.Rack, text []byte, checks ...inventory.Check) (*inventory.RackFile, error) {
	return EditRules(r, checks).Parse("", text)
}

// EditRules excuses the faults that the stored rack r has too.
func EditRules(r *inventory.Rack, checks []inventory.Check) inventory.Rules {
	rules := RulesWith(checks)
	rules.Excuse = func(file *inventory.RackFile) func(inventory.Problem) bool {
		stored := map[inventory.Problem]bool{}
		for _, p := range Faults(r, checks...) {
			stored[identity(r, p)] = true
		}
		return func(p inventory.Problem) bool { return stored[identity(file.Rack, p)] }
	}
	return rules
}

var machineIndex = regexp.MustCompile(`machines\[\d+\]`)

// identity leaves out of a problem what an edit elsewhere would change: its line, and machines' places in the list.
func identity(r *inventory.Rack, p inventory.Problem) inventory.Problem {
	byName := func(text string) string {
		return machineIndex.ReplaceAllStringFunc(text, func(path string) string {
			if i, err := strconv.Atoi(strings.Trim(path, "machines[]")); err == nil && i < len(r.Machines) {
				return "machines[" + r.Machines[i].Name + "]"
			}
			return path
		})
	}
	return inventory.Problem{File: p.File, Path: byName(p.Path), Message: byName(p.Message)}
}
