package main

import (
	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/server/client"
)

func exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "export",
		Short:   "Print the daemon's rack as a single self-contained rack file",
		Example: "  pilotlight export > rack.yaml",
	}
	rackFormatFlag(cmd)
	return withClient(cmd, func(daemon *client.Client, _ []string) error {
		rack, err := daemon.Rack(cmd.Context())
		switch {
		case err != nil:
			return err
		case rack.Name == "":
			return errNoRack
		case formatOf(cmd) == "json":
			return printData(cmd, "json", rack.Terse())
		}
		text, err := rack.YAML()
		if err == nil {
			_, err = cmd.OutOrStdout().Write(text)
		}
		return err
	})
}
