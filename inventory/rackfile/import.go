package rackfile

import (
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
	// ToDo lists what is guessed, missing or doubtful, by its path in the rack file.
	Dropped, ToDo []inventory.Problem
	// Valid is false if the rack file cannot be used until more is filled in.
	Valid bool
}

// Source is a file to import. Its name is for messages.
type Source struct {
	Name string
	io.Reader
}

// Import is [ImportFiles] for one file.
func Import(name string, source io.Reader, format string, checks ...inventory.Check) (*Imported, error) {
	return ImportFiles([]Source{{name, source}}, format, checks...)
}

// ImportFiles makes one rack file from sources of a format, which is detected for each if it is empty.
// It reads nothing but the sources. If they have faults, the error is an [inventory.Problems].
func ImportFiles(sources []Source, format string, checks ...inventory.Check) (*Imported, error) {
	var files []importer.File
	for _, source := range sources {
		content, err := io.ReadAll(io.LimitReader(source, importer.MaxBytes+1))
		if err != nil {
			return nil, err
		}
		files = append(files, importer.File{Name: source.Name, Content: content})
	}
	return imported(importer.FromFiles(files, format, draftRules(checks)))
}

// ImportHosts is [ImportFiles] for hosts that the caller has read. What it has skipped is listed in Dropped.
func ImportHosts(found []hosts.Host, skipped []inventory.Problem, checks ...inventory.Check) (*Imported, error) {
	return imported(importer.FromHosts(found, skipped, draftRules(checks)))
}

func draftRules(checks []inventory.Check) importer.Validator {
	return func(text []byte) (*inventory.RackFile, inventory.Problems) {
		return RulesWith(checks).ParseUncapped("", text)
	}
}

func imported(draft *importer.Draft, faults inventory.Problems) (*Imported, error) {
	if draft == nil {
		return nil, faults.Sorted("").Capped()
	}
	draft.Dropped = inventory.Problems(draft.Dropped).Sorted("")
	return (*Imported)(draft), nil
}
