package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server"
)

func validateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "validate -f FILE",
		Short: "Check a rack file and its snippets, with no daemon and no network",
		Long: "Check a rack file and its snippets, with no daemon and no network. A password whose variable or file is missing " +
			"is only a warning. With -o json or yaml, print the parsed rack.",
		Example: "  pilotlight validate -f rack.yaml",
	}
	formatFlag(cmd)
	return withRackFile(cmd, func(rack *inventory.Rack, _ []string) error {
		return show(cmd, rack.WithoutPasswords(), func(t *term.Table) {
			t.Row(fmt.Sprintf("%s is valid: rack %s, %d machine(s)", cmd.Flag("file").Value, rack.Name, len(rack.Machines)))
		})
	})
}

func rackFileFlag(cmd *cobra.Command) *string {
	path := cmd.Flags().StringP("file", "f", "", "the rack file")
	cobra.CheckErr(cmd.MarkFlagRequired("file"))
	return path
}

// withRackFile makes cmd a command that reads the rack file named by -f, prints its warnings, and needs no daemon.
func withRackFile(cmd *cobra.Command, run func(rack *inventory.Rack, args []string) error) *cobra.Command {
	path := rackFileFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		file, err := server.ReadRackFileWithoutSecrets(*path)
		if err != nil {
			return err
		}
		showProblems(cmd.ErrOrStderr(), file.Warnings)
		return run(file.Rack, args)
	}
	return cmd
}
