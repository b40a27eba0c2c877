package rackfile

import (
	"slices"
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
		return r.MachineNames().In(tooLarge...)
	}
	rack := *r
	rack.Settle()
	problems := validateRack(&rack, nil)
	for _, check := range checks {
		problems = append(problems, check(&rack)...)
	}
	problems = slices.DeleteFunc(problems, func(p inventory.Problem) bool { return p.Warning })
	return r.MachineNames().In(problems.Sorted("")...)
}

// EditRules are for a file that is to replace the stored rack r. The faults that r has too are only warnings.
func EditRules(r *inventory.Rack, checks ...inventory.Check) inventory.Rules {
	rules := RulesWith(checks)
	rules.Excuse = func(file *inventory.RackFile) func(inventory.Problem) bool {
		stored := map[string]bool{}
		for _, p := range Faults(r, checks...) {
			stored[identity(p)] = true
		}
		names := file.Rack.MachineNames()
		return func(p inventory.Problem) bool { return stored[identity(names.In(p)[0])] }
	}
	return rules
}

// identity leaves out of a problem what an edit elsewhere would change: its line, machines' places in the list, and how many share it.
func identity(named inventory.Problem) string {
	named.Line = 0
	named.Message, _, _ = strings.Cut(named.Message, likewise)
	return named.String()
}
