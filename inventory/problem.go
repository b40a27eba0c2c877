package inventory

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// Problem is one fault in a rack file.
type Problem struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	// Path names the field, as in "machines[2].macs[0]".
	Path    string `json:"path,omitempty"`
	Message string `json:"message"`
	// Warning is true if the rack can be used all the same.
	Warning bool `json:"warning,omitempty"`

	// machine names the machine that Path leads into, if that is known.
	machine string
}

// String returns "file:line: path: message", less the parts that are unknown.
// A path such as "machines[2].macs" is written "machine w1: macs" if the name is known.
func (p Problem) String() string {
	var parts []string
	switch {
	case p.Line > 0 && p.File == "":
		parts = append(parts, fmt.Sprintf("line %d", p.Line))
	case p.Line > 0:
		parts = append(parts, fmt.Sprintf("%s:%d", p.File, p.Line))
	case p.File != "":
		parts = append(parts, p.File)
	}
	if p.Warning {
		parts = append(parts, "warning")
	}
	path := p.Path
	if p.machine != "" {
		parts = append(parts, "machine "+p.machine)
		_, path, _ = strings.Cut(path, ".")
	}
	if path != "" {
		parts = append(parts, path)
	}
	return strings.Join(append(parts, p.Message), ": ")
}

// Problems is the error for a rack file that cannot be used.
type Problems []Problem

// Error lists the problems, one to a line.
func (ps Problems) Error() string {
	return strings.Join(collect.Map(ps, Problem.String), "\n")
}

// Addf adds an error at a path, unless the list is full or has it already.
func (ps *Problems) Addf(path, format string, args ...any) {
	if !ps.Full() {
		ps.add(Problem{Path: path, Message: yamldoc.Sprintf(format, args...)})
	}
}

// Warnf leaves room for [yamldoc.MaxErrors] errors, so that warnings never hide one.
func (ps *Problems) Warnf(path, format string, args ...any) {
	if len(*ps) < yamldoc.MaxErrors {
		ps.add(Problem{Path: path, Message: yamldoc.Sprintf(format, args...), Warning: true})
	}
}

// add keeps a group's fault, which is found again with each machine, from filling the list.
func (ps *Problems) add(p Problem) {
	if !slices.Contains(*ps, p) {
		*ps = append(*ps, p)
	}
}

// Full reports whether there is no point in checking further.
func (ps Problems) Full() bool { return len(ps) >= 2*yamldoc.MaxErrors }

// moreLeftOut is the message of the line that ends a list which was cut short.
var moreLeftOut = fmt.Sprintf("only %d problems are listed, and more were left out; fix these to see the rest", yamldoc.MaxListed)

// Capped returns at most [yamldoc.MaxListed] problems, errors in preference to
// warnings and in their order, and then a line that says so if any was left out.
func (ps Problems) Capped() Problems {
	roomForErrors := min(ps.Errors(), yamldoc.MaxListed)
	roomForWarnings := yamldoc.MaxListed - roomForErrors
	last := Problem{Message: moreLeftOut, Warning: true}
	var listed Problems
	for _, p := range ps {
		switch {
		case p.Message != moreLeftOut && p.Warning && roomForWarnings > 0:
			listed, roomForWarnings = append(listed, p), roomForWarnings-1
		case p.Message != moreLeftOut && !p.Warning && roomForErrors > 0:
			listed, roomForErrors = append(listed, p), roomForErrors-1
		default:
			last.Warning = last.Warning && p.Warning
		}
	}
	if len(listed) == len(ps) {
		return ps
	}
	return append(listed, last)
}

// Errors counts the problems that are more than warnings.
func (ps Problems) Errors() int {
	return collect.Count(ps, func(p Problem) bool { return !p.Warning && p.Message != moreLeftOut })
}

// Sorted puts the problems of the named file before those of its snippets, and says each thing once.
func (ps Problems) Sorted(file string) Problems {
	other := func(p Problem) string {
		if p.File == file {
			return ""
		}
		return p.File
	}
	slices.SortStableFunc(ps, func(a, b Problem) int { return cmp.Or(cmp.Compare(other(a), other(b)), a.Line-b.Line) })
	return collect.Unique(ps)
}

// maxNameBytes is the length of a DNS label.
const maxNameBytes = 63

// MachineNames maps the path of each machine, such as "machines[2]", to its name.
type MachineNames map[string]string

// MachineNames leaves out a name that is missing, overlong or repeated, since only the index then says which machine is meant.
func (r *Rack) MachineNames() MachineNames {
	names, uses := MachineNames{}, map[string]int{}
	for _, m := range r.Machines {
		uses[m.Name]++
	}
	for i, m := range r.Machines {
		if m.Name != "" && len(m.Name) <= maxNameBytes && uses[m.Name] == 1 {
			names[MachinePath(i)] = m.Name
		}
	}
	return names
}

var machineField = regexp.MustCompile(`\bmachines\[\d+\](\.[\w-]+|\[\d+\])*`)

// In returns the problems with machines called by their names, in the messages and when they are printed. Paths stay as they are.
func (names MachineNames) In(problems ...Problem) (named Problems) {
	for _, p := range problems {
		machine, _, _ := strings.Cut(p.Path, ".")
		p.machine = names[machine]
		p.Message = machineField.ReplaceAllStringFunc(p.Message, names.describe)
		named = append(named, p)
	}
	return named
}

func (names MachineNames) describe(path string) string {
	machine, field, _ := strings.Cut(path, ".")
	switch {
	case names[machine] == "":
		return path
	case field == "":
		return "machine " + names[machine]
	}
	return fmt.Sprintf("machine %s (%s)", names[machine], field)
}
