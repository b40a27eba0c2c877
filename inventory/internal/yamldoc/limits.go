package yamldoc

import (
	"cmp"
	"fmt"
	"reflect"

	"go.yaml.in/yaml/v3"

	"github.com/pilotlight/pilotlight/inventory/bounded"
)

// Limits say how large a document may be, with its aliases expanded.
type Limits struct {
	bounded.Size
	// Entries has the most entries of the list or map at a path, where that is not maxEntries.
	Entries map[string]int
}

// maxEntries keeps a list affordable to checks that compare each entry with every other.
const maxEntries = 1000

// fits reports whether the list or map v may have that many entries. One that has no schema here may have any number.
func (d *decoder) fits(n *yaml.Node, v reflect.Value, path string, entries int) bool {
	limit := cmp.Or(d.limits.Entries[path], maxEntries)
	if entries > limit && v.Type().Elem().Kind() != reflect.Interface && d.tooLong == nil {
		d.tooLong = &Fault{Line: n.Line, Path: path, Message: fmt.Sprintf("has %d entries, and may have at most %d", entries, limit)}
	}
	return d.tooLong == nil
}
