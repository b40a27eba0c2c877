package butane

import (
	"strconv"
	"strings"
	"unicode"

	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// origin says where in the Butane file a value came from. Origins form a tree
// in the shape of the Ignition config, so an origin moves with its value.
type origin struct {
	line int
	path string
	// children is keyed by Ignition's field names and list indexes.
	children map[string]*origin
	// generated names what sugar made here; its fields are not in the file.
	generated string
	// A value that is refused has had its error, and one that is misread its
	// warning. What Ignition would add is only a consequence.
	refused, misread bool
}

// key and item make the origin of something written below o, without adopting it.
func (o *origin) key(name string, line int) *origin {
	return &origin{line: line, path: yamldoc.Key(o.path, name)}
}

func (o *origin) item(index, line int) *origin {
	return &origin{line: line, path: yamldoc.Item(o.path, index)}
}

func (o *origin) generating(what string) *origin {
	return &origin{line: o.line, path: o.path, generated: what}
}

func (o *origin) adopt(name string, child *origin) *origin {
	if o.children == nil {
		o.children = map[string]*origin{}
	}
	o.children[name] = child
	return child
}

func (o *origin) adoptItem(index int, child *origin) { o.adopt(strconv.Itoa(index), child) }

func (o *origin) childItem(index int) *origin { return o.child(strconv.Itoa(index)) }

// child returns the origin of a field or index, which is on o's line if the
// file leaves it out.
func (o *origin) child(name string) *origin {
	if child := o.children[name]; child != nil {
		return child
	}
	if o.generated != "" || o.refused {
		return o.adopt(name, &origin{line: o.line, path: o.path, generated: o.generated, refused: o.refused})
	}
	if index, err := strconv.Atoi(name); err == nil {
		return o.adopt(name, o.item(index, o.line))
	}
	return o.adopt(name, o.key(SnakeCase(name), o.line))
}

// lineOf only reads, so that a Result can be shared between goroutines.
func (o *origin) lineOf(path string) int {
	for name := range yamldoc.Steps(path) {
		if o.children[name] == nil {
			break
		}
		o = o.children[name]
	}
	return o.line
}

// SnakeCase turns Ignition's name for a field, or a path of such names, into Butane's.
func SnakeCase(name string) string {
	var snake strings.Builder
	for _, r := range strings.Replace(name, "MiB", "Mib", 1) {
		if unicode.IsUpper(r) {
			snake.WriteByte('_')
		}
		snake.WriteRune(unicode.ToLower(r))
	}
	return snake.String()
}
