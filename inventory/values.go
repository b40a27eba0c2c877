package inventory

import (
	"fmt"

	"github.com/pilotlight/pilotlight/inventory/fileutil"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// ReadValuesFile reads what a rack file has under platform.values, from a file
// of its own. Faults in it, and those that check finds, are a [Problems].
func ReadValuesFile(path string, check func(map[string]any) []Problem) (values map[string]any, err error) {
	text, err := fileutil.ReadAtMost(path, maxValuesBytes+1)
	if err != nil {
		return nil, err
	} else if len(text) > maxValuesBytes {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", path, maxValuesBytes>>20)
	}
	lines, faults := yamldoc.Decode(text, &values, yamldoc.Limits{Size: sectionLimit})
	var problems Problems
	for _, fault := range faults {
		problems = append(problems, Problem{File: path, Line: fault.Line, Path: fault.Path, Message: fault.Message})
	}
	file := &RackFile{path: path, lines: lines}
	if len(problems) == 0 {
		var patches embeddedYAML
		patches.checkPatches("", values)
		problems = file.Locate(patches.Problems)
	}
	if len(problems) == 0 {
		problems = file.Locate(check(values))
	}
	if len(problems) > 0 {
		return nil, problems.Capped()
	}
	return values, nil
}

// maxValuesBytes is what a Secret holds, and so more than Helm could store.
const maxValuesBytes = 1 << 20
