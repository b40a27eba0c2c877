package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
)

func formatFlag(cmd *cobra.Command, format *string) {
	*format = "text"
	choiceFlag(cmd, format, "output", "o", "the format", "text", "wide", "json", "yaml")
}

// rackFormatFlag is for commands that print a rack file.
func rackFormatFlag(cmd *cobra.Command, format *string) {
	*format = "yaml"
	choiceFlag(cmd, format, "output", "o", "the format", "yaml", "json")
}

func forPrograms(format string) bool { return format == "json" || format == "yaml" }

// list gives JSON output the shape of the API's.
type list[T any] struct {
	Items []T `json:"items"`
}

// listOf has [] and not null for no items.
func listOf[T any](items []T) list[T] { return list[T]{append([]T{}, items...)} }

// show prints value as JSON or YAML, or has text lay it out for people.
func show(cmd *cobra.Command, format string, value any, text func(*term.Table)) error {
	if !forPrograms(format) {
		t := term.NewTable(cmd.OutOrStdout())
		t.Wide = format == "wide"
		text(t)
		return t.Flush()
	}
	encoded, err := encodeJSON(value)
	if err == nil && format == "yaml" {
		encoded, err = yaml.JSONToYAML(encoded)
	}
	if err == nil {
		_, err = cmd.OutOrStdout().Write(encoded)
	}
	return err
}

// encodeJSON also escapes the control characters that JSON allows, some of which terminals obey.
func encodeJSON(value any) ([]byte, error) {
	var plain, escaped bytes.Buffer
	encoder := json.NewEncoder(&plain)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	for _, r := range plain.String() {
		if r > '~' && r <= math.MaxUint16 && !unicode.IsPrint(r) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.Bytes(), nil
}

// someOf lists names, or the first few of many.
func someOf(names []string) string {
	const most = 6
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most-1], ", "), len(names)-most+1)
	}
	return strings.Join(names, ", ")
}

// showProblems starts each line with "file:line:", where editors can jump to.
func showProblems(out io.Writer, problems inventory.Problems) {
	for _, p := range problems {
		fmt.Fprintln(out, term.Printable(p.String()))
	}
}
