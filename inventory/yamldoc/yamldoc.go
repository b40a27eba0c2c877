// Package yamldoc reads the YAML and JSON that users write: rack files, Butane
// configs and other tools' inventories. Unlike a YAML library it carries on past a
// fault, and ties each to a line and a path.
//
// It also limits what reading can cost. A parsed value takes a hundred times the
// memory of its text, and an alias can stand for any number of them, so a limit on
// a file's bytes is not enough.
package yamldoc

import "go.yaml.in/yaml/v3"

// Fault is something wrong with a document.
type Fault struct {
	Line    int
	Path    string
	Message string
	// OverLimit is true if parsing stopped because the document is too large.
	OverLimit bool
}

// Resolve returns the node that an alias stands for, and any other as it is.
func Resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// IsNull reports whether a node is YAML's null, which a key without a value is too.
func IsNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }
