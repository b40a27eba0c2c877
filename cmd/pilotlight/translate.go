package main

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/ignition"
	"github.com/pilotlight/pilotlight/inventory"
)

func translateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "translate FILE.bu",
		Short:   "Print the Ignition config for a Butane file, with no daemon and no network",
		Long:    "Print the Ignition config for a Butane file of the flatcar variant. FILE may be - for standard input.",
		Example: "  pilotlight translate storage.bu -d . --strict",
		Args:    cobra.ExactArgs(1),
	}
	filesDir := cmd.Flags().StringP("files-dir", "d", "", "the directory that local files are in")
	strict := cmd.Flags().BoolP("strict", "s", false, "fail on a warning too")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		source, _, err := openInput(cmd, args[0])
		if err != nil {
			return err
		}
		defer source.Close()
		text, err := io.ReadAll(io.LimitReader(source, inventory.MaxRackBytes+1)) // One byte more shows that the file is too large.
		if err != nil {
			return err
		}
		config, problems := ignition.Translate(args[0], text, *filesDir)
		showProblems(cmd.ErrOrStderr(), problems)
		if config == nil || *strict && len(problems) > 0 {
			return fmt.Errorf("%d problem(s) in %s", len(problems), args[0])
		}
		return printData(cmd, "json", json.RawMessage(config))
	}
	return cmd
}
