package importer

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// Draft is a rack file that has not been validated.
type Draft struct {
	// Dropped lists what the draft leaves out, by its place in the source.
	Dropped inventory.Problems
	// ToDo lists what is guessed or missing, by its path in the draft.
	ToDo inventory.Problems

	root   *node
	byPath map[string]*node
	// partial is true if values were left out for their faults.
	partial bool
}

func newDraft(root *node, r *report) *Draft {
	d := &Draft{Dropped: r.dropped, root: root, byPath: map[string]*node{}, partial: len(r.faults) > 0}
	root.walk("", func(path string, n *node) {
		for _, todo := range split(n.todo, "\n") {
			d.ToDo = append(d.ToDo, inventory.Problem{Path: path, Message: todo})
		}
		if n.inner != nil {
			n.inner.walk(path, func(path string, n *node) { d.byPath[path] = n })
		}
		d.byPath[path] = n
	})
	d.ToDo = fold(d.ToDo)
	return d
}

// YAML returns the rack file, with a comment at everything in ToDo.
func (d *Draft) YAML() []byte { return d.root.yaml() }

// JSON returns the same rack file as YAML does.
func (d *Draft) JSON() []byte {
	var out bytes.Buffer
	_ = json.Indent(&out, d.root.appendJSON(nil), "", "  ")
	return append(out.Bytes(), '\n')
}

var (
	mention       = regexp.MustCompile(`\b(machines|network\.subnets)\[\d+\](\.[\w-]+|\[\d+\])*`)
	withinSnippet = regexp.MustCompile(`\.butane\[\d+\]\.`)
)

// Blame words a problem at a path of the draft as one of the source. It reports
// false if the source is not at fault, or if the cause has been reported already.
func (d *Draft) Blame(path, message string) (inventory.Problem, bool) {
	n := d.byPath[path]
	switch {
	case n != nil && n.kind == kindBlank:
		return inventory.Problem{}, false
	case d.partial && (n == nil || n.at == Place{}) && !withinSnippet.MatchString(path):
		return inventory.Problem{}, false
	}
	message = mention.ReplaceAllStringFunc(message, func(path string) string {
		if at := d.placeOf(path); at.Line > 0 {
			return strings.TrimPrefix(fmt.Sprintf("%s on line %d", at.Path, at.Line), " on ")
		}
		return path
	})
	at := d.placeOf(path)
	return inventory.Problem{Line: at.Line, Path: at.Path, Message: message}, true
}

// placeOf finds the nearest value at or above path that has a place in the source.
func (d *Draft) placeOf(path string) Place {
	for above := path; above != ""; above = yamldoc.Parent(above) {
		n := d.byPath[above]
		if n == nil || n.at == (Place{}) {
			continue
		}
		// Within a snippet the source uses Butane's words too.
		if withinSnippet.MatchString(above) {
			return Place{n.at.Line, n.at.Path + path[len(above):]}
		}
		return n.at
	}
	return Place{Path: path}
}
