package yamldoc

import (
	"cmp"
	"encoding"
	"encoding/base64"
	"fmt"
	"math"
	"net/netip"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Limits say how large a document may be, with its aliases expanded.
type Limits struct {
	Size
	// Entries has the most entries of the list or map at a path, where that is not maxEntries.
	Entries map[string]int
}

// maxEntries keeps a list affordable to checks that compare each entry with every other.
const maxEntries = 1000

// Decode fills the struct that into points at, by its json tags. A field with a fault keeps its
// zero value. If Lines is nil, the text is malformed or over a limit, and the struct is of no use.
func Decode(text []byte, into any, limits Limits) (Lines, []Fault) {
	root, fault := parseOne(text, limits.Size)
	if fault != nil {
		return nil, []Fault{*fault}
	}
	d := decoder{lines: Lines{"": root.Line}, limits: limits}
	d.value(root, reflect.ValueOf(into).Elem(), "")
	switch {
	case d.tooLong != nil:
		return nil, []Fault{*d.tooLong}
	case d.gaveUp():
		return nil, d.faults
	}
	return d.lines, d.faults
}

type decoder struct {
	lines  Lines
	faults []Fault
	limits Limits
	// tooLong is the first list or map that is over its limit, after which no other is read.
	tooLong *Fault
	// verbatim is true within a field whose white space matters.
	verbatim bool
	// listsAsLines is true within a field whose text may be given as a list, with an item for each line.
	listsAsLines bool
}

func (d *decoder) faultf(line int, path, format string, args ...any) {
	if !d.gaveUp() {
		d.faults = append(d.faults, Fault{Line: line, Path: path, Message: Sprintf(format, args...)})
	}
}

func (d *decoder) gaveUp() bool { return len(d.faults) >= MaxErrors }

func (d *decoder) value(n *yaml.Node, v reflect.Value, path string) {
	n = Resolve(n)
	if IsNull(n) || d.gaveUp() {
		return
	}
	if _, isText := v.Addr().Interface().(encoding.TextUnmarshaler); isText || v.Type() == reflect.TypeFor[[]byte]() {
		d.text(n, v, path)
		return
	}
	switch v.Kind() {
	case reflect.String:
		if d.listsAsLines && n.Kind == yaml.SequenceNode {
			d.joinLines(n, v, path)
		} else {
			d.text(n, v, path)
		}
	case reflect.Bool:
		d.literal(n, v, path, "true or false")
	case reflect.Int:
		d.literal(n, v, path, "a whole number")
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.value(n, v.Elem(), path)
	case reflect.Struct:
		d.structure(n, v, path)
	case reflect.Map:
		d.mapping(n, v, path)
	case reflect.Slice:
		d.list(n, v, path)
	case reflect.Interface:
		d.freeForm(n, v, path)
	default:
		panic("yamldoc: cannot decode into " + v.Type().String())
	}
}

// maxParsedBytes is for an address, a duration or the like, whose parser may quote all of it.
const maxParsedBytes = 1 << 10

// text takes a scalar as it was typed, so that 1.30 keeps its zero and an
// unquoted MAC or serial is never read as a number.
func (d *decoder) text(n *yaml.Node, v reflect.Value, path string) {
	if n.Kind != yaml.ScalarNode {
		d.faultf(n.Line, path, "must be a single value, not %s", Describe(n))
		return
	}
	text := n.Value
	if !d.verbatim {
		text = strings.TrimSpace(text)
	}
	if v.Type() == reflect.TypeFor[[]byte]() {
		content, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
		if v.SetBytes(content); err != nil {
			d.faultf(n.Line, path, "is not base64: %v", err)
		}
		return
	}
	target, parses := v.Addr().Interface().(encoding.TextUnmarshaler)
	if !parses {
		v.SetString(text)
		return
	}
	if len(text) > maxParsedBytes {
		d.faultf(n.Line, path, "is longer than %d bytes", maxParsedBytes)
		return
	}
	err := target.UnmarshalText([]byte(text))
	if err == nil {
		return
	}
	switch target.(type) {
	case *netip.Addr:
		d.faultf(n.Line, path, "%q is not an IP address such as 192.0.2.11", text)
	case *netip.Prefix:
		d.faultf(n.Line, path, "%q is not an address with a prefix length, such as 192.0.2.0/24", text)
	default:
		d.faultf(n.Line, path, "%v", err)
	}
}

func (d *decoder) joinLines(n *yaml.Node, v reflect.Value, path string) {
	var lines []string
	for _, item := range n.Content {
		line := strings.TrimSpace(Resolve(item).Value)
		if line == "" || strings.Contains(line, "\n") || IsNull(Resolve(item)) {
			d.faultf(item.Line, path, "each item must be a single value, of one line")
			return
		}
		lines = append(lines, line)
	}
	if len(lines) == 0 {
		d.faultf(n.Line, path, "needs at least one value")
	}
	v.SetString(strings.Join(lines, "\n"))
}

// literal reads a boolean or an integer, quoted or not.
func (d *decoder) literal(n *yaml.Node, v reflect.Value, path, want string) {
	unquoted := yaml.Node{Kind: yaml.ScalarNode, Value: n.Value}
	if n.Kind != yaml.ScalarNode || unquoted.ShortTag() == "!!float" || unquoted.Decode(v.Addr().Interface()) != nil {
		d.faultf(n.Line, path, "must be %s, not %s", want, Describe(n))
	}
}

func (d *decoder) structure(n *yaml.Node, v reflect.Value, path string) {
	known := StructOf(v.Type())
	for _, p := range d.pairs(n, path) {
		if d.gaveUp() {
			return
		}
		i := slices.Index(known.Names, p.Key)
		if i < 0 {
			d.faultf(p.Line, p.Path, "unknown field; %s", Suggest(p.Key, known.Names))
			continue
		}
		style := known.Fields[i].Tag.Get("text")
		d.verbatim, d.listsAsLines = style == "verbatim", style == "lines"
		d.value(p.Value, v.FieldByIndex(known.Fields[i].Index), p.Path)
	}
}

func (d *decoder) mapping(n *yaml.Node, v reflect.Value, path string) {
	pairs := d.pairs(n, path)
	if !d.fits(n, v, path, len(pairs)) {
		return
	}
	v.Set(reflect.MakeMap(v.Type()))
	for _, p := range pairs {
		element := reflect.New(v.Type().Elem()).Elem()
		d.value(p.Value, element, p.Path)
		v.SetMapIndex(reflect.ValueOf(p.Key), element)
	}
}

func (d *decoder) list(n *yaml.Node, v reflect.Value, path string) {
	if n.Kind == yaml.MappingNode {
		d.faultf(n.Line, path, "must be a list, with a dash before each item")
		return
	}
	items := itemsOf(n) // "roles: worker" can mean only one thing.
	if !d.fits(n, v, path, len(items)) {
		return
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		itemPath := Item(path, i)
		d.lines[itemPath] = item.Line
		d.value(item, v.Index(i), itemPath)
	}
}

// freeForm decodes what has no schema here into values that JSON can carry.
func (d *decoder) freeForm(n *yaml.Node, v reflect.Value, path string) {
	var value any
	switch {
	case n.Kind == yaml.MappingNode:
		var fields map[string]any
		d.mapping(n, reflect.ValueOf(&fields).Elem(), path)
		value = fields
	case n.Kind == yaml.SequenceNode:
		var items []any
		d.list(n, reflect.ValueOf(&items).Elem(), path)
		value = items
	case slices.Contains([]string{"!!bool", "!!int", "!!float"}, n.ShortTag()):
		err := n.Decode(&value)
		// JSON's readers round a whole number that is past 2^53.
		var size float64
		_ = n.Decode(&size)
		if err != nil || value == nil || math.IsNaN(size) || math.IsInf(size, 0) || n.ShortTag() == "!!int" && math.Abs(size) >= 1<<53 {
			d.faultf(n.Line, path, "%q is not a usable number; quote it if it is text", n.Value)
			return
		}
	default:
		value = n.Value
	}
	v.Set(reflect.ValueOf(value))
}

// pairs also records the line of each field.
func (d *decoder) pairs(n *yaml.Node, path string) []Pair {
	if n.Kind != yaml.MappingNode {
		d.faultf(n.Line, path, "must be a set of \"key: value\" fields, not %s", Describe(n))
		return nil
	}
	pairs := KeyReader{Faultf: d.faultf}.Pairs(n, path)
	for _, p := range pairs {
		d.lines[p.Path] = p.Line
	}
	return pairs
}

// fits reports whether the list or map v may have that many entries. One that has no schema here may have any number.
func (d *decoder) fits(n *yaml.Node, v reflect.Value, path string, entries int) bool {
	limit := cmp.Or(d.limits.Entries[path], maxEntries)
	if entries > limit && v.Type().Elem().Kind() != reflect.Interface && d.tooLong == nil {
		d.tooLong = &Fault{Line: n.Line, Path: path, Message: fmt.Sprintf("has %d entries, and may have at most %d", entries, limit)}
	}
	return d.tooLong == nil
}
