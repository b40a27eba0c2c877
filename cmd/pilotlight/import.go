package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/merge"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
	"github.com/pilotlight/pilotlight/server"
)

func importCommand() *cobra.Command {
	var format string
	var netbox netboxFlags
	var into *string
	cmd := &cobra.Command{
		Use:   "import FILE...",
		Short: "Print a rack file from the inventory that you have",
		Long: "Print a rack file from spreadsheets saved as CSV, NetBox's exports, the reservations of dnsmasq, ISC dhcpd or Kea, " +
			"Tinkerbell's Hardware, Metal3's BareMetalHosts, or a furyctl.yaml of the kind Immutable. " +
			"Several files are joined by the machines' names or MACs. It needs no daemon. FILE may be - for standard input. " +
			"With --netbox it reads NetBox's API instead of files; nothing else uses the network. " +
			"What was not carried over, and what is still to be filled in, is listed on standard error.",
		Example: "  pilotlight import machines.csv > rack.yaml\n  pilotlight import devices.csv interfaces.csv --into rack.yaml\n" +
			"  pilotlight import --netbox https://netbox.example.com --site ams1 --rack A1 > rack.yaml",
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			imported, err := importSources(cmd, args, format, &netbox)
			if problems, ok := errors.AsType[inventory.Problems](err); ok {
				showProblems(cmd.ErrOrStderr(), problems)
				return fmt.Errorf("%d problem(s) in the source; nothing was imported", problems.Errors())
			} else if err != nil {
				return err
			}
			switch {
			case *into != "":
				err = mergeInto(cmd, *into, imported.YAML, merge.Options{Inventory: true})
			case formatOf(cmd) == "json":
				_, err = cmd.OutOrStdout().Write(imported.JSON)
			default:
				_, err = cmd.OutOrStdout().Write(imported.YAML)
			}
			if err != nil {
				return err
			}
			listImportNotes(cmd.ErrOrStderr(), "Not carried over:", imported.Dropped)
			if *into != "" {
				return nil // The merge has named the gaps of the user's file, and the guesses that it took have their comments.
			}
			listImportNotes(cmd.ErrOrStderr(), "To fill in or check:", imported.ToDo)
			if !imported.Valid {
				fmt.Fprintln(cmd.ErrOrStderr(), "The rack file is not valid yet; `pilotlight validate -f FILE` lists what is missing.")
			}
			return nil
		},
	}
	rackFormatFlag(cmd)
	into = intoFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("into", "output")
	netbox.add(cmd)
	choiceFlag(cmd, &format, "format", "", "the source's format, detected by default",
		"csv", "dnsmasq", "dhcpd", "kea", "tinkerbell", "metal3", "furyctl")
	return cmd
}

// importSources reads what the arguments name.
func importSources(cmd *cobra.Command, args []string, format string, netbox *netboxFlags) (*rackfile.Imported, error) {
	if cmd.Flags().Changed("netbox") {
		return netbox.read(cmd)
	}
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
