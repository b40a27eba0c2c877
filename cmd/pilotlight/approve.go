package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/server/client"
)

func approveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approve NAME",
		Short: "Vouch for a control plane, so that it gets the cluster's keys",
		Long: "Vouch for a control plane whose disk serial the rack file does not pin, so that it gets the cluster's keys.\n" +
			"The agent prints its key on the machine's console; `pilotlight explain` shows the one that enrolled.",
		Example:           "  pilotlight approve cp1 --key 60a466d2eadfc348",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: onlyFirst(machineNames(isListed)),
	}
	key := cmd.Flags().String("key", "", "the key on the machine's console; if another has enrolled, nothing is approved")
	refuseEmpty(cmd, "key")
	return withClient(cmd, func(daemon *client.Client, args []string) error {
		m, err := daemon.Approve(cmd.Context(), args[0], *key)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s: approved key %.16s\n", m.Name, m.Status.AgentKey)
		return err
	})
}
