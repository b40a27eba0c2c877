package main

import (
	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/inventory/rackfile"
)

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the rack file's JSON Schema, for editors",
		Example: "  pilotlight schema > rack.schema.json",
		RunE: func(cmd *cobra.Command, _ []string) error {
			schema, err := rackfile.Schema()
			if err == nil {
				_, err = cmd.OutOrStdout().Write(schema)
			}
			return err
		},
	}
}
