package bounded

import (
	"bytes"
	"fmt"
	"reflect"
	"regexp"
	"strconv"

	"go.yaml.in/yaml/v3"
)

const (
	// MaxDepth is how deep a document may nest.
	MaxDepth = 64
	// Readers keep the path of every value, to say where a fault is.
	maxPathBytes, maxBytesOfPaths = 1 << 10, 32 << 20
	// maxLines bounds what takes memory and few tokens or none: comments, and lines of a lone "?".
	maxLines = 500_000
)

// LimitError says which limit a document is over.
type LimitError struct {
	Line    int
	Message string
}

func (e *LimitError) Error() string { return e.Message }

// Decoder parses YAML documents, and stops as soon as they have too many values together.
type Decoder struct {
	parser *yaml.Decoder
	source meter
}

// NewDecoder returns a decoder of text. It does not follow aliases, so pass each document to [Measure] too.
func NewDecoder(text []byte, limit Size) *Decoder {
	d := &Decoder{source: meter{text: bytes.NewReader(text), limit: limit}}
	d.parser = yaml.NewDecoder(&d.source)
	scanner := reflect.ValueOf(d.parser).Elem().FieldByName("parser").Elem().FieldByName("parser")
	d.source.tokens, d.source.line = scanner.FieldByName("tokens_parsed"), scanner.FieldByName("mark").FieldByName("line")
	return d
}

// Decode parses the next document. Its error is io.EOF, a [LimitError] or the YAML library's.
func (d *Decoder) Decode(document *yaml.Node) error {
	err := d.parser.Decode(document)
	if d.source.exceeded != nil {
		return d.source.exceeded
	}
	return err
}

// meter feeds the parser, 512 bytes at a time, until that has gone too far. The YAML library
// builds a whole tree before it returns, and has no limit or hook, so the meter reads its private
// counters. Counting punctuation instead would refuse a rack for the text of its files.
type meter struct {
	text         *bytes.Reader
	limit        Size
	tokens, line reflect.Value
	exceeded     *LimitError
}

func (m *meter) Read(p []byte) (int, error) {
	// "key: value," is five tokens for two values, and little else takes more.
	values, line := int(m.tokens.Int())*2/5, int(m.line.Int())+1
	if excess := (Size{Values: values}).Excess(m.limit); excess != "" {
		m.exceeded = &LimitError{line, "the text has " + excess}
	} else if line > maxLines {
		m.exceeded = &LimitError{line, fmt.Sprintf("the text has more than %d lines", maxLines)}
	}
	if m.exceeded != nil {
		return 0, m.exceeded
	}
	return m.text.Read(p)
}

// Measure returns the size of a node as its aliases expand it. It expands nothing, so its
// cost is that of the text as written. Whatever passes is finite, and safe to walk.
func Measure(root *yaml.Node, limit Size) (Size, *LimitError) {
	size, err := measurer{limit, map[*yaml.Node]extent{}}.measure(root, 1)
	return size.Size, err
}

type measurer struct {
	limit   Size
	anchors map[*yaml.Node]extent
}

type extent struct {
	Size
	// Paths count from the node.
	depth, longestPath, bytesOfPaths int
}

func (m measurer) measure(n *yaml.Node, level int) (extent, *LimitError) {
	line := n.Line
	n = Resolve(n)
	size, known := m.anchors[n]
	if !known {
		size = extent{Size: Size{1, len(n.Value)}, depth: 1}
		for i := 0; i < len(n.Content) && level <= MaxDepth && size.Values <= m.limit.Values; i++ {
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
	case level+size.depth-1 > MaxDepth:
		return size, &LimitError{line, fmt.Sprintf("the text nests more than %d levels deep, or an alias refers to itself", MaxDepth)}
	case excess != "":
		return size, &LimitError{line, "the text has " + excess + ", with its aliases expanded"}
	case size.longestPath > maxPathBytes || size.bytesOfPaths > maxBytesOfPaths:
		message := fmt.Sprintf("the keys are too long: those that lead to a value may take %d bytes, and to all values %d MiB",
			maxPathBytes, maxBytesOfPaths>>20)
		return size, &LimitError{line, message}
	}
	return size, nil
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

var syntaxError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

// SplitSyntaxError returns the line and the message of an error of the YAML library. The line is 1 if the error names none.
func SplitSyntaxError(err error) (line int, message string) {
	parts := syntaxError.FindStringSubmatch(Sprintf("%v", err))
	line, _ = strconv.Atoi(parts[1])
	return max(line, 1), parts[2]
}

// Describe names a node in a message: a scalar by its text, and any other by its kind.
func Describe(n *yaml.Node) string {
	switch n.Kind {
	case yaml.MappingNode:
		return "a set of fields"
	case yaml.SequenceNode:
		return "a list"
	}
	return fmt.Sprintf("%.40q", n.Value)
}
