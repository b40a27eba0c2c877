package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

func machinesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "machines [MACHINES]",
		Short: "List the machines and their phases",
		Long:  "List the machines and their phases. A machine is shown if it passes every filter that is given.",
		Example: "  pilotlight machines\n" +
			"  pilotlight machines --stuck -o wide\n" +
			"  pilotlight machines --role worker --phase installing,joining --watch\n" +
			"  pilotlight machines cp1 -o yaml",
		ValidArgsFunction: machineNames(anyMachine),
	}
	formatFlag(cmd)
	dataDirFlag(cmd)
	filter := machineFilter{selection: selectionFlags(cmd)}
	choicesFlag(cmd, &filter.phases, "phase", "only machines in any of these phases", lifecycle.Phases()...)
	cmd.Flags().BoolVar(&filter.stuck, "stuck", false, "only machines that are stuck, or have not been heard from")
	watch := cmd.Flags().BoolP("watch", "w", false, "keep running, and print a machine again when it changes")
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if err := filter.parse(cmd, names); err != nil {
			return err
		}
		if *watch {
			return watchMachines(cmd, filter)
		}
		return listMachines(cmd, filter)
	}
	return cmd
}

func listMachines(cmd *cobra.Command, filter machineFilter) error {
	daemon, err := clientOf(cmd)
	if err != nil {
		return err
	}
	all, err := daemon.Machines(cmd.Context())
	if err != nil {
		return err
	}
	if err := filter.checkSpelling(all); err != nil {
		return err
	}
	ifEmpty := fmt.Sprintf("None of the %d machine(s) matches.", len(all))
	if len(all) == 0 {
		ifEmpty = "The rack has no machines. List some in the rack file, and run `pilotlight apply -f FILE`."
	}
	return showList(cmd, collect.Filter(all, filter.passes), listLayout[inventory.MachineView]{machineHeader(cmd), machineRow, ifEmpty})
}

type machineTest = func(inventory.MachineView) bool

func anyMachine(inventory.MachineView) bool { return true }

func isListed(m inventory.MachineView) bool { return !isDiscovered(m) }

func isDiscovered(m inventory.MachineView) bool { return m.Status.Phase == inventory.PhaseDiscovered }

func isNode(m inventory.MachineView) bool {
	return m.Has(inventory.ControlPlane) || m.Has(inventory.Worker)
}

// isCore reports whether the Kubernetes API depends on the machine.
func isCore(m inventory.MachineView) bool { return len(collect.Without(m.Roles, inventory.Worker)) > 0 }

// coreFirst orders the machines that the API depends on before the workers.
func coreFirst(machines []inventory.MachineView) []inventory.MachineView {
	return append(collect.Filter(machines, isCore), collect.Filter(machines, func(m inventory.MachineView) bool { return !isCore(m) })...)
}

func hasChore(status inventory.MachineStatus, kind inventory.ChoreKind) bool {
	return status.Chore != nil && status.Chore.Kind == kind
}

func namesOf(machines []inventory.MachineView) []string {
	return collect.Map(machines, func(m inventory.MachineView) string { return m.Name })
}

type machineFilter struct {
	*selection
	phases []inventory.Phase
	stuck  bool
}

func (f machineFilter) passes(m inventory.MachineView) bool {
	return f.selection.passes(m) && allows(f.phases, m.Status.Phase) && (!f.stuck || m.Status.Diagnosis != nil)
}

func machineHeader(cmd *cobra.Command) []string {
	cells := []string{"NAME", "PHASE", "FOR", "ADDRESS", "ROLES"}
	if formatOf(cmd) == "wide" {
		cells = append(cells, "GROUPS", "ARCH", "MAC", "DISK", "AGENT", "FLATCAR", "KUBERNETES", "SEEN")
	}
	return append(cells, "MESSAGE")
}

func machineRow(t *term.Table, m inventory.MachineView) {
	t.Row(machineCells(m, t.Wide)...).Paint(1, phaseStyle(m.Status))
}

func machineCells(m inventory.MachineView, wide bool) []string {
	address, mac, disk := "-", "-", "-"
	if m.Status.Address.IsValid() {
		address = m.Status.Address.String()
	}
	if len(m.MACs) > 0 {
		mac = m.MACs[0].String()
	}
	if m.Status.Disk != nil {
		disk = m.Status.Disk.Path
	}
	cells := []string{m.Name, phaseOf(m.Status), timeIn(m.Status), address, joined(m.Roles)}
	if wide {
		cells = append(cells, joined(m.Groups), cmp.Or(string(m.Arch), "-"), mac, disk, cmp.Or(m.Status.AgentVersion, "-"),
			cmp.Or(m.Status.Running.OS, "-"), cmp.Or(m.Status.Running.Kubernetes, "-"), term.Age(m.Status.LastSeen))
	}
	return append(cells, summaryOf(m.Status))
}

// phaseOf returns "silent", "off" or "unknown" instead of a phase that is only the last known, and
// "rebooting" or "maintenance" instead of one that would say that the machine takes pods.
func phaseOf(status inventory.MachineStatus) string {
	switch {
	case status.Stale != "":
		return string(status.Stale)
	case hasChore(status, inventory.ChoreReboot):
		return "rebooting"
	case status.Maintenance != nil:
		return "maintenance"
	}
	return string(status.Phase)
}

// isNow completes "NAME ..." in a prompt, which must not pass an old phase off as current.
func isNow(status inventory.MachineStatus) string {
	if status.Stale != "" {
		return fmt.Sprintf("was %s when last heard from", status.Phase)
	}
	return "is " + string(status.Phase)
}

// timeIn says for how long the machine has been as phaseOf says.
func timeIn(status inventory.MachineStatus) string {
	if status.Stale != "" {
		return term.Age(status.LastSeen)
	}
	return term.Age(status.Since)
}

// isUnheard is true of a machine that has a diagnosis only because it is off, or still in its firmware.
func isUnheard(status inventory.MachineStatus) bool {
	return status.Diagnosis != nil && status.Diagnosis.Cause == inventory.CauseNoDHCP && !status.Overdue
}

// looksStuck leaves out the diagnoses that pass by themselves on an ordinary first boot.
func looksStuck(status inventory.MachineStatus) bool {
	return status.Diagnosis != nil && !isUnheard(status) && (status.Diagnosis.Cause != inventory.CauseAssetMissing || status.Overdue)
}

// summaryOf says in words what phaseStyle says in red.
func summaryOf(status inventory.MachineStatus) string {
	if looksStuck(status) && !status.Overdue && status.Stale == "" {
		return "stuck: " + status.Summary()
	}
	return status.Summary()
}

func phaseStyle(status inventory.MachineStatus) term.Style {
	switch {
	case (status.Maintenance != nil || hasChore(status, inventory.ChoreReboot)) && status.Alarm == nil:
		return term.Cyan
	case looksStuck(status) || status.Alarm != nil || status.Phase == inventory.PhaseFailed:
		return term.Red
	case status.Phase == inventory.PhaseWaiting || status.Diagnosis != nil || status.Setback != nil || status.Stale != "":
		return term.Yellow
	case status.Phase == inventory.PhaseReady, status.Phase == inventory.PhaseInstalled && status.Deadline.IsZero():
		return term.Green
	case status.Phase == inventory.PhaseDiscovered, status.Phase == inventory.PhaseRetired:
		return ""
	}
	return term.Cyan
}
