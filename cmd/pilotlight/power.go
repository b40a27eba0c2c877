package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/server/client"
)

// defaultStagger keeps a rack's inrush currents apart.
const defaultStagger = 2 * time.Second

func powerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "power on|off|cycle|status MACHINES",
		Short: "Switch machines on or off through their BMCs",
		Long: "Switch machines on or off through their BMCs, and read the result back. on and cycle start one machine after another, " +
			"workers last. off and cycle cut the power, with no drain, shutdown or check of etcd's quorum: " +
			"for a machine in the cluster, use reboot, or maintenance first.",
		Example:           "  pilotlight power status --all\n  pilotlight power on --all\n  pilotlight power cycle w1 --netboot",
		ValidArgsFunction: completePower,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 || !slices.Contains(powerVerbs, args[0]) {
				return errors.New("give on, off, cycle or status, and then the machines")
			}
			return nil
		},
	}
	chosen := selectionFlags(cmd)
	stagger := cmd.Flags().Duration("stagger", defaultStagger, "with on or cycle: the time between two machines, which spares the breakers")
	netboot := cmd.Flags().Bool("netboot", false, "with on or cycle: boot from the network, this once")
	yesFlag(cmd)
	formatFlag(cmd)
	return withClient(cmd, func(daemon *client.Client, args []string) error {
		request := inventory.PowerRequest{Action: inventory.PowerAction(args[0]), Netboot: *netboot}
		if request.Action != inventory.PowerOn && request.Action != inventory.PowerCycle {
			if *netboot || cmd.Flag("stagger").Changed {
				return errors.New("--netboot and --stagger go with on or cycle")
			}
			*stagger = 0
		}
		check := func(m inventory.MachineView) error { return cmp.Or(checkHasBMC(m), checkNotSetAside(m)) }
		if request.Action == "status" {
			check = checkHasBMC
		}
		if err := chosen.parse(cmd, args[1:]); err != nil {
			return err
		}
		return chosen.run(cmd, daemon, check, func(daemon *client.Client, machines []inventory.MachineView) error {
			if request.Action == inventory.PowerOff || request.Action == inventory.PowerCycle {
				if err := confirmCut(cmd, machines...); err != nil {
					return err
				}
			}
			if *stagger > 0 && len(machines) > 1 {
				machines = coreFirst(machines)
				term.Linef(cmd.ErrOrStderr(), "Starting %d machines, %s apart.", len(machines), stagger)
			}
			return showPower(cmd, requestPower(cmd.Context(), daemon, machines, *stagger, sameRequest(request)))
		})
	})
}

var powerVerbs = []string{"on", "off", "cycle", "status"}

func completePower(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return offer(powerVerbs, nil, typed)
	}
	return machineNames(func(m inventory.MachineView) bool { return m.Status.HasBMC })(cmd, args[1:], typed)
}

// confirmCut says what a cut skips even with --yes, so that whoever reads a script's log learns of it.
func confirmCut(cmd *cobra.Command, machines ...inventory.MachineView) error {
	serving := collect.Filter(machines, func(m inventory.MachineView) bool {
		s := m.Status
		return (s.Running.Kubernetes != "" || isCore(m)) && s.BeenReady && s.Phase != inventory.PhaseRetired && s.Maintenance == nil &&
			s.Stale != inventory.StaleOff && s.Stale != inventory.StaleSilent
	})
	if len(serving) > 0 {
		term.Linef(cmd.ErrOrStderr(), "Running in the cluster: %s. A power cut skips the drain, the shutdown and the check of etcd's quorum.",
			someOf(namesOf(serving)))
		term.Linef(cmd.ErrOrStderr(), "`pilotlight reboot` does all three. Before a power-off, run `pilotlight maintenance start`.")
	}
	names := collect.Map(machines, func(m inventory.MachineView) string { return m.Name + " (" + phaseOf(m.Status) + ")" })
	return confirm(cmd, "Cut the power of "+strings.Join(names, ", ")+", with no shutdown?", "the power was left alone")
}

type powerResult struct {
	Name string `json:"name"`
	inventory.PowerStatus
	Error string `json:"error,omitempty"`
}

// requestPower waits for no BMC before it asks the next. The action "status" only reads.
func requestPower(
	ctx context.Context, daemon *client.Client, machines []inventory.MachineView, stagger time.Duration,
	requestFor func(inventory.MachineView) inventory.PowerRequest,
) []powerResult {
	results := make([]powerResult, len(machines))
	var all sync.WaitGroup
	for i, m := range machines {
		all.Go(func() {
			select {
			case <-time.After(time.Duration(i) * stagger):
			case <-ctx.Done(): // The call then fails unsent.
			}
			result := powerResult{Name: m.Name}
			var err error
			if req := requestFor(m); req.Action == "status" {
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

func sameRequest(request inventory.PowerRequest) func(inventory.MachineView) inventory.PowerRequest {
	return func(inventory.MachineView) inventory.PowerRequest { return request }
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
