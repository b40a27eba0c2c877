package main

import (
	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/server/client"
)

func approveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approve NAME",
		Short: "Approve a control plane to receive the cluster's keys",
		Long: "Approve a control plane to receive the cluster's keys, if the rack file does not pin its disk serial. " +
			"The agent prints its key on the machine's console; `pilotlight explain` shows the key that enrolled.",
		Example: "  pilotlight approve cp1 --key 60a466d2eadfc348",
	}
	oneArgument(cmd, machineNames(isListed))
	key := cmd.Flags().String("key", "", "the key on the machine's console; if another key has enrolled, nothing is approved")
	refuseEmpty(cmd, "key")
	return withClient(cmd, func(daemon *client.Client, args []string) error {
		m, err := daemon.Approve(cmd.Context(), args[0], *key)
		if err != nil {
			return err
		}
		return printResult(cmd, "%s: approved key %.16s", m.Name, m.Status.AgentKey)
	})
}
