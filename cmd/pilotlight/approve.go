package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/server/client"
)

func approveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approve MACHINES",
		Short: "Approve a control plane to receive the cluster's keys",
		Long: "Approve a control plane to receive the cluster's keys, if the rack file does not pin its disk serial. " +
			"The agent prints its key on the machine's console; `pilotlight explain` shows the key that enrolled.",
		Example: "  pilotlight approve cp1 --key 60a466d2eadfc348",
	}
	key := cmd.Flags().String("key", "", "the key on the machine's console; if another key has enrolled, nothing is approved")
	refuseEmpty(cmd, "key")
	yesFlag(cmd)
	return withMachines(cmd, checkHasAgent, func(daemon *client.Client, machines []inventory.MachineView) error {
		if *key != "" && len(machines) > 1 {
			return errors.New("--key is that of one machine; choose only that")
		}
		if len(machines) > 1 {
			keys := collect.Map(machines, func(m inventory.MachineView) string { return fmt.Sprintf("%s: %.16s", m.Name, m.Status.AgentKey) })
			if err := confirm(cmd, "Are these the keys on the machines' consoles?", "nothing is approved", keys...); err != nil {
				return err
			}
		}
		for _, m := range machines {
			m, err := daemon.Approve(cmd.Context(), m.Name, cmp.Or(*key, m.Status.AgentKey))
			if err != nil {
				return err
			}
			term.Linef(cmd.OutOrStdout(), "%s: approved key %.16s", m.Name, m.Status.AgentKey)
		}
		return nil
	})
}

func checkHasAgent(m inventory.MachineView) error {
	if m.Status.AgentKey == "" {
		return cmp.Or(checkListed(m), fmt.Errorf("%s has no agent to approve yet; boot it from the network first", m.Name))
	}
	return nil
}
