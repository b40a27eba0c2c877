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
	var format string
	cmd := &cobra.Command{
		Use:   "import FILE...",
		Short: "Print a rack file from the inventory that you have",
		Long: "Print a rack file from spreadsheets saved as CSV, NetBox's exports, the reservations of dnsmasq, ISC dhcpd or Kea, " +
			"Tinkerbell's Hardware, Metal3's BareMetalHosts, or a furyctl.yaml of the kind Immutable. " +
			"Several files are joined by the machines' names or MACs. It needs no daemon and no network. FILE may be - for standard input. " +
			"What was not carried over, and what is still to be filled in, is listed on standard error.",
		Example: "  pilotlight import machines.csv > rack.yaml\n  pilotlight import devices.csv interfaces.csv > rack.yaml",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			imported, err := importSources(cmd, args, format)
			if problems, ok := errors.AsType[inventory.Problems](err); ok {
				showProblems(cmd.ErrOrStderr(), problems)
				return fmt.Errorf("%d problem(s) in the source; nothing was imported", problems.Errors())
			} else if err != nil {
				return err
			}
			text := imported.YAML
			if formatOf(cmd) == "json" {
				text = imported.JSON
			}
			if _, err := cmd.OutOrStdout().Write(text); err != nil {
				return err
			}
			listImportNotes(cmd.ErrOrStderr(), "Not carried over:", imported.Dropped)
			listImportNotes(cmd.ErrOrStderr(), "To fill in or check:", imported.ToDo)
			if !imported.Valid {
				fmt.Fprintln(cmd.ErrOrStderr(), "The rack file is not valid yet; `pilotlight validate -f FILE` lists what is missing.")
			}
			return nil
		},
	}
	rackFormatFlag(cmd)
	choiceFlag(cmd, &format, "format", "", "the source's format, detected by default",
		"csv", "dnsmasq", "dhcpd", "kea", "tinkerbell", "metal3", "furyctl")
	return cmd
}

// importSources reads what the arguments name.
func importSources(cmd *cobra.Command, args []string, format string) (*rackfile.Imported, error) {
	var sources []rackfile.Source
	for _, path := range args {
		source, name, err := openInput(cmd, path)
		if err != nil {
			return nil, err
		}
		defer source.Close()
		sources = append(sources, rackfile.Source{Name: name, Reader: source})
	}
	return rackfile.ImportFiles(sources, format, server.RackChecks...)
}

// openInput opens a file, or standard input for "-". The name is for messages.
func openInput(cmd *cobra.Command, path string) (input io.ReadCloser, name string, err error) {
	if path == "-" {
		return io.NopCloser(cmd.InOrStdin()), "stdin", nil
	}
	input, err = os.Open(path)
	return input, path, err
}

func listImportNotes(out io.Writer, heading string, notes []inventory.Problem) {
	if len(notes) > 0 {
		fmt.Fprintln(out, heading)
	}
	for _, note := range notes {
		term.Linef(out, "  %s", note.String())
	}
}
