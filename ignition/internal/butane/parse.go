package butane

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/pilotlight/pilotlight/inventory/bounded"
	"github.com/pilotlight/pilotlight/inventory/fileutil"
)

// parse returns the YAML document, or nil if there is none within the limits.
func (t *translator) parse(raw []byte) *yaml.Node {
	if len(raw) > maxInput {
		t.errorf(&origin{}, "the file is larger than %d MiB; %s", maxInput>>20, sizeAdvice)
		return nil
	}
	text := fileutil.Text(raw)
	if badLine := fileutil.FirstBinaryLine(text); badLine > 0 {
		t.errorf(&origin{line: badLine}, "the text is not UTF-8; save the file as UTF-8")
		return nil
	}

	documents := bounded.NewDecoder(text, Limit)
	var document yaml.Node
	switch err := documents.Decode(&document); {
	case errors.Is(err, io.EOF), err == nil && bounded.IsNull(document.Content[0]):
		t.errorf(&origin{}, "the file is empty; %s", headerAdvice)
		return nil
	case err != nil:
		line, message := explainSyntax(err, text)
		t.errorf(&origin{line: line}, "%s", message)
		_, t.exhausted = errors.AsType[*bounded.LimitError](err)
		return nil
	}
	var tooLarge *bounded.LimitError
	if t.spent, tooLarge = bounded.Measure(document.Content[0], Limit); tooLarge != nil {
		t.errorf(&origin{line: tooLarge.Line}, "%s", tooLarge.Message)
		t.exhausted = true
		return nil
	}
	t.checkRest(documents, text)
	return document.Content[0]
}

// checkRest warns of what follows the first document, which Butane never reads.
func (t *translator) checkRest(documents *bounded.Decoder, text []byte) {
	for {
		var next yaml.Node
		switch err := documents.Decode(&next); {
		case errors.Is(err, io.EOF):
			return
		case err != nil:
			next.Line, _ = explainSyntax(err, text)
		case bounded.IsNull(next.Content[0]):
			continue // A stray "---".
		}
		t.report(ignored, &origin{line: next.Line},
			"only the first YAML document is read, and this is outside it; join the two or remove this one")
		return
	}
}

var tabIndented = regexp.MustCompile(`^[ -]*\t`)

func explainSyntax(err error, text []byte) (line int, message string) {
	if tooLarge, ok := errors.AsType[*bounded.LimitError](err); ok {
		return tooLarge.Line, tooLarge.Message
	}
	line, message = bounded.SplitSyntaxError(err)
	if strings.Contains(message, "exceeded max depth") {
		return line, fmt.Sprintf("the file nests more than %d levels deep", bounded.MaxDepth)
	}

	// The parser may blame a tab on the line where the value before it began.
	// Tabs elsewhere are no evidence, since scripts in block scalars hold them.
	searchOn := strings.Contains(message, "tab character")
	number := 0
	for content := range bytes.Lines(text) {
		number++
		if (number == line || number > line && searchOn) && tabIndented.Match(content) {
			return number, "the line is indented with a tab; YAML allows only spaces"
		}
	}
	return line, fmt.Sprintf("invalid YAML: %.200s", message)
}
