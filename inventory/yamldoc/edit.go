package yamldoc

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
)

// Editor changes a document by splicing its text, so every other byte stays as it is.
// Root keeps showing the original until [Editor.Result].
type Editor struct {
	Root *yaml.Node

	source
	raw     []byte
	limit   Size
	isJSON  bool
	onlyCR  bool
	parents map[*yaml.Node]*yaml.Node
	aliased map[*yaml.Node]bool
	splices []splice
	// intended changes the tree as the splices are meant to change the text.
	intended []func()
	err      error
}

type splice struct {
	from, to int
	text     string
	// depth puts what ends an inner block before what ends the block around it.
	depth int
}

// NewEditor parses a file of one document.
func NewEditor(raw []byte, limit Size) (*Editor, *Fault) {
	text, fault := Text(raw)
	if fault != nil {
		return nil, fault
	}
	onlyCR := !bytes.Contains(text, []byte("\n")) && bytes.Contains(text, []byte("\r"))
	if onlyCR {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	e := &Editor{
		source: newSource(string(text)), raw: raw, limit: limit, isJSON: json.Valid(text), onlyCR: onlyCR,
		parents: map[*yaml.Node]*yaml.Node{}, aliased: map[*yaml.Node]bool{},
	}
	if e.Root, fault = onlyDocument(text, limit); fault != nil {
		return nil, fault
	}
	e.index(e.Root)
	return e, nil
}

func (e *Editor) index(n *yaml.Node) {
	if n.Alias != nil {
		e.aliased[n.Alias] = true
	}
	for _, child := range n.Content {
		e.parents[child] = n
		e.index(child)
	}
}

// Shared reports whether n is an alias or is seen through one, so that a change to it would also show elsewhere.
func (e *Editor) Shared(n *yaml.Node) bool {
	return n != nil && (n.Kind == yaml.AliasNode || e.aliased[n] || e.Shared(e.parents[n]))
}

// Extend adds items to the end of a list, or keys and values to a mapping. Call it once for each.
func (e *Editor) Extend(n *yaml.Node, content ...*yaml.Node) {
	if len(content) == 0 {
		return
	}
	more := Expand(&yaml.Node{Kind: n.Kind, Content: content})
	switch {
	case len(n.Content) == 0:
		e.Replace(n, more)
		return
	case isFlow(n):
		separator := ", "
		if first := n.Content[0]; first.Line > n.Line {
			separator = ",\n" + strings.Repeat(" ", first.Column-1)
		}
		var text strings.Builder
		for entry := range slices.Chunk(more.Content, map[yaml.Kind]int{yaml.SequenceNode: 1, yaml.MappingNode: 2}[n.Kind]) {
			text.WriteString(separator + e.inline(n.Kind, entry...))
		}
		at := e.end(last(n))
		e.splices = append(e.splices, splice{at, at, text.String(), -1})
	case n == e.Root:
		e.insertBlock(e.below(n, -1), e.indent(n), more)
	default:
		e.insertBlock(e.below(n, e.indent(n)), e.indent(n), more)
	}
	e.intended = append(e.intended, func() { n.Content = append(n.Content, more.Content...) })
}

// Replace puts value in the place of a mapping's value.
func (e *Editor) Replace(old, value *yaml.Node) {
	value = Expand(value)
	from, to := e.start(old), e.end(old)
	parent := e.parents[old]
	isBlock := func(n *yaml.Node) bool { return len(n.Content) > 0 && !isFlow(n) }
	if parent == nil {
		e.err = errors.New("the file has no fields")
		return
	}
	if isBlock(old) || isBlock(value) && !isFlow(parent) {
		key := parent.Content[slices.Index(parent.Content, old)-1]
		colon := e.end(key) + strings.IndexByte(e.text[e.end(key):], ':') + 1
		if isBlock(old) || strings.TrimSpace(e.text[colon:from]) == "" {
			from = colon
		}
	}
	switch {
	case isBlock(value) && !isFlow(parent):
		e.splices = append(e.splices, splice{from, to, "", 1 << 30})
		e.insertBlock(e.nextLine(to), e.indent(parent)+2, value)
	case e.text[from-1] == ':':
		e.splices = append(e.splices, splice{from, to, " " + e.inline(yaml.SequenceNode, value), 1 << 30})
	default:
		e.splices = append(e.splices, splice{from, to, e.inline(yaml.SequenceNode, value), 1 << 30})
	}
	e.intended = append(e.intended, func() { *old = *value })
}

func (e *Editor) insertBlock(at, indent int, block *yaml.Node) {
	leaf := block
	for len(leaf.Content) > 0 {
		leaf = last(leaf)
	}
	if strings.Contains(leaf.Value, "\n") || leaf.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		leaf.Style = yaml.DoubleQuotedStyle // As a block, it might take in the blank lines and comments that follow.
	}
	var text strings.Builder
	for line := range strings.Lines(e.write(block)) {
		if line != "\n" {
			text.WriteString(strings.Repeat(" ", indent))
		}
		text.WriteString(line)
	}
	added, depth := text.String(), 2*indent
	if at == len(e.text) && !strings.HasSuffix(e.text, "\n") {
		added = "\n" + strings.TrimSuffix(added, "\n")
	}
	if block.Kind == yaml.SequenceNode {
		depth++ // Its dashes may be as far in as its key.
	}
	e.splices = append(e.splices, splice{at, at, added, depth})
}

// inline returns an entry of a flow list or mapping. One line has no room for comments.
func (e *Editor) inline(kind yaml.Kind, entry ...*yaml.Node) string {
	var flatten func(*yaml.Node)
	flatten = func(n *yaml.Node) {
		n.HeadComment, n.LineComment, n.FootComment = "", "", ""
		if IsNull(n) {
			n.Value = "null"
		} else if n.Kind == yaml.ScalarNode && (strings.Contains(n.Value, "\n") || e.isJSON && !json.Valid([]byte(n.Value))) {
			n.Style = yaml.DoubleQuotedStyle
		}
		for _, child := range n.Content {
			flatten(child)
		}
	}
	wrapped := Expand(&yaml.Node{Kind: kind, Style: yaml.FlowStyle, Content: entry})
	flatten(wrapped)
	text := e.write(wrapped)
	return text[min(1, len(text)):max(len(text)-len("]\n"), min(1, len(text)))]
}

func (e *Editor) write(n *yaml.Node) string {
	text, err := Write(n)
	e.err = cmp.Or(e.err, err)
	return string(text)
}

// Result returns the file with the changes, in its own encoding and line ends, once it has read back as intended.
func (e *Editor) Result() ([]byte, error) {
	if len(e.splices) == 0 || e.err != nil {
		return e.raw, e.err
	}
	errLayout := errors.New("the file is laid out in a way that cannot be edited safely")
	slices.SortStableFunc(e.splices, func(a, b splice) int { return cmp.Or(a.from-b.from, b.depth-a.depth) })
	newline := "\n"
	if 2*strings.Count(e.text, "\r\n") > strings.Count(e.text, "\n") {
		newline = "\r\n"
	}
	var text []byte
	done := 0
	for _, s := range e.splices {
		if s.from < done {
			return nil, errLayout
		}
		text = append(append(text, e.text[done:s.from]...), strings.ReplaceAll(s.text, "\n", newline)...)
		done = s.to
	}
	text = append(text, e.text[done:]...)

	for _, change := range e.intended {
		change()
	}
	if root, fault := onlyDocument(text, e.limit); fault != nil && fault.OverLimit {
		return nil, errors.New(fault.Message)
	} else if fault != nil || !sameTree(root, e.Root) {
		return nil, errLayout
	}
	if e.onlyCR {
		text = bytes.ReplaceAll(text, []byte("\n"), []byte("\r"))
	}
	switch {
	case bytes.HasPrefix(e.raw, []byte("\ufeff")):
		return unicode.UTF8BOM.NewEncoder().Bytes(text)
	case bytes.HasPrefix(e.raw, []byte("\xff\xfe")):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(text)
	case bytes.HasPrefix(e.raw, []byte("\xfe\xff")):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().Bytes(text)
	}
	return text, nil
}

func sameTree(a, b *yaml.Node) bool {
	return IsNull(a) && IsNull(b) || a.Kind == b.Kind && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, sameTree)
}

// Expand copies a tree, with what each alias stands for in its place.
func Expand(n *yaml.Node) *yaml.Node {
	expanded := *Resolve(n)
	expanded.Anchor, expanded.Content = "", slices.Clone(expanded.Content)
	if expanded.Tag == "!!merge" {
		expanded.Tag = "" // The library would write it out.
	}
	for i, child := range expanded.Content {
		expanded.Content[i] = Expand(child)
	}
	return &expanded
}
