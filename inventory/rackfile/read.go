// Package rackfile reads rack files and holds them to the rules of this release.
package rackfile

import "github.com/pilotlight/pilotlight/inventory"

// Read reads and validates a rack file. If it has faults, the error is an [inventory.Problems].
func Read(path string, checks ...inventory.Check) (*inventory.RackFile, error) {
	return RulesWith(checks).Read(path)
}

// Parse is [Read] for YAML or JSON that stands alone: it reads nothing from the disk.
func Parse(text []byte, checks ...inventory.Check) (*inventory.RackFile, error) {
	return RulesWith(checks).Parse("", text)
}

// RulesWith returns this release's rules together with the given checks.
func RulesWith(checks []inventory.Check) inventory.Rules {
	return inventory.Rules{Validate: validateRack, Checks: checks}
}
