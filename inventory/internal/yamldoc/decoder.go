package yamldoc

import (
	"encoding"
	"encoding/base64"
	"fmt"
	"math"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"

	"github.com/pilotlight/pilotlight/inventory/bounded"
)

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

func (d *decoder) faultf(n *yaml.Node, path, format string, args ...any) {
	if !d.gaveUp() {
		d.faults = append(d.faults, Fault{Line: n.Line, Path: path, Message: bounded.Sprintf(format, args...)})
	}
}

func (d *decoder) gaveUp() bool { return len(d.faults) >= bounded.MaxErrors }

func (d *decoder) value(n *yaml.Node, v reflect.Value, path string) {
	n = bounded.Resolve(n)
	if bounded.IsNull(n) || d.gaveUp() {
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
		d.faultf(n, path, "must be a single value, not %s", bounded.Describe(n))
		return
	}
	text := n.Value
	if !d.verbatim {
		text = strings.TrimSpace(text)
	}
	if v.Type() == reflect.TypeFor[[]byte]() {
		content, err := base64.StdEncoding.DecodeString(strings.Map(dropSpace, text))
		if v.SetBytes(content); err != nil {
			d.faultf(n, path, "is not base64: %v", err)
		}
		return
	}
	target, parses := v.Addr().Interface().(encoding.TextUnmarshaler)
	if !parses {
		v.SetString(text)
		return
	}
	if len(text) > maxParsedBytes {
		d.faultf(n, path, "is longer than %d bytes", maxParsedBytes)
		return
	}
	err := target.UnmarshalText([]byte(text))
	if err == nil {
		return
	}
	switch target.(type) {
	case *netip.Addr:
		d.faultf(n, path, "%q is not an IP address such as 192.0.2.11", text)
	case *netip.Prefix:
		d.faultf(n, path, "%q is not an address with a prefix length, such as 192.0.2.0/24", text)
	default:
		d.faultf(n, path, "%v", err)
	}
}

func dropSpace(r rune) rune {
	if unicode.IsSpace(r) {
		return -1
	}
	return r
}

func (d *decoder) joinLines(n *yaml.Node, v reflect.Value, path string) {
	var lines []string
	for _, item := range n.Content {
		line := strings.TrimSpace(bounded.Resolve(item).Value)
		if line == "" || strings.Contains(line, "\n") || bounded.IsNull(bounded.Resolve(item)) {
			d.faultf(item, path, "each item must be a single value, of one line")
			return
		}
		lines = append(lines, line)
	}
	if len(lines) == 0 {
		d.faultf(n, path, "needs at least one value")
	}
	v.SetString(strings.Join(lines, "\n"))
}

// literal reads a boolean or an integer, quoted or not.
func (d *decoder) literal(n *yaml.Node, v reflect.Value, path, want string) {
	unquoted := yaml.Node{Kind: yaml.ScalarNode, Value: n.Value}
	if n.Kind != yaml.ScalarNode || unquoted.ShortTag() == "!!float" || unquoted.Decode(v.Addr().Interface()) != nil {
		d.faultf(n, path, "must be %s, not %s", want, bounded.Describe(n))
	}
}

func (d *decoder) structure(n *yaml.Node, v reflect.Value, path string) {
	fields := fieldsOf(v.Type())
	for _, p := range d.pairs(n, path) {
		if d.gaveUp() {
			return
		}
		i := slices.Index(fields.names, p.key.Value)
		if i < 0 {
			d.faultf(p.key, p.path, "unknown field; %s", Suggest(p.key.Value, fields.names))
			continue
		}
		style := fields.fields[i].Tag.Get("text")
		d.verbatim, d.listsAsLines = style == "verbatim", style == "lines"
		d.value(p.value, v.FieldByIndex(fields.fields[i].Index), p.path)
	}
}

type namedFields struct {
	names  []string
	fields []reflect.StructField
}

var fieldsByType sync.Map

// fieldsOf lists a struct's fields by their json names, with those that it embeds.
func fieldsOf(t reflect.Type) *namedFields {
	if known, ok := fieldsByType.Load(t); ok {
		return known.(*namedFields)
	}
	named := new(namedFields)
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			named.names, named.fields = append(named.names, name), append(named.fields, field)
		}
	}
	fieldsByType.Store(t, named)
	return named
}

func (d *decoder) mapping(n *yaml.Node, v reflect.Value, path string) {
	pairs := d.pairs(n, path)
	if !d.fits(n, v, path, len(pairs)) {
		return
	}
	v.Set(reflect.MakeMap(v.Type()))
	for _, p := range pairs {
		element := reflect.New(v.Type().Elem()).Elem()
		d.value(p.value, element, p.path)
		v.SetMapIndex(reflect.ValueOf(p.key.Value), element)
	}
}

func (d *decoder) list(n *yaml.Node, v reflect.Value, path string) {
	items := n.Content
	switch n.Kind {
	case yaml.ScalarNode:
		items = []*yaml.Node{n} // "roles: worker" can mean only one thing.
	case yaml.MappingNode:
		d.faultf(n, path, "must be a list, with a dash before each item")
		return
	}
	if !d.fits(n, v, path, len(items)) {
		return
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		itemPath := path + "[" + strconv.Itoa(i) + "]"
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
			d.faultf(n, path, "%q is not a usable number; quote it if it is text", n.Value)
			return
		}
	default:
		value = n.Value
	}
	v.Set(reflect.ValueOf(value))
}

type pair struct {
	key, value *yaml.Node
	path       string
}

// pairs returns a mapping's own keys, then those it inherits through "<<".
func (d *decoder) pairs(n *yaml.Node, path string) []pair {
	n = bounded.Resolve(n)
	if n.Kind != yaml.MappingNode {
		d.faultf(n, path, "must be a set of \"key: value\" fields, not %s", bounded.Describe(n))
		return nil
	}
	var pairs []pair
	var parents []*yaml.Node
	seen := map[string]int{}
	for kv := range slices.Chunk(n.Content, 2) {
		key, value := bounded.Resolve(kv[0]), kv[1]
		p := pair{key, value, strings.TrimPrefix(path+"."+key.Value, ".")}
		switch {
		case key.Kind != yaml.ScalarNode || key.Value == "":
			d.faultf(key, p.path, "a key must be a word, not %s", bounded.Describe(key))
		case key.ShortTag() == "!!merge" && bounded.Resolve(value).Kind == yaml.SequenceNode:
			parents = append(parents, bounded.Resolve(value).Content...)
		case key.ShortTag() == "!!merge":
			parents = append(parents, value)
		case seen[key.Value] > 0:
			d.faultf(key, p.path, "is already set on line %d", seen[key.Value])
		default:
			seen[key.Value] = key.Line
			pairs = append(pairs, p)
		}
	}
	for _, parent := range parents {
		for _, p := range d.pairs(parent, path) {
			if seen[p.key.Value] == 0 {
				seen[p.key.Value] = p.key.Line
				pairs = append(pairs, p)
			}
		}
	}
	for _, p := range pairs {
		d.lines[p.path] = p.key.Line
	}
	return pairs
}

const maxSuggested = 100

// Suggest names the word that was probably meant, or else all of them.
func Suggest(typo string, names []string) string {
	if best := Closest(typo, names); best != "" {
		return fmt.Sprintf("did you mean %q?", best)
	}
	if len(names) > maxSuggested {
		return fmt.Sprintf("it is like none of the %d that there are", len(names))
	}
	return "there are only " + strings.Join(names, ", ")
}

// Closest returns the name that was probably meant, if any was.
func Closest(typo string, names []string) string {
	best, bestDistance := "", 3
	length := utf8.RuneCountInString(typo)
	for _, name := range names {
		if longer := length - utf8.RuneCountInString(name); max(longer, -longer) >= bestDistance {
			continue
		}
		if distance := levenshtein.ComputeDistance(strings.ToLower(typo), strings.ToLower(name)); distance < bestDistance {
			best, bestDistance = name, distance
		}
	}
	return best
}
