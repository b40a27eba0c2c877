package yamldoc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/pilotlight/pilotlight/inventory/fileutil"
)

// Document is one document of a text. It is within the limits, so it is safe to walk.
type Document struct {
	Root *yaml.Node
	// Line is where the document starts, or where its fault is.
	Line int
	// Size is with its aliases expanded.
	Size Size
}

// Text returns a file's content as UTF-8.
func Text(raw []byte) ([]byte, *Fault) {
	text := fileutil.Text(raw)
	if badLine := fileutil.FirstBinaryLine(text); badLine > 0 {
		return nil, &Fault{Line: badLine, Message: "the text is not UTF-8; save the file as UTF-8"}
	}
	return text, nil
}

// Documents parses each YAML document in turn, and ends with the first fault.
// The limit is for each with its aliases expanded, and for all of them as they are written.
func Documents(text []byte, limit Size) iter.Seq2[Document, *Fault] {
	return func(yield func(Document, *Fault) bool) {
		parser, source := newParser(text, limit)
		for {
			var node yaml.Node
			var size extent
			var fault *Fault
			switch err := parser.Decode(&node); {
			case source.exceeded != nil:
				fault = source.exceeded
			case errors.Is(err, io.EOF):
				return
			case err != nil:
				fault = syntaxFault(err, text)
			default:
				size, fault = measurer{limit, map[*yaml.Node]extent{}}.measure(node.Content[0], 1)
			}
			if fault != nil {
				yield(Document{Line: fault.Line}, fault)
				return
			}
			if !yield(Document{node.Content[0], node.Line, size.Size}, nil) {
				return
			}
		}
	}
}

// parseOne returns the only document of a YAML or JSON file.
func parseOne(raw []byte, limit Size) (root *yaml.Node, fault *Fault) {
	text, fault := Text(raw)
	if fault != nil {
		return nil, fault
	}
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) && json.Valid(text) {
		if excess := (Size{Values: SizeOfJSON(text).Values}).Excess(limit); excess != "" {
			return nil, overLimit(0, "the text has %s", excess)
		}
		root = parseJSON(text)
		_, fault = measurer{limit: limit}.measure(root, 1)
		return root, fault
	}
	return onlyDocument(text, limit)
}

func onlyDocument(text []byte, limit Size) (root *yaml.Node, fault *Fault) {
	for document, fault := range Documents(text, limit) {
		switch {
		case fault != nil:
			return nil, fault
		case IsNull(document.Root):
			// A stray "---" at either end.
		case root != nil:
			return nil, &Fault{Line: document.Line, Message: "a second YAML document starts here; the file must hold one"}
		default:
			root = document.Root
		}
	}
	if root == nil {
		return nil, &Fault{Message: "the file is empty"}
	}
	return root, nil
}

// pastedIn names what editors and web pages add, and the parser blames on other lines.
var pastedIn = []struct {
	pattern *regexp.Regexp
	message string
}{
	{regexp.MustCompile(`(?m)^[^#"'\n]*\x{a0}`), "the line has a no-break space where YAML needs a plain one"},
	{regexp.MustCompile("(?m)^```"), "the line is a Markdown fence, not YAML; remove it"},
}

// maxSearchedBytes bounds the search for a better message, since patterns are slow.
const maxSearchedBytes = 1 << 20

var syntaxError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

func syntaxFault(err error, text []byte) *Fault {
	parts := syntaxError.FindStringSubmatch(Sprintf("%v", err))
	line, _ := strconv.Atoi(parts[1])
	line, message := max(line, 1), parts[2]
	if strings.Contains(message, "exceeded max depth") {
		return &Fault{Line: line, Message: fmt.Sprintf("the text nests more than %d levels deep", maxDepth)}
	}

	// The parser may blame a tab on the line where the value before it began.
	// Tabs elsewhere are no evidence, since scripts in block scalars hold them.
	searchOn := strings.Contains(message, "tab character")
	number := 0
	for content := range bytes.Lines(text) {
		number++
		if (number == line || number > line && searchOn) && bytes.HasPrefix(bytes.TrimLeft(content, " -"), []byte("\t")) {
			return &Fault{Line: number, Message: "the line is indented with a tab; YAML allows only spaces"}
		}
	}
	for _, cause := range pastedIn {
		if at := cause.pattern.FindIndex(text[:min(len(text), maxSearchedBytes)]); at != nil {
			return &Fault{Line: bytes.Count(text[:at[0]], []byte("\n")) + 1, Message: cause.message}
		}
	}
	return &Fault{Line: line, Message: fmt.Sprintf("invalid YAML: %.200s", message)}
}
