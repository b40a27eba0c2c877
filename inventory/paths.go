package inventory

import (
	"iter"
	"strconv"

	"github.com/pilotlight/pilotlight/inventory/internal/collect"
)

// MachinePath returns the path in a rack file of the machine at an index.
func MachinePath(i int) string { return "machines[" + strconv.Itoa(i) + "]" }

// Levels yields the rack's settings, each group's and each machine's own, with
// the path, ending in a dot, below which they stand in the file.
func (r *Rack) Levels() iter.Seq2[string, Settings] {
	return func(yield func(string, Settings) bool) {
		more := yield("", r.Settings)
		for name, group := range collect.InOrder(r.Groups) {
			more = more && yield("groups."+name+".", group.Settings)
		}
		for i, m := range r.Machines {
			more = more && yield(MachinePath(i)+".", m.Settings)
		}
	}
}
