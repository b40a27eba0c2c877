package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server"
)

func validateCommand() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:     "validate -f FILE",
		Short:   "Check a rack file and its snippets, with no daemon and no network",
		Long:    "Check a rack file and its snippets, with no daemon and no network. With -o json or yaml, print the rack as it was understood.",
		Example: "  pilotlight validate -f rack.yaml",
		Args:    cobra.NoArgs,
	}
	readRack := rackFileFlag(cmd)
	formatFlag(cmd, &format)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		file, err := readRack()
		if err != nil {
			return err
		}
		return show(cmd, format, file.Rack, func(t *term.Table) {
			t.Row(fmt.Sprintf("%s is valid: rack %s, %d machine(s)", cmd.Flag("file").Value, file.Rack.Name, len(file.Rack.Machines)))
		})
	}
	return cmd
}

// rackFileFlag adds -f, and returns a function that reads that file and prints its warnings.
func rackFileFlag(cmd *cobra.Command) func() (*inventory.RackFile, error) {
	path := cmd.Flags().StringP("file", "f", "", "the rack file")
	cobra.CheckErr(cmd.MarkFlagRequired("file"))
	return func() (*inventory.RackFile, error) {
		file, err := server.ReadRackFile(*path)
		if err == nil {
			showProblems(cmd.ErrOrStderr(), file.Warnings)
		}
		return file, err
	}
}
