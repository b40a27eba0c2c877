package merge

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// These read nodes as the rack file's reader does, and take nil for a field that is absent. Faults are left to validation.

func pairs(n *yaml.Node) []yamldoc.Pair {
	if n == nil || yamldoc.Resolve(n).Kind != yaml.MappingNode {
		return nil
	}
	return yamldoc.KeyReader{Faultf: func(int, string, string, ...any) {}}.Pairs(yamldoc.Resolve(n), "")
}

func get(n *yaml.Node, key string) *yaml.Node {
	p, _ := collect.Find(pairs(n), func(p yamldoc.Pair) bool { return p.Key == key })
	return p.Value
}

// keyOf returns a key's own node, which holds its comments.
func keyOf(n *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(n.Content, 2) {
		if pair[0].Value == key {
			return pair[0]
		}
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: key}
}

func without(n *yaml.Node, drop func(key string) bool) *yaml.Node {
	rest := &yaml.Node{Kind: yaml.MappingNode}
	for _, p := range pairs(n) {
		if !drop(p.Key) {
			rest.Content = append(rest.Content, keyOf(n, p.Key), p.Value)
		}
	}
	return rest
}

func items(n *yaml.Node) []*yaml.Node {
	if isEmpty(n) {
		return nil
	} else if yamldoc.Resolve(n).Kind == yaml.SequenceNode {
		return yamldoc.Resolve(n).Content
	}
	return []*yaml.Node{n}
}

func text(n *yaml.Node) string {
	if n == nil || yamldoc.IsNull(yamldoc.Resolve(n)) {
		return ""
	}
	return strings.TrimSpace(yamldoc.Resolve(n).Value)
}

func isEmpty(n *yaml.Node) bool {
	return n == nil || text(n) == "" && len(yamldoc.Resolve(n).Content) == 0
}

// isPlaceholder is true of a section whose every field is still to be filled in.
func isPlaceholder(n *yaml.Node) bool {
	fields := pairs(n)
	return len(fields) > 0 && !slices.ContainsFunc(fields, func(p yamldoc.Pair) bool { return !isEmpty(p.Value) })
}

// show returns a value for a message, without any password in it.
func show(n *yaml.Node) string {
	switch {
	case n == nil || yamldoc.Resolve(n).Kind == yaml.ScalarNode:
		return text(n)
	case yamldoc.Resolve(n).Kind == yaml.SequenceNode:
		return "[" + strings.Join(collect.Map(items(n), show), ", ") + "]"
	}
	fields := collect.Map(pairs(n), func(p yamldoc.Pair) string {
		if p.Key == "password" {
			return "password: xxxxx"
		}
		return p.Key + ": " + show(p.Value)
	})
	return "{" + strings.Join(fields, ", ") + "}"
}
