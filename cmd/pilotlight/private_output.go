package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
)

// makeOutputPrivate takes the group's and others' access off a file that a shell has
// redirected standard output to. Call it before a credential is made.
func makeOutputPrivate(cmd *cobra.Command) error {
	file, ok := cmd.OutOrStdout().(*os.File)
	if !ok {
		return nil
	}
	const shared = 0o077
	info, err := file.Stat()
	if err == nil && info.Mode().IsRegular() && info.Mode()&shared != 0 {
		err = file.Chmod(info.Mode() &^ shared)
	}
	if err != nil {
		return fmt.Errorf("cannot keep others from reading the output: %w; redirect it to a file that you own", err)
	}
	return nil
}
