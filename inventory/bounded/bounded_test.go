package bounded

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// This also holds the YAML library to the private counters that the decoder reads.
func TestTheParserStopsSoonAfterTheLimit(t *testing.T) {
	text := []byte("[" + strings.Repeat("a,", 1<<20) + "]")
	d := NewDecoder(text, Size{Values: 1000})
	_, tooLarge := errors.AsType[*LimitError](d.Decode(new(yaml.Node)))
	if read := len(text) - d.source.text.Len(); !tooLarge || read > 8<<10 {
		t.Errorf("refused: %t, after %d bytes", tooLarge, read)
	}
}

func TestPunctuationInTextIsNoValue(t *testing.T) {
	commas := strings.Repeat("a, ", 10_000)
	var document yaml.Node
	limit := Size{Values: 10, Bytes: 1 << 20}
	if err := NewDecoder([]byte("a: |\n  "+commas+"\nb: '"+commas+"'\n# "+commas), limit).Decode(&document); err != nil {
		t.Fatal(err)
	}
	if size, err := Measure(document.Content[0], limit); err != nil || size.Values != 5 {
		t.Errorf("got %+v, %v", size, err)
	}
}

func FuzzSizeOfJSON(f *testing.F) {
	f.Add([]byte(`{"a\\": [1, {}, [], "\",:[", null], "b": {"c": -1.5e3}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		got, want := SizeOfJSON(text).Values, 0
		if !json.Valid(text) {
			return
		}
		tokens := json.NewDecoder(bytes.NewReader(text))
		tokens.UseNumber()
		for token, err := tokens.Token(); err == nil; token, err = tokens.Token() {
			if token != json.Delim(']') && token != json.Delim('}') {
				want++
			}
		}
		if got != want {
			t.Errorf("counted %d values, want %d", got, want)
		}
	})
}
