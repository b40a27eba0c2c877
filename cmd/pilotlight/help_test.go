package main

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// invocation finds each call of ours in a line of shell, up to what is the shell's own.
var invocation = regexp.MustCompile(`(?m)(?:^ *|[|&] )pilotlight ([^|&>#\n]*)`)

// parse goes as far as it can without running the command.
func parse(line string) (*cobra.Command, error) {
	cmd, args, err := rootCommand(io.Discard).Find(strings.Fields(line))
	if err != nil {
		return cmd, err
	}
	if err := cmd.ParseFlags(args); err != nil {
		return cmd, err
	}
	return cmd, errors.Join(cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	walk(rootCommand(io.Discard), func(cmd *cobra.Command) {
		showsItself := false
		for _, example := range invocation.FindAllStringSubmatch(cmd.Example, -1) {
			called, err := parse(example[1])
			if err != nil {
				t.Errorf("%s: %s: %v", cmd.CommandPath(), example[0], err)
			}
			showsItself = showsItself || strings.HasPrefix(called.CommandPath(), cmd.CommandPath())
		}
		if !showsItself {
			t.Errorf("%s has no example of itself", cmd.CommandPath())
		}
		expect(t, 0, `\nExamples:\n`, append(strings.Fields(cmd.CommandPath())[1:], "--help")...)
	})
	for _, bad := range []string{"machine", "machines --phase up", "wait --forever", "console", "apply", "token delete ci"} {
		if _, err := parse(bad); err == nil {
			t.Errorf("%q parses", bad)
		}
	}
}

func TestTheManualsCommandsParse(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	parsed := 0
	for _, page := range append(pages, "../../README.md", "../../deploy/lab/README.md") {
		text, err := os.ReadFile(page)
		check(t, err)
		for _, block := range regexp.MustCompile("(?ms)^```sh\n(.*?)^```").FindAllString(string(text), -1) {
			for _, example := range invocation.FindAllStringSubmatch(strings.ReplaceAll(block, "sudo ", ""), -1) {
				parsed++
				if _, err := parse(example[1]); err != nil {
					t.Errorf("%s: %s: %v", page, example[0], err)
				}
			}
		}
	}
	if parsed == 0 {
		t.Error("found no commands")
	}
}

func TestCompletionGivesUpOnASilentDaemon(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	t.Setenv("PILOTLIGHT_URL", "http://"+listener.Addr().String())
	t.Setenv("PILOTLIGHT_TOKEN", "any")
	expect(t, 0, `^:4\nCompletion ended [^\n]*\n$`, "__complete", "explain", "--data-dir", t.TempDir(), "")
}

func TestHelpFitsItsWidth(t *testing.T) {
	walk(rootCommand(io.Discard), func(cmd *cobra.Command) {
		var help strings.Builder
		run(t.Context(), append(strings.Fields(cmd.CommandPath())[1:], "--help"), nil, &help, &help)
		for line := range strings.SplitSeq(help.String(), "\n") {
			if len([]rune(line)) > maxHelpWidth {
				t.Errorf("%s: too wide: %s", cmd.CommandPath(), line)
			}
		}
	})
}
