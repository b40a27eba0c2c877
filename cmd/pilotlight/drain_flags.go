package main

import "github.com/spf13/cobra"

// forceFlag and skipDrainFlag each mean one thing, in every command that has them.

func forceFlag(cmd *cobra.Command, force *bool) {
	cmd.Flags().BoolVar(force, "force", false,
		"go on where a check would stop to protect pods; disruption budgets and etcd's quorum still hold")
}

func skipDrainFlag(cmd *cobra.Command, skip *bool) {
	cmd.Flags().BoolVar(skip, "skip-drain", false, "stop the pods without a drain, whatever their disruption budgets say")
}
