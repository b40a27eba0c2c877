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

	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// decode fills v from n and carries on past any fault. It reports whether v got a value.
func (t *translator) decode(written *yaml.Node, v reflect.Value, at *origin) bool {
	n := yamldoc.Resolve(written)
	if yamldoc.IsNull(n) {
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
			return t.refuse(at, `must be a set of "key: value" fields, not %s; %s`, yamldoc.Describe(n), listKeys(t.fields(v, sugarFor(v))))
		}
		if written.Kind == yaml.AliasNode {
			t.report(harmless, at, "an alias to a set of fields works, but strict Butane refuses it; write the fields out")
		}
		t.structure(n, v, at)
	case reflect.Slice:
		if n.Kind != yaml.SequenceNode {
			return t.refuse(at, "must be a list, not %s; put a dash before each item", yamldoc.Describe(n))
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
		return t.refuse(at, "must be %s, not %s%s", want, yamldoc.Describe(n), advice)
	}

	switch {
	case v.Kind() == reflect.String && v.Type() != reflect.TypeFor[blob]() && !utf8.ValidString(v.String()):
		v.SetZero()
		return t.refuse(at, `must be UTF-8 text; only "inline" can hold binary data`)
	case v.Kind() == reflect.Int && n.ShortTag() == "!!float":
		// YAML takes a faulty octal number such as 0648 for a decimal float.
		exact, _ := strconv.ParseFloat(strings.ReplaceAll(n.Value, "_", ""), 64)
		if exact != float64(v.Int()) || exact != 0 && strings.HasPrefix(n.Value, "0") {
			t.report(ignored, at, "%s is read as decimal %d; write a whole number, with a leading 0 only for octal", yamldoc.Describe(n), v.Int())
			at.misread = true
		}
	}
	return true
}

func (t *translator) structure(n *yaml.Node, v reflect.Value, at *origin) {
	extra := sugarFor(v)
	fields := t.fields(v, extra)
	for _, p := range t.pairs(n, at) {
		key := p.Key
		i := slices.IndexFunc(fields, func(f field) bool { return f.key == key })
		switch {
		case i < 0:
			t.report(ignored, at.key(key, p.Line), "unknown key; %s", suggest(key, fields))
		case fields[i].tooNew:
			t.report(ignored, at.key(key, p.Line), "needs version %s, and this config is %s; change its version", latest.name, t.version.name)
		default:
			from := at.adopt(fields[i].name, at.key(key, p.Value.Line))
			if t.decode(p.Value, fields[i].value, from) && key == "mode" {
				t.checkMode(yamldoc.Resolve(p.Value).Value, v.Type() == reflect.TypeFor[types.Directory](), from)
			}
		}
	}
	if extra != nil {
		extra.expand(t, at)
	}
}

func (t *translator) pairs(n *yaml.Node, at *origin) []yamldoc.Pair {
	return yamldoc.KeyReader{
		Faultf: func(line int, path, format string, args ...any) {
			t.errorf(&origin{line: line, path: path}, format, args...)
		},
		OnMerge: func(line int, path string) {
			t.report(harmless, &origin{line: line, path: path}, "a merge key works, but strict Butane refuses it; write the fields out")
		},
	}.Pairs(n, at.path)
}
