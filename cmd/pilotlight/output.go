package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
)

func formatFlag(cmd *cobra.Command) {
	choiceFlag(cmd, new("text"), "output", "o", "the format", "text", "wide", "json", "yaml")
}

// rackFormatFlag is for commands that print a rack file.
func rackFormatFlag(cmd *cobra.Command) {
	choiceFlag(cmd, new("yaml"), "output", "o", "the format", "yaml", "json")
}

func formatOf(cmd *cobra.Command) string {
	if flag := cmd.Flag("output"); flag != nil {
		return flag.Value.String()
	}
	return "text"
}

// wantsData reports whether the output is for a program.
func wantsData(cmd *cobra.Command) bool { return formatOf(cmd) == "json" || formatOf(cmd) == "yaml" }

// list gives JSON output the shape of the API's.
type list[T any] struct {
	Items []T `json:"items"`
}

// listOf has [] and not null for no items.
func listOf[T any](items []T) list[T] { return list[T]{append([]T{}, items...)} }

// show prints value as JSON or YAML, or has text lay it out for people.
func show(cmd *cobra.Command, value any, text func(*term.Table)) error {
	if wantsData(cmd) {
		return printData(cmd, formatOf(cmd), value)
	}
	t := term.NewTable(cmd.OutOrStdout())
	t.Wide = formatOf(cmd) == "wide"
	text(t)
	return t.Flush()
}

// A listLayout says how a list looks as a table.
type listLayout[T any] struct {
	header []string
	row    func(*term.Table, T)
	// ifEmpty, if set, goes to standard error instead of a table without rows.
	ifEmpty string
}

func showList[T any](cmd *cobra.Command, items []T, layout listLayout[T]) error {
	return show(cmd, listOf(items), func(t *term.Table) {
		if len(items) == 0 && layout.ifEmpty != "" {
			fmt.Fprintln(cmd.ErrOrStderr(), layout.ifEmpty)
			return
		}
		t.Header(layout.header...)
		for _, item := range items {
			layout.row(t, item)
		}
	})
}

// printResult prints the line with which a command ends.
func printResult(cmd *cobra.Command, format string, args ...any) error {
	_, err := fmt.Fprintln(cmd.OutOrStdout(), term.Printable(fmt.Sprintf(format, args...)))
	return err
}

// printData prints JSON or YAML. It also escapes the control characters that JSON allows, some of which terminals obey.
func printData(cmd *cobra.Command, format string, value any) (err error) {
	var plain bytes.Buffer
	encoder := json.NewEncoder(&plain)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	var text []byte
	for _, r := range plain.String() {
		if r > '~' && r <= math.MaxUint16 && !unicode.IsPrint(r) {
			text = fmt.Appendf(text, `\u%04x`, r)
		} else {
			text = utf8.AppendRune(text, r)
		}
	}
	if format == "yaml" {
		text, err = yaml.JSONToYAML(text)
	}
	if err == nil {
		_, err = cmd.OutOrStdout().Write(text)
	}
	return err
}

// showProblems starts each line with "file:line:", where editors can jump to.
func showProblems(out io.Writer, problems inventory.Problems) {
	for _, p := range problems {
		term.Linef(out, "%s", p.String())
	}
}
