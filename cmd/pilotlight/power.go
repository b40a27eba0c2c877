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
	"github.com/pilotlight/pilotlight/server/client"
)

func powerCommand() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:   "power on|off|cycle|status NAME...",
		Short: "Switch machines on or off through their BMCs",
		Long: "Switch machines on or off through their BMCs, all at once, and read the result back.\n" +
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
	formatFlag(cmd, &format)
	return withClient(cmd, func(daemon *client.Client, args []string) error {
		request := inventory.PowerRequest{Action: inventory.PowerAction(args[0]), Netboot: *netboot}
		ask := func(ctx context.Context, name string) (inventory.PowerStatus, error) {
			return daemon.SwitchPower(ctx, name, request)
		}
		if args[0] == "status" {
			ask = daemon.Power
		}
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
		return showPower(cmd, format, askAll(cmd.Context(), machines, ask))
	})
}

var powerVerbs = []string{"on", "off", "cycle", "status"}

func completePower(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return offer(slices.Clone(powerVerbs), nil, typed)
	}
	return machineNames(func(m inventory.MachineView) bool { return m.Status.HasBMC })(cmd, args[1:], typed)
}

// withBMCs looks every name up first, so that a mistake in one switches none.
func withBMCs(ctx context.Context, daemon *client.Client, names []string) (machines []inventory.MachineView, err error) {
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			continue
		}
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
	var names []string
	for _, m := range machines {
		names = append(names, fmt.Sprintf("%s (%s)", m.Name, phaseOf(m.Status)))
	}
	return confirm(cmd, "the power was left alone", "Cut the power of "+strings.Join(names, ", ")+", with no shutdown?")
}

type powerResult struct {
	Name string `json:"name"`
	inventory.PowerStatus
	Error string `json:"error,omitempty"`
}

func askAll(
	ctx context.Context, machines []inventory.MachineView, ask func(context.Context, string) (inventory.PowerStatus, error),
) []powerResult {
	results := make([]powerResult, len(machines))
	var all sync.WaitGroup
	for i, m := range machines {
		all.Go(func() {
			status, err := ask(ctx, m.Name)
			if results[i] = (powerResult{Name: m.Name, PowerStatus: status}); err != nil {
				results[i].Error = strings.TrimPrefix(err.Error(), m.Name+": ")
			}
		})
	}
	all.Wait()
	return results
}

func showPower(cmd *cobra.Command, format string, results []powerResult) error {
	err := show(cmd, format, listOf(results), func(t *term.Table) {
		t.Header("NAME", "POWER", "MESSAGE")
		for _, r := range results {
			t.Row(r.Name, cmp.Or(string(r.State), "unknown"), cmp.Or(r.Error, r.Message))
		}
	})
	if failed := slices.DeleteFunc(slices.Clone(results), func(r powerResult) bool { return r.Error == "" }); len(failed) > 0 {
		return fmt.Errorf("%d of %d machine(s) failed", len(failed), len(results))
	}
	return err
}
