package butane

import (
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/coreos/ignition/v2/config/v3_4/types"
	"go.yaml.in/yaml/v3"

	"github.com/pilotlight/pilotlight/inventory/bounded"
)

// decode fills v from n and carries on past any fault. It reports whether v got a value.
func (t *translator) decode(written *yaml.Node, v reflect.Value, at *origin) bool {
	n := bounded.Resolve(written)
	if bounded.IsNull(n) {
		if v.Kind() == reflect.Struct {
			t.report(harmless, at, "is empty; fill it in or remove it")
		}
		return false
	}
	switch v.Kind() {
	case reflect.Pointer:
		target := reflect.New(v.Type().Elem())
		if !t.decode(n, target.Elem(), at) {
			return false
		}
		v.Set(target)
	case reflect.Struct:
		if n.Kind != yaml.MappingNode {
			return t.refuse(at, `must be a set of "key: value" fields, not %s; %s`, bounded.Describe(n), listKeys(t.fields(v, sugarFor(v))))
		}
		if written.Kind == yaml.AliasNode {
			t.report(harmless, at, "an alias to a set of fields works, but strict Butane refuses it; write the fields out")
		}
		t.structure(n, v, at)
	case reflect.Slice:
		if n.Kind != yaml.SequenceNode {
			return t.refuse(at, "must be a list, not %s; put a dash before each item", bounded.Describe(n))
		}
		for i, item := range n.Content {
			value, from := reflect.New(v.Type().Elem()).Elem(), at.item(i, item.Line)
			if t.decode(item, value, from) {
				at.adoptItem(v.Len(), from)
				v.Set(reflect.Append(v, value))
			}
		}
	default:
		return t.scalar(n, v, at)
	}
	return true
}

// refuse reports an error that leaves a value empty, and returns false.
func (t *translator) refuse(at *origin, format string, args ...any) bool {
	t.errorf(at, format, args...)
	at.refused = true
	return false
}

// scalar leaves conversion to the YAML library, as Butane does: any scalar is
// text, "yes" is true, and a fraction is cut to a whole number.
func (t *translator) scalar(n *yaml.Node, v reflect.Value, at *origin) bool {
	reads := func(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Decode(v.Addr().Interface()) == nil }
	if !reads(n) || v.Kind() == reflect.Int && v.Int() == math.MinInt64 { // What -.inf and overflows become.
		want := map[reflect.Kind]string{reflect.String: "text", reflect.Int: "a whole number", reflect.Bool: "true or false"}[v.Kind()]
		var advice string
		if n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 && reads(&yaml.Node{Kind: yaml.ScalarNode, Value: n.Value}) {
			advice = "; remove the quotes"
		} else if v.Kind() == reflect.String && n.Kind != yaml.ScalarNode {
			advice = `; if it is text, quote it or begin it with "|"`
		}
		v.SetZero()
		return t.refuse(at, "must be %s, not %s%s", want, bounded.Describe(n), advice)
	}

	switch {
	case v.Kind() == reflect.String && v.Type() != reflect.TypeFor[blob]() && !utf8.ValidString(v.String()):
		v.SetZero()
		return t.refuse(at, `must be UTF-8 text; only "inline" can hold binary data`)
	case v.Kind() == reflect.Int && n.ShortTag() == "!!float":
		// YAML takes a faulty octal number such as 0648 for a decimal float.
		exact, _ := strconv.ParseFloat(strings.ReplaceAll(n.Value, "_", ""), 64)
		if exact != float64(v.Int()) || exact != 0 && strings.HasPrefix(n.Value, "0") {
			t.report(ignored, at, "%s is read as decimal %d; write a whole number, with a leading 0 only for octal", bounded.Describe(n), v.Int())
			at.misread = true
		}
	}
	return true
}

func (t *translator) structure(n *yaml.Node, v reflect.Value, at *origin) {
	extra := sugarFor(v)
	fields := t.fields(v, extra)
	for _, p := range t.pairs(n, at) {
		key := p.key.Value
		i := slices.IndexFunc(fields, func(f field) bool { return f.key == key })
		switch {
		case i < 0:
			t.report(ignored, at.key(key, p.key.Line), "unknown key; %s", suggest(key, fields))
		case fields[i].tooNew:
			t.report(ignored, at.key(key, p.key.Line), "needs version %s, and this config is %s; change its version", latest.name, t.version.name)
		default:
			from := at.adopt(fields[i].name, at.key(key, p.value.Line))
			if t.decode(p.value, fields[i].value, from) && key == "mode" {
				t.checkMode(bounded.Resolve(p.value).Value, v.Type() == reflect.TypeFor[types.Directory](), from)
			}
		}
	}
	if extra != nil {
		extra.expand(t, at)
	}
}

type pair struct{ key, value *yaml.Node }

// pairs returns a mapping's own keys, then those that it inherits through "<<".
func (t *translator) pairs(n *yaml.Node, at *origin) []pair {
	var pairs []pair
	var parents []*yaml.Node
	seen := map[string]int{}
	for kv := range slices.Chunk(n.Content, 2) {
		key, value, line := bounded.Resolve(kv[0]), kv[1], kv[0].Line
		switch {
		case key.Kind != yaml.ScalarNode:
			t.errorf(&origin{line: line, path: at.path}, "a key must be a word, not %s; quote text that begins with a bracket or a brace",
				bounded.Describe(key))
		case seen[key.Value] > 0:
			t.errorf(at.key(key.Value, line), "is already set on line %d; keep one of the two", seen[key.Value])
		case key.ShortTag() == "!!merge" && key.Value == "<<":
			seen[key.Value] = line
			t.report(harmless, at.key(key.Value, line), "a merge key works, but strict Butane refuses it; write the fields out")
			parents = []*yaml.Node{value}
			if value.Kind == yaml.SequenceNode {
				parents = value.Content
			}
		default:
			seen[key.Value] = line
			pairs = append(pairs, pair{key, value})
		}
	}
	for _, parent := range parents {
		if bounded.Resolve(parent).Kind != yaml.MappingNode {
			t.errorf(at.key("<<", parent.Line), "can merge only sets of fields, not %s", bounded.Describe(bounded.Resolve(parent)))
			continue
		}
		for _, p := range t.pairs(bounded.Resolve(parent), at) {
			if seen[p.key.Value] == 0 {
				seen[p.key.Value] = p.key.Line
				pairs = append(pairs, p)
			}
		}
	}
	return pairs
}
