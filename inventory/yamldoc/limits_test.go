package yamldoc

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// This also holds the YAML library to the private counters that the decoder reads.
func TestTheParserStopsSoonAfterTheLimit(t *testing.T) {
	text := []byte("[" + strings.Repeat("a,", 1<<20) + "]")
	parser, source := newParser(text, Size{Values: 1000})
	err := parser.Decode(new(yaml.Node))
	if read := len(text) - source.text.Len(); err == nil || source.exceeded == nil || read > 8<<10 {
		t.Errorf("got %v, after %d bytes", err, read)
	}
}

func TestPunctuationInTextIsNoValue(t *testing.T) {
	commas := strings.Repeat("a, ", 10_000)
	var sizes []int
	for document, fault := range Documents([]byte("a: |\n  "+commas+"\nb: '"+commas+"'\n# "+commas), Size{Values: 10, Bytes: 1 << 20}) {
		if fault != nil {
			t.Fatal(fault.Message)
		}
		sizes = append(sizes, document.Size.Values)
	}
	if !slices.Equal(sizes, []int{5}) {
		t.Errorf("got documents of %v values", sizes)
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
