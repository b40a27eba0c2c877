package importer

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// field is a value in another program's YAML or JSON, of which only a part is read. Its Node is nil if it is absent.
type field struct {
	*yaml.Node
	at place
}

func (r *rack) documents(text string) (roots []field) {
	for document, fault := range yamldoc.Documents([]byte(text), sizeLimit) {
		at := r.place(document.Line, "")
		switch {
		case fault != nil && strings.Contains(fault.Message, "anchor"): // The parser's message would quote a password that starts with *.
			r.faultf(at, "invalid YAML: a value that starts with * needs quotes")
		case fault != nil:
			r.faultf(at, "%s", fault.Message)
		case r.count(document.Size.Values, at):
			roots = append(roots, field{document.Root, r.place(document.Root.Line, "")})
			continue
		}
		return nil
	}
	return roots
}

// get follows a path of keys.
func (f field) get(keys ...string) field {
	for _, key := range keys {
		var pairs []yamldoc.Pair
		if f.Node != nil && f.Kind == yaml.MappingNode {
			pairs = yamldoc.KeyReader{Faultf: func(int, string, string, ...any) {}}.Pairs(f.Node, f.at.Path)
		}
		pair, found := collect.Find(pairs, func(p yamldoc.Pair) bool { return p.Key == key })
		if !found {
			return field{at: f.at}
		}
		f.Node, f.at.Line, f.at.Path = yamldoc.Resolve(pair.Value), pair.Line, pair.Path
	}
	return f
}

func (f field) items() (items []field) {
	for i := 0; f.Node != nil && f.Kind == yaml.SequenceNode && i < len(f.Content); i++ {
		items = append(items, field{yamldoc.Resolve(f.Content[i]), place{File: f.at.File, Line: f.Content[i].Line, Path: yamldoc.Item(f.at.Path, i)}})
	}
	return items
}

func (f field) text() string {
	if f.Node == nil || yamldoc.IsNull(f.Node) {
		return ""
	}
	return strings.TrimSpace(f.Value)
}

func (f field) value() value { return f.at.Value(f.text()) }

func (f field) values() []value { return collect.Map(f.items(), field.value) }
