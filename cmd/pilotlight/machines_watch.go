package main

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
)

// machineChange is what --watch prints for programs.
type machineChange struct {
	inventory.MachineView
	Removed bool `json:"removed,omitempty"`
}

func watchMachines(cmd *cobra.Command, format string, filter machineFilter) error {
	t := term.NewTable(cmd.OutOrStdout())
	t.Wide = format == "wide"
	t.Widths = []int{0, len(inventory.PhaseInstalling), len("9m59s")} // Room for what later rows may hold.
	watch := machineWatch{filter: filter, same: sameRow(t.Wide)}
	if forPrograms(format) {
		watch.same = func(a, b inventory.MachineView) bool { return reflect.DeepEqual(a, b) }
	} else {
		machineHeader(t)
	}

	var outage outage
	err := follow(cmd.Context(), cmd, func(rack rackUpdate) (bool, error) {
		if watch.shown == nil {
			if err := requireNames(rack.Machines, filter.names); err != nil {
				return false, err
			}
		}
		if news := outage.news(rack.lost); news != "" {
			fmt.Fprintln(cmd.ErrOrStderr(), news)
		}
		return false, showMachineChanges(cmd, format, t, watch.changes(rack.Machines))
	})
	if cmd.Context().Err() != nil {
		return nil // That is how a watch ends.
	}
	return err
}

func showMachineChanges(cmd *cobra.Command, format string, t *term.Table, changes []machineChange) error {
	for _, change := range changes {
		if !forPrograms(format) {
			if change.Removed {
				change.Status = inventory.MachineStatus{Phase: "removed", Message: "no longer in the rack"}
			}
			machineRow(t, change.MachineView)
			continue
		}
		if format == "yaml" {
			fmt.Fprintln(cmd.OutOrStdout(), "---")
		}
		if err := show(cmd, format, change, nil); err != nil {
			return err
		}
	}
	return t.Flush()
}

// sameRow takes no notice of the time that has passed.
func sameRow(wide bool) func(a, b inventory.MachineView) bool {
	return func(a, b inventory.MachineView) bool {
		a.Status.Since, b.Status.Since = time.Time{}, time.Time{}
		a.Status.LastSeen, b.Status.LastSeen = time.Time{}, time.Time{}
		return slices.Equal(machineCells(a, wide), machineCells(b, wide))
	}
}

type machineWatch struct {
	filter machineFilter
	same   func(a, b inventory.MachineView) bool
	shown  map[string]inventory.MachineView
}

// changes compares with the last call. A machine that stops passing the filter is in it one last time.
func (w *machineWatch) changes(machines []inventory.MachineView) (changes []machineChange) {
	gone := w.shown
	w.shown = map[string]inventory.MachineView{}
	for _, m := range machines {
		before, wasShown := gone[m.Name]
		delete(gone, m.Name)
		passes := w.filter.passes(m)
		if passes {
			w.shown[m.Name] = m
		}
		if passes != wasShown || passes && !w.same(before, m) {
			changes = append(changes, machineChange{MachineView: m})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(gone)) {
		changes = append(changes, machineChange{gone[name], true})
	}
	return changes
}
