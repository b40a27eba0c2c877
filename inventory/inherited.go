package inventory

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A release may refuse what an earlier one stored. Such a rack is served as it
// is, and an edit of it may keep the faults that it has, but add none. Otherwise
// an upgrade of the appliance could keep the operator from revoking a key.

// Faults returns what would keep a stored rack from being applied afresh.
func (r *Rack) Faults(checks ...Check) Problems {
	if r.Name == "" {
		return nil // None has been stored.
	}
	if tooLarge := r.oversize(); len(tooLarge) > 0 {
		return tooLarge
	}
	rack := *r
	rack.settle()
	problems := rack.validate(nil)
	for _, check := range checks {
		problems = append(problems, check(&rack)...)
	}
	return new(RackFile).sorted(slices.DeleteFunc(problems, func(p Problem) bool { return p.Warning }))
}

// ReadEdit is [ReadRackFile] for a file that is to replace the stored rack r.
// The faults that r has too are only warnings.
func (r *Rack) ReadEdit(path string, checks ...Check) (*RackFile, error) {
	return readExcusing(path, r.sharedFaults(checks), checks)
}

// ParseEdit is to [ParseRack] as [Rack.ReadEdit] is to [ReadRackFile].
func (r *Rack) ParseEdit(text []byte, checks ...Check) (*RackFile, error) {
	return parseExcusing("", text, r.sharedFaults(checks), checks)
}

// ReadRackFile is [Rack.ReadEdit] for the daemon's own file. If that is unchanged it will
// not be applied, so even a fault that has since been mended through the API is a warning.
func (s *Store) ReadRackFile(path string, checks ...Check) (*RackFile, error) {
	return readExcusing(path, func(file *RackFile) func(Problem) bool {
		if s.HasApplied(file) {
			return func(Problem) bool { return true }
		}
		return s.Rack().sharedFaults(checks)(file)
	}, checks)
}

// An excuse picks those of a file's faults that are only warnings. It is called only if there are faults.
type excuse func(*RackFile) func(Problem) bool

func (r *Rack) sharedFaults(checks []Check) excuse {
	return func(file *RackFile) func(Problem) bool {
		stored := map[Problem]bool{}
		for _, p := range r.Faults(checks...) {
			stored[r.identity(p)] = true
		}
		return func(p Problem) bool { return stored[file.Rack.identity(p)] }
	}
}

var machineIndex = regexp.MustCompile(`machines\[\d+\]`)

// identity leaves out of a problem what an edit elsewhere would change: its line, and machines' places in the list.
func (r *Rack) identity(p Problem) Problem {
	byName := func(text string) string {
		return machineIndex.ReplaceAllStringFunc(text, func(path string) string {
			if i, err := strconv.Atoi(strings.Trim(path, "machines[]")); err == nil && i < len(r.Machines) {
				return "machines[" + r.Machines[i].Name + "]"
			}
			return path
		})
	}
	return Problem{File: p.File, Path: byName(p.Path), Message: byName(p.Message)}
}

// removesFault is true if a change only takes out a component's field that the
// stored rack is faulted for. The cluster came up, so that field did nothing.
func (p plan) removesFault(c Change) bool {
	ofComponent := strings.HasPrefix(c.Field, clusterKubelet+".") || strings.HasPrefix(c.Field, "kubernetes.kubeProxy.")
	return ofComponent && len(c.Added) == 0 &&
		slices.ContainsFunc(p.before.Faults(), func(fault Problem) bool { return strings.HasPrefix(c.Field+".", fault.Path+".") })
}
