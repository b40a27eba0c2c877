package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/mitchellh/go-wordwrap"
	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
)

// addGroup lists commands under a title in the help.
func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
	}
	root.AddCommand(commands...)
}

// refuseEmpty is for a flag that narrows what a command does. An empty value is likely
// an unset shell variable, and must not count as leaving the flag out.
func refuseEmpty(cmd *cobra.Command, name string) {
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty; give it a value, or leave it out", name)
		}
		return nil
	}
}

// builtInExamples are for the commands that cobra adds.
var builtInExamples = map[string]string{
	"pilotlight help":                  "  pilotlight help token create",
	"pilotlight completion":            "  pilotlight completion bash > /etc/bash_completion.d/pilotlight",
	"pilotlight completion bash":       "  pilotlight completion bash > /etc/bash_completion.d/pilotlight",
	"pilotlight completion zsh":        `  pilotlight completion zsh > "${fpath[1]}/_pilotlight"`,
	"pilotlight completion fish":       "  pilotlight completion fish > ~/.config/fish/completions/pilotlight.fish",
	"pilotlight completion powershell": "  pilotlight completion powershell | Out-String | Invoke-Expression",
}

// maxHelpWidth is where help wraps, unless the terminal is narrower.
const maxHelpWidth = 100

// addHelp wraps the help, gives cobra's commands examples, and makes every mistake in usage an error that says where to look.
func addHelp(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	width := maxHelpWidth
	if screen := term.ScreenOf(root.OutOrStdout()); screen != nil {
		columns, _ := screen.Size()
		width = min(width, columns)
	}
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages ", fmt.Sprintf(".FlagUsagesWrapped %d ", width)))
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	walk(root, func(cmd *cobra.Command) {
		cmd.Example = cmp.Or(cmd.Example, builtInExamples[cmd.CommandPath()], "  "+cmd.CommandPath())
		cmd.Long = wordwrap.WrapString(cmd.Long, uint(width))
		if cmd.Args == nil && cmd.HasParent() && cmd.Name() != "help" {
			cmd.Args = cobra.NoArgs // A command takes no arguments unless it says so.
		}
		if cmd.HasParent() && !cmd.Runnable() {
			// Otherwise a misspelt subcommand would print the help and succeed.
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
		if check := cmd.Args; check != nil {
			cmd.Args = func(cmd *cobra.Command, args []string) error {
				if err := check(cmd, args); err != nil {
					return fmt.Errorf("%w\nFor example:\n%s", err, cmd.Example)
				}
				return nil
			}
		}
	})
}
