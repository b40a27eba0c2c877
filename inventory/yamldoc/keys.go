package yamldoc

import (
	"reflect"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

// Pair is one field of a mapping. Line is that of its key.
type Pair struct {
	Key, Path string
	Line      int
	Value     *yaml.Node
}

// KeyReader lists the fields of mappings, and reports the keys that cannot be used.
type KeyReader struct {
	Faultf func(line int, path, format string, args ...any)
	// OnMerge, if set, is told of each merge key. Keys then follow the YAML library's rules, as Butane's
	// do: a key may be empty, and a mapping has one merge key, whose list cannot be an alias.
	OnMerge func(line int, path string)
}

// Pairs returns a mapping's own fields, then those that it inherits through "<<".
func (r KeyReader) Pairs(mapping *yaml.Node, path string) (pairs []Pair) {
	var parents []*yaml.Node
	seen := map[string]int{}
	libraryRules := r.OnMerge != nil
	for kv := range slices.Chunk(mapping.Content, 2) {
		key := Resolve(kv[0])
		p := Pair{key.Value, Key(path, key.Value), kv[0].Line, kv[1]}
		switch isMerge := key.ShortTag() == "!!merge" && p.Key == "<<"; {
		case key.Kind != yaml.ScalarNode:
			r.Faultf(p.Line, path, "a key must be a word, not %s; quote text that begins with a bracket or a brace", Describe(key))
		case p.Key == "" && !libraryRules:
			r.Faultf(p.Line, p.Path, "a key cannot be empty")
		case isMerge && !libraryRules:
			parents = append(parents, itemsOf(Resolve(p.Value))...)
		case seen[p.Key] > 0:
			r.Faultf(p.Line, p.Path, "is already set on line %d; keep one of the two", seen[p.Key])
		case isMerge:
			r.OnMerge(p.Line, p.Path)
			seen[p.Key], parents = p.Line, itemsOf(p.Value)
		default:
			seen[p.Key], pairs = p.Line, append(pairs, p)
		}
	}
	for _, parent := range parents {
		if Resolve(parent).Kind != yaml.MappingNode {
			r.Faultf(parent.Line, Key(path, "<<"), "can merge only sets of fields, not %s", Describe(Resolve(parent)))
			continue
		}
		for _, p := range r.Pairs(Resolve(parent), path) {
			if seen[p.Key] == 0 {
				seen[p.Key], pairs = p.Line, append(pairs, p)
			}
		}
	}
	return pairs
}

// itemsOf takes anything but a list for a list of one.
func itemsOf(n *yaml.Node) []*yaml.Node {
	if n.Kind == yaml.SequenceNode {
		return n.Content
	}
	return []*yaml.Node{n}
}

// Struct lists the fields of a struct type, with those that it embeds, and their json names.
type Struct struct {
	Names  []string
	Fields []reflect.StructField
}

var structsByType sync.Map

// StructOf returns the keys that a mapping for t may have. The caller must not change them.
func StructOf(t reflect.Type) Struct {
	if known, ok := structsByType.Load(t); ok {
		return known.(Struct)
	}
	var s Struct
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			s.Names, s.Fields = append(s.Names, name), append(s.Fields, field)
		}
	}
	structsByType.Store(t, s)
	return s
}
