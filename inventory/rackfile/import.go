package rackfile

import (
	"cmp"
	"io"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/hosts"
	"github.com/pilotlight/pilotlight/inventory/internal/importer"
)

// Imported is a rack file that was made from another tool's inventory.
type Imported struct {
	// YAML and JSON are the same rack file. Only YAML has TODO comments.
	YAML, JSON []byte
	// Dropped lists what was not carried over, by its place in the source.
	Dropped []inventory.Problem
	// ToDo lists what is guessed, missing or doubtful, by its path in the rack file.
	ToDo []inventory.Problem
	// Valid is false if the rack file cannot be used until more is filled in.
	Valid bool
}

// Import makes a rack file from a source of the format csv, dnsmasq or furyctl,
// which is detected if it is empty. It reads nothing but source. If that has
// faults, the error is an [inventory.Problems] with them, in the file called name.
func Import(name string, source io.Reader, format string, checks ...inventory.Check) (*Imported, error) {
	text, err := io.ReadAll(io.LimitReader(source, importer.MaxBytes+1))
	if err != nil {
		return nil, err
	}
	draft, faults := importer.Read(text, format)
	return validated(name, draft, faults, checks)
}

// ImportHosts is [Import] for hosts that the caller has read. What it has skipped is listed in Dropped.
func ImportHosts(found []hosts.Host, skipped []inventory.Problem, checks ...inventory.Check) (*Imported, error) {
	draft, faults := importer.FromHosts(found, skipped)
	return validated("", draft, faults, checks)
}

func validated(name string, draft *importer.Draft, faults inventory.Problems, checks []inventory.Check) (*Imported, error) {
	inSource := func(problems inventory.Problems) inventory.Problems {
		for i := range problems {
			problems[i].File = cmp.Or(problems[i].File, name)
		}
		return problems.Sorted(name)
	}
	if draft == nil {
		return nil, inSource(faults).Capped()
	}

	imported := &Imported{YAML: draft.YAML(), JSON: draft.JSON(), Dropped: inSource(draft.Dropped)}
	file, problems := RulesWith(checks).ParseUncapped("", imported.YAML)
	todo := draft.ToDo
	for _, p := range problems {
		if p.Warning {
			todo = append(todo, inventory.Problem{Path: p.Path, Message: p.Message})
		} else if fault, ofSource := draft.Blame(p.Path, p.Message); ofSource {
			faults = append(faults, fault)
		}
	}
	names := file.Rack.MachineNames()
	if len(faults) > 0 {
		return nil, names.In(inSource(faults).Capped()...)
	}
	imported.ToDo, imported.Valid = names.In(todo...), problems.Errors() == 0
	return imported, nil
}
