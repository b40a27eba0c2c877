package main

import (
	"fmt"
	"reflect"
	"time"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

// machineChange is what --watch prints for programs.
type machineChange struct {
	inventory.MachineView
	Removed bool `json:"removed,omitempty"`
}

func watchMachines(cmd *cobra.Command, filter machineFilter) error {
	t := term.NewTable(cmd.OutOrStdout())
	t.Wide = formatOf(cmd) == "wide"
	t.Widths = []int{0, len(inventory.PhaseInstalling), len("9m59s")} // Room for what later rows may hold.
	watch := machineWatch{filter: filter, visible: func(m inventory.MachineView) any { return m }}
	if !wantsData(cmd) {
		t.Header(machineHeader(cmd)...)
		watch.visible = func(m inventory.MachineView) any {
			m.Status.Since, m.Status.LastSeen = time.Time{}, time.Time{} // The passing of time is no change.
			return machineCells(m, t.Wide)
		}
	}

	err := follow(cmd, cmd.ErrOrStderr(), func(rack rackUpdate) (bool, error) {
		if watch.shown == nil {
			if err := filter.checkSpelling(rack.Machines); err != nil {
				return false, err
			}
		}
		for _, change := range watch.changes(rack.Machines) {
			if err := showMachineChange(cmd, t, change); err != nil {
				return false, err
			}
		}
		return false, t.Flush()
	})
	if cmd.Context().Err() != nil {
		return nil // An interrupt is the normal end of a watch.
	}
	return err
}

func showMachineChange(cmd *cobra.Command, t *term.Table, change machineChange) error {
	if formatOf(cmd) == "yaml" {
		fmt.Fprintln(cmd.OutOrStdout(), "---")
	}
	if wantsData(cmd) {
		return printData(cmd, formatOf(cmd), change)
	}
	if change.Removed {
		change.Status = inventory.MachineStatus{Phase: "removed", Message: "no longer in the rack"}
	}
	machineRow(t, change.MachineView)
	return nil
}

type machineWatch struct {
	filter machineFilter
	// visible returns the part of a machine in which a change counts.
	visible func(inventory.MachineView) any
	shown   map[string]inventory.MachineView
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
		if passes != wasShown || passes && !reflect.DeepEqual(w.visible(before), w.visible(m)) {
			changes = append(changes, machineChange{MachineView: m})
		}
	}
	for _, m := range collect.InOrder(gone) {
		changes = append(changes, machineChange{m, true})
	}
	return changes
}
