package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/server/client"
)

func powerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "power on|off|cycle|status NAME...",
		Short: "Switch machines on or off through their BMCs",
		Long: "Switch machines on or off through their BMCs, all at once, and read the result back. " +
			"off and cycle cut the power: they neither drain a node nor shut it down.",
		Example:           "  pilotlight power status cp1 w1\n  pilotlight power cycle w1 --netboot",
		ValidArgsFunction: completePower,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) < 2 || !slices.Contains(powerVerbs, args[0]) {
				return errors.New("give on, off, cycle or status, and then the machines' names")
			}
			return nil
		},
	}
	netboot := cmd.Flags().Bool("netboot", false, "with on or cycle: boot from the network, this once")
	yesFlag(cmd)
	formatFlag(cmd)
	return withClient(cmd, func(daemon *client.Client, args []string) error {
		request := inventory.PowerRequest{Action: inventory.PowerAction(args[0]), Netboot: *netboot}
		if *netboot && request.Action != inventory.PowerOn && request.Action != inventory.PowerCycle {
			return errors.New("--netboot goes with on or cycle")
		}
		machines, err := withBMCs(cmd.Context(), daemon, args[1:])
		if err != nil {
			return err
		}
		if request.Action == inventory.PowerOff || request.Action == inventory.PowerCycle {
			if err := confirmCut(cmd, machines...); err != nil {
				return err
			}
		}
		return showPower(cmd, requestPower(cmd.Context(), daemon, machines, request))
	})
}

var powerVerbs = []string{"on", "off", "cycle", "status"}

func completePower(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return offer(powerVerbs, nil, typed)
	}
	return machineNames(func(m inventory.MachineView) bool { return m.Status.HasBMC })(cmd, args[1:], typed)
}

// withBMCs looks every name up first, so that a mistake in one switches no machine.
func withBMCs(ctx context.Context, daemon *client.Client, names []string) (machines []inventory.MachineView, err error) {
	for _, name := range collect.Unique(names) {
		m, err := daemon.Machine(ctx, name)
		if err != nil {
			return nil, err
		}
		if m.BMC == nil {
			return nil, fmt.Errorf("%s has no bmc in the rack file", name)
		}
		machines = append(machines, m)
	}
	return machines, nil
}

func confirmCut(cmd *cobra.Command, machines ...inventory.MachineView) error {
	names := collect.Map(machines, func(m inventory.MachineView) string { return m.Name + " (" + phaseOf(m.Status) + ")" })
	return confirm(cmd, "Cut the power of "+strings.Join(names, ", ")+", with no shutdown?", "the power was left alone")
}

type powerResult struct {
	Name string `json:"name"`
	inventory.PowerStatus
	Error string `json:"error,omitempty"`
}

// requestPower sends the request to all the machines at once. The action "status" only reads.
func requestPower(ctx context.Context, daemon *client.Client, machines []inventory.MachineView, req inventory.PowerRequest) []powerResult {
	results := make([]powerResult, len(machines))
	var all sync.WaitGroup
	for i, m := range machines {
		all.Go(func() {
			result := powerResult{Name: m.Name}
			var err error
			if req.Action == "status" {
				result.PowerStatus, err = daemon.Power(ctx, m.Name)
			} else {
				result.PowerStatus, err = daemon.SwitchPower(ctx, m.Name, req)
			}
			if err != nil {
				result.Error = strings.TrimPrefix(err.Error(), m.Name+": ")
			}
			results[i] = result
		})
	}
	all.Wait()
	return results
}

func showPower(cmd *cobra.Command, results []powerResult) error {
	err := showList(cmd, results, listLayout[powerResult]{
		header: []string{"NAME", "POWER", "MESSAGE"},
		row: func(t *term.Table, r powerResult) {
			t.Row(r.Name, cmp.Or(string(r.State), "unknown"), cmp.Or(r.Error, r.Message))
		},
	})
	if failed := collect.Filter(results, func(r powerResult) bool { return r.Error != "" }); len(failed) > 0 {
		return fmt.Errorf("%d of %d machine(s) failed", len(failed), len(results))
	}
	return err
}
