package yamldoc

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// flowWidth is the most text that a list or a set of fields may have on one line.
const flowWidth = 60

// Encode writes a struct as YAML, by its json tags and in their order.
func Encode(value any) ([]byte, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	root := parseJSON(encoded)
	layOut(root)
	return Write(root)
}

// Write returns a tree as YAML, indented as rack files are.
func Write(root *yaml.Node) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(root), encoder.Close())
	return text.Bytes(), err
}

func layOut(n *yaml.Node) {
	width := 0
	for _, child := range n.Content {
		layOut(child)
		width += len(child.Value) + 2
		if child.Kind != yaml.ScalarNode || strings.Contains(child.Value, "\n") {
			width += flowWidth
		}
	}
	switch {
	case IsNull(n):
		n.Value = "null"
	case n.Kind == yaml.SequenceNode && width <= flowWidth:
		n.Style = yaml.FlowStyle
	case n.Tag == "!!str" && needsQuotes(n.Value):
		n.Style = yaml.DoubleQuotedStyle
	}
}

// needsQuotes is true of text that the library would write in a way that does not
// read back the same, here or to a reader of YAML 1.1.
func needsQuotes(text string) bool {
	if strings.Contains(text, "\n") {
		return strings.ContainsAny(text[:1], " \t\n") || strings.ContainsAny(text, "\u0085\u2028\u2029")
	}
	sexagesimal := strings.Contains(text, ":") && strings.Trim(text, "0123456789:") == ""
	return sexagesimal || slices.Contains([]string{"<<", "y", "n", "yes", "no", "on", "off"}, strings.ToLower(text))
}
