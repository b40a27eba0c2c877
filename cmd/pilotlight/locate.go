package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/server/client"
)

// bmcsAtOnce is a whole rack, and well under the connections that the daemon allows one client.
const bmcsAtOnce = 64

type locateResult struct {
	Name string `json:"name"`
	*inventory.LocateStatus
	Error string `json:"error,omitempty"`
}

func locateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "locate MACHINES",
		Short:   "Light a machine's chassis, to find it in the rack",
		Long:    "Turn on the identify light of each machine's chassis through its BMC, and read it back. It stays on until --off.",
		Example: "  pilotlight locate w1\n  pilotlight locate --all --off",
	}
	off := cmd.Flags().Bool("off", false, "turn the light off")
	formatFlag(cmd)
	return withMachines(cmd, checkHasBMC, func(daemon *client.Client, machines []inventory.MachineView) error {
		results := make([]locateResult, len(machines))
		var all errgroup.Group
		all.SetLimit(bmcsAtOnce)
		for i, m := range machines {
			all.Go(func() error {
				status, err := daemon.Locate(cmd.Context(), m.Name, !*off)
				if results[i] = (locateResult{Name: m.Name, LocateStatus: &status}); err != nil {
					results[i] = locateResult{Name: m.Name, Error: strings.TrimPrefix(err.Error(), m.Name+": ")}
				}
				return nil
			})
		}
		_ = all.Wait()
		err := showList(cmd, results, listLayout[locateResult]{header: []string{"NAME", "LIGHT", "MESSAGE"}, row: showLight})
		if failed := collect.Count(results, func(r locateResult) bool { return r.Error != "" }); failed > 0 {
			return fmt.Errorf("%d of %d machine(s) failed", failed, len(results))
		}
		return err
	})
}

func showLight(t *term.Table, r locateResult) {
	if r.LocateStatus == nil {
		t.Row(r.Name, "unknown", r.Error)
	} else {
		t.Row(r.Name, map[bool]string{true: "on", false: "off"}[r.On], r.Message)
	}
}
