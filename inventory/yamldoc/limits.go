package yamldoc

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"

	"go.yaml.in/yaml/v3"
)

const (
	// maxDepth is how deep a document may nest.
	maxDepth = 64
	// Readers keep the path of every value, to say where a fault is.
	maxPathBytes, maxBytesOfPaths = 1 << 10, 32 << 20
	// maxLines bounds what takes memory and few tokens or none: comments, and lines of a lone "?".
	maxLines = 500_000
)

func overLimit(line int, format string, args ...any) *Fault {
	return &Fault{Line: line, Message: fmt.Sprintf(format, args...), OverLimit: true}
}

// meter feeds the parser, 512 bytes at a time, until that has gone too far. The YAML library
// builds a whole tree before it returns, and has no limit or hook, so the meter reads its private
// counters. Counting punctuation instead would refuse a rack for the text of its files.
type meter struct {
	text         *bytes.Reader
	limit        Size
	tokens, line reflect.Value
	exceeded     *Fault
}

// newParser returns a parser that reads text through the meter.
func newParser(text []byte, limit Size) (*yaml.Decoder, *meter) {
	m := &meter{text: bytes.NewReader(text), limit: limit}
	parser := yaml.NewDecoder(m)
	scanner := reflect.ValueOf(parser).Elem().FieldByName("parser").Elem().FieldByName("parser")
	m.tokens, m.line = scanner.FieldByName("tokens_parsed"), scanner.FieldByName("mark").FieldByName("line")
	return parser, m
}

func (m *meter) Read(p []byte) (int, error) {
	// "key: value," is five tokens for two values, and little else takes more.
	values, line := int(m.tokens.Int())*2/5, int(m.line.Int())+1
	if excess := (Size{Values: values}).Excess(m.limit); excess != "" {
		m.exceeded = overLimit(line, "the text has %s", excess)
	} else if line > maxLines {
		m.exceeded = overLimit(line, "the text has more than %d lines", maxLines)
	}
	if m.exceeded != nil {
		return 0, errors.New(m.exceeded.Message)
	}
	return m.text.Read(p)
}

// measurer finds the size of a node as its aliases expand it. It expands nothing, so its
// cost is that of the text as written. Whatever passes is finite, and safe to walk.
type measurer struct {
	limit   Size
	anchors map[*yaml.Node]extent
}

type extent struct {
	Size
	// Paths count from the node.
	depth, longestPath, bytesOfPaths int
}

func (m measurer) measure(n *yaml.Node, level int) (extent, *Fault) {
	line := n.Line
	n = Resolve(n)
	size, known := m.anchors[n]
	if !known {
		size = extent{Size: Size{1, len(n.Value)}, depth: 1}
		for i := 0; i < len(n.Content) && level <= maxDepth && size.Values <= m.limit.Values; i++ {
			child, err := m.measure(n.Content[i], level+1)
			if err != nil {
				return size, err
			}
			step := len("[0]")
			if n.Kind == yaml.MappingNode {
				step = len(".") + len(Resolve(n.Content[i&^1]).Value)
			}
			size.Size, size.depth = size.Plus(child.Size), max(size.depth, child.depth+1)
			size.longestPath = max(size.longestPath, step+child.longestPath)
			size.bytesOfPaths += step*child.Values + child.bytesOfPaths
		}
		if n.Anchor != "" {
			m.anchors[n] = size
		}
	}
	switch excess := size.Excess(m.limit); {
	case level+size.depth-1 > maxDepth:
		return size, overLimit(line, "the text nests more than %d levels deep, or an alias refers to itself", maxDepth)
	case excess != "":
		return size, overLimit(line, "the text has %s, with its aliases expanded", excess)
	case size.longestPath > maxPathBytes || size.bytesOfPaths > maxBytesOfPaths:
		return size, overLimit(line, "the keys are too long: those that lead to a value may take %d bytes, and to all values %d MiB",
			maxPathBytes, maxBytesOfPaths>>20)
	}
	return size, nil
}
