package inventory

import "fmt"

// settled is what is worked out from all of a rack's machines, and asked for again and again.
type settled struct {
	topology Topology
	kinds    []Machine
}

// Settle works that out once. The rack must not change afterwards.
func (r *Rack) Settle() {
	if r.settled == nil {
		r.settled = &settled{r.Topology(), r.Kinds()}
	}
}

// Kinds returns machines that, between them, have every architecture and extension of the rack. Callers must not change them.
func (r *Rack) Kinds() (kinds []Machine) {
	if r.settled != nil {
		return r.settled.kinds
	}
	seen := map[string]bool{}
	for _, m := range r.Machines {
		if kind := fmt.Sprint(m.Arch, m.Roles, m.Groups, m.Sysexts); !seen[kind] {
			seen[kind], kinds = true, append(kinds, m)
		}
	}
	return kinds
}
