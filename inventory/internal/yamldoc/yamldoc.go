// Package yamldoc decodes one YAML or JSON document into a struct, by its json tags.
// Unlike a YAML library's decoder it carries on past a fault, and remembers the
// line of every field so that later checks can point at the file too.
package yamldoc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/pilotlight/pilotlight/inventory/bounded"
	"github.com/pilotlight/pilotlight/inventory/fileutil"
)

// Fault is something wrong with the document.
type Fault struct {
	Line    int
	Path    string
	Message string
}

// Lines maps the path of each field, such as "a.b[2]", to its line.
type Lines map[string]int

// Of returns the line of path or, for a field left out, of its nearest parent.
func (l Lines) Of(path string) int {
	for {
		if line, ok := l[path]; ok || path == "" {
			return line
		}
		path = Parent(path)
	}
}

// Parent returns path without its last key or index.
func Parent(path string) string { return path[:max(strings.LastIndexAny(path, ".["), 0)] }

// Item returns the path of a list's i-th entry.
func Item(path string, i int) string { return fmt.Sprintf("%s[%d]", path, i) }

// Within reports whether path is one of paths, or below one.
func Within(paths map[string]bool, path string) bool {
	for !paths[path] && path != "" {
		path = Parent(path)
	}
	return paths[path]
}

// Decode fills the struct that into points at. A field with a fault keeps its zero
// value. If Lines is nil, the text is malformed or over a limit, and the struct is of no use.
func Decode(text []byte, into any, limits Limits) (Lines, []Fault) {
	root, fault := parse(text, limits.Size)
	if fault != nil {
		return nil, []Fault{*fault}
	}
	if _, tooLarge := bounded.Measure(root, limits.Size); tooLarge != nil {
		return nil, []Fault{{Line: tooLarge.Line, Message: tooLarge.Message}}
	}
	d := decoder{lines: Lines{"": root.Line}, limits: limits}
	d.value(root, reflect.ValueOf(into).Elem(), "")
	switch {
	case d.tooLong != nil:
		return nil, []Fault{*d.tooLong}
	case d.gaveUp():
		return nil, d.faults
	}
	return d.lines, d.faults
}

func parse(text []byte, limit bounded.Size) (*yaml.Node, *Fault) {
	text = fileutil.Text(text)
	if badLine := fileutil.FirstBinaryLine(text); badLine > 0 {
		return nil, &Fault{Line: badLine, Message: "the text is not UTF-8; save the file as UTF-8"}
	}

	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) && json.Valid(text) {
		if excess := (bounded.Size{Values: bounded.SizeOfJSON(text).Values}).Excess(limit); excess != "" {
			return nil, &Fault{Message: "the text has " + excess}
		}
		return parseJSON(text), nil
	}

	var root *yaml.Node
	for documents := bounded.NewDecoder(text, limit); ; {
		var doc yaml.Node
		switch err := documents.Decode(&doc); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, &Fault{Message: "the file is empty"}
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxFault(err, text)
		case bounded.IsNull(doc.Content[0]):
			// A stray "---" at either end.
		case root != nil:
			return nil, &Fault{Line: doc.Line, Message: "a second YAML document starts here; the file must hold one"}
		default:
			root = doc.Content[0]
		}
	}
}

// pastedIn names what editors and web pages add, and the parser blames on other lines.
var pastedIn = []struct {
	pattern *regexp.Regexp
	message string
}{
	{regexp.MustCompile(`(?m)^ *\t[ \t]*[^\s#]`), "the line is indented with a tab; YAML allows only spaces"},
	{regexp.MustCompile(`(?m)^[^#"'\n]*\x{a0}`), "the line has a no-break space where YAML needs a plain one"},
	{regexp.MustCompile("(?m)^```"), "the line is a Markdown fence, not YAML; remove it"},
}

// maxSearchedBytes bounds the search for a better message, since patterns are slow.
const maxSearchedBytes = 1 << 20

func syntaxFault(err error, text []byte) *Fault {
	if tooLarge, ok := errors.AsType[*bounded.LimitError](err); ok {
		return &Fault{Line: tooLarge.Line, Message: tooLarge.Message}
	}
	for _, cause := range pastedIn {
		if at := cause.pattern.FindIndex(text[:min(len(text), maxSearchedBytes)]); at != nil {
			return &Fault{Line: bytes.Count(text[:at[0]], []byte("\n")) + 1, Message: cause.message}
		}
	}
	line, message := bounded.SplitSyntaxError(err)
	return &Fault{Line: line, Message: "invalid YAML: " + message}
}
