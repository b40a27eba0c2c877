package importer

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

type kind int

const (
	// kindBlank is a key whose value the operator has yet to write.
	kindBlank kind = iota
	kindText
	// kindLiteral is a number or a boolean.
	kindLiteral
	kindList
	kindMapping
)

// node is a value of the draft. A nil node is one that is left out, so that a
// layout can name every field without asking which are there.
type node struct {
	kind  kind
	key   string
	text  string
	items []*node
	flow  bool
	todo  string
	at    place
	// id is that of the machine or the subnet whose entry this is.
	id string
	// inner is the document that text spells, if it is a snippet.
	inner *node
}

func blank(todo string) *node { return &node{todo: todo} }

func word(text string, at place) *node {
	if text == "" {
		return nil
	}
	return &node{kind: kindText, text: text, at: at}
}

func wordOf(v value) *node { return word(v.Text, v.At) }

// own is a word that does not come from the source.
func own(text string) *node { return word(text, place{}) }

func literal(text string, at place) *node { return &node{kind: kindLiteral, text: text, at: at} }

// number leaves out zero.
func number(n int, at place) *node {
	if n == 0 {
		return nil
	}
	return literal(strconv.Itoa(n), at)
}

func list(items ...*node) *node { return collection(kindList, items) }

func mapping(fields ...*node) *node { return collection(kindMapping, fields) }

func collection(k kind, items []*node) *node {
	items = slices.DeleteFunc(slices.Clone(items), func(n *node) bool { return n == nil })
	if len(items) == 0 {
		return nil
	}
	return &node{kind: k, items: items}
}

func snippet(document *node) *node {
	return &node{kind: kindText, text: string(document.yaml()), inner: document, at: document.at}
}

func (n *node) with(change func(*node)) *node {
	if n == nil {
		return nil
	}
	changed := *n
	change(&changed)
	return &changed
}

func (n *node) as(key string) *node     { return n.with(func(n *node) { n.key = key }) }
func (n *node) from(at place) *node     { return n.with(func(n *node) { n.at = at }) }
func (n *node) check(todo string) *node { return n.with(func(n *node) { n.todo = todo }) }
func (n *node) inline() *node           { return n.with(func(n *node) { n.flow = true }) }

func (n *node) field(key string) *node {
	found, _ := collect.Find(n.items, func(item *node) bool { return item.key == key })
	return found
}

// walk visits n and all below it, with their paths as problems spell them.
func (n *node) walk(path string, visit func(path string, n *node)) {
	visit(path, n)
	for i, item := range n.items {
		if n.kind == kindList {
			item.walk(yamldoc.Item(path, i), visit)
		} else {
			item.walk(yamldoc.Key(path, item.key), visit)
		}
	}
}

// values counts n and all below it, with their keys.
func (n *node) values() int {
	count := 1
	for _, item := range n.items {
		count += item.values()
		if n.kind == kindMapping {
			count++
		}
	}
	return count
}

func (n *node) yaml() []byte {
	text, _ := yamldoc.Write(n.yamlNode(false)) // The tree is well formed, and its text is UTF-8.
	return text
}

// yamlNode puts the comments from within a line above it, and leaves out that line's blanks.
func (n *node) yamlNode(inLine bool) *yaml.Node {
	inLine = inLine || n.flow
	y := &yaml.Node{Kind: yaml.ScalarNode, Value: n.text}
	switch n.kind {
	case kindBlank:
		y.Tag = "!!null"
	case kindText:
		y = yamlText(n.text)
	case kindList:
		y.Kind = yaml.SequenceNode
	case kindMapping:
		y.Kind = yaml.MappingNode
	}
	if n.flow {
		y.Style = yaml.FlowStyle
	}
	for _, item := range n.items {
		if item.kind == kindBlank && (inLine || item.todo == "") {
			continue
		}
		start := len(y.Content)
		if n.kind == kindMapping {
			y.Content = append(y.Content, yamlText(item.key))
		}
		y.Content = append(y.Content, item.yamlNode(inLine))
		if !inLine {
			y.Content[start].HeadComment = item.comment()
		}
	}
	return y
}

func (n *node) comment() string {
	todo := n.todo
	if n.flow {
		todo = ""
		n.walk("", func(_ string, inner *node) { todo += inner.todo + "\n" })
	}
	return strings.Join(collect.Map(split(todo, "\n"), func(line string) string { return "# TODO: " + line }), "\n")
}

// needsQuotes matches what YAML 1.1 takes for something other than text, such as
// a MAC of digits alone, and white space that a block scalar would not keep.
var needsQuotes = regexp.MustCompile(`(?i)^(y|n|yes|no|on|off|<<|=|[0-9a-f]+(:[0-9a-f]+)+)$|^\s|\n\n$|[\x{85}\x{2028}\x{2029}]`)

func yamlText(text string) *yaml.Node {
	y := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	if needsQuotes.MatchString(text) || strings.HasPrefix(text, "{") {
		y.Style = yaml.DoubleQuotedStyle
	}
	return y
}

// appendJSON keeps the order of the fields, and leaves the blank ones out.
func (n *node) appendJSON(out []byte) []byte {
	switch n.kind {
	case kindText:
		return appendJSONText(out, n.text)
	case kindLiteral:
		return append(out, n.text...)
	}
	brackets := "{}"
	if n.kind == kindList {
		brackets = "[]"
	}
	out = append(out, brackets[0])
	start := len(out)
	for _, item := range n.items {
		if item.kind == kindBlank {
			continue
		}
		if len(out) > start {
			out = append(out, ',')
		}
		if n.kind == kindMapping {
			out = append(appendJSONText(out, item.key), ':')
		}
		out = item.appendJSON(out)
	}
	return append(out, brackets[1])
}

func appendJSONText(out []byte, text string) []byte {
	quoted, _ := json.Marshal(text)
	return append(out, quoted...)
}
