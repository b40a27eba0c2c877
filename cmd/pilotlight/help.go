package main

import (
	"fmt"
	"strings"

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

// refuseEmpty is for a flag without which a command does more, or does it elsewhere.
// An empty value is likely a shell variable that was never set, and must not count as none.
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

// addHelp gives cobra's commands examples, and makes every mistake in usage an error that says where to look.
func addHelp(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	if screen := term.ScreenOf(root.OutOrStdout()); screen != nil {
		width, _ := screen.Size()
		root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages ", fmt.Sprintf(".FlagUsagesWrapped %d ", width)))
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	walk(root, func(cmd *cobra.Command) {
		if example, builtIn := builtInExamples[cmd.CommandPath()]; builtIn {
			cmd.Example = example
		}
		if cmd.HasParent() && !cmd.Runnable() {
			// Otherwise a misspelt subcommand would print the help and succeed.
			cmd.Args, cmd.RunE = cobra.NoArgs, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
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
