package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func generated(t *testing.T, name string, content []byte) {
	path := "../../docs/" + name
	if *update {
		check(t, os.WriteFile(path, content, 0o644))
	} else if published, _ := os.ReadFile(path); !bytes.Equal(published, content) {
		t.Errorf("docs/%s is out of date; run `make generate`", name)
	}
}

func TestGeneratedCLIReference(t *testing.T) {
	var page bytes.Buffer
	page.WriteString("# CLI reference\n\nEvery command and flag, generated from `--help`. " +
		"[The CLI](cli-and-api.md#the-cli) has what they share.\n")
	plain := strings.NewReplacer("|", `\|`, "<", `\<`, "*", `\*`)
	walk(rootCommand(io.Discard), func(cmd *cobra.Command) {
		if !cmd.HasParent() || !cmd.IsAvailableCommand() || !cmd.Parent().IsAvailableCommand() || cmd.Parent().Name() == "completion" {
			return
		}
		about := cmp.Or(cmd.Long, cmd.Short+".")
		if cmd.Name() == "completion" {
			about = "Print a completion script for bash, zsh, fish or powershell."
		}
		examples := strings.ReplaceAll(strings.TrimSpace(cmd.Example), "\n  ", "\n")
		fmt.Fprintf(&page, "\n## %s\n\n`%s %s`\n\n%s\n\n```sh\n%s\n```\n",
			strings.TrimPrefix(cmd.CommandPath(), "pilotlight "), cmd.Parent().CommandPath(), cmd.Use, about, examples)
		if cmd.HasAvailableFlags() {
			page.WriteString("\n| Flag | Default | Meaning |\n|---|---|---|\n")
		}
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			name, preset := "`--"+f.Name+"`", "`"+f.DefValue+"`"
			if f.Shorthand != "" {
				name += ", `-" + f.Shorthand + "`"
			}
			if slices.Contains([]string{"``", "`false`", "`[]`", "`0`", "`0s`"}, preset) {
				preset = ""
			}
			fmt.Fprintf(&page, "| %s | %s | %s |\n", name, preset, plain.Replace(f.Usage))
		})
	})
	generated(t, "cli-reference.md", page.Bytes())
}

func TestGeneratedOpenAPIDocument(t *testing.T) {
	var document bytes.Buffer
	check(t, json.Indent(&document, startDaemon(t, t.TempDir()).get("openapi.json"), "", " "))
	anyRelease := regexp.MustCompile(`("title": "Pilotlight",\s+"version": )".*"`).ReplaceAll(document.Bytes(), []byte(`$1"v1"`))
	generated(t, "openapi.json", anyRelease)
}
