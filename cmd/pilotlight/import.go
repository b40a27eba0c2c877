package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
	"github.com/pilotlight/pilotlight/server"
)

func importCommand() *cobra.Command {
	var output, format string
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Print a rack file from a spreadsheet, dnsmasq's hosts or a furyctl.yaml",
		Long: "Print a rack file from a spreadsheet saved as CSV, dnsmasq's dhcp-host lines, or a furyctl.yaml of the kind Immutable.\n" +
			"It needs no daemon and no network. FILE may be - for standard input.\n" +
			"What was not carried over, and what is still to be filled in, is listed on standard error.",
		Example: "  pilotlight import machines.csv > rack.yaml\n  cat /etc/dnsmasq.d/*.conf | pilotlight import - > rack.yaml",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			imported, err := importFile(args[0], cmd.InOrStdin(), format)
			if problems, ok := errors.AsType[inventory.Problems](err); ok {
				showProblems(cmd.ErrOrStderr(), problems)
				return fmt.Errorf("%d problem(s) in the source; nothing was imported", problems.Errors())
			} else if err != nil {
				return err
			}
			text := imported.YAML
			if output == "json" {
				text = imported.JSON
			}
			if _, err := cmd.OutOrStdout().Write(text); err != nil {
				return err
			}
			listImportNotes(cmd.ErrOrStderr(), "Not carried over:", imported.Dropped)
			listImportNotes(cmd.ErrOrStderr(), "To fill in or check:", imported.ToDo)
			if !imported.Valid {
				fmt.Fprintln(cmd.ErrOrStderr(), "The rack file is not valid yet: pilotlight validate lists what it must have.")
			}
			return nil
		},
	}
	rackFormatFlag(cmd, &output)
	choiceFlag(cmd, &format, "format", "", "the source's format, if it is not to be told from the content", "csv", "dnsmasq", "furyctl")
	return cmd
}

func importFile(path string, stdin io.Reader, format string) (*rackfile.Imported, error) {
	if path == "-" {
		return server.Import("stdin", stdin, format)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return server.Import(path, file, format)
}

func listImportNotes(out io.Writer, heading string, notes []inventory.Problem) {
	if len(notes) > 0 {
		fmt.Fprintln(out, heading)
	}
	for _, note := range notes {
		fmt.Fprintln(out, " ", term.Printable(note.String()))
	}
}
