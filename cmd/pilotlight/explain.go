package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/client"
)

func explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "explain NAME",
		Short:   "Say why a machine is stuck, and what to do next",
		Long:    "Name the step that did not happen, its likely cause and what to do next, and show the machine's hardware and timeline.",
		Example: "  pilotlight explain cp1\n  pilotlight explain cp1 -o json",
	}
	formatFlag(cmd)
	return withMachine(cmd, anyMachine, func(daemon *client.Client, m inventory.MachineView) error {
		entries, err := daemon.Timeline(cmd.Context(), m.Name)
		if err != nil {
			return err
		}
		rack, err := daemon.Status(cmd.Context())
		if err != nil {
			return err
		}
		explanation := struct {
			inventory.MachineView
			Timeline []inventory.Entry `json:"timeline"`
		}{m, entries}
		return show(cmd, explanation, func(t *term.Table) {
			t.Row(fmt.Sprintf("%s is %s: %s", m.Name, phaseOf(m.Status), m.Status.Summary())).Paint(0, phaseStyle(m.Status))
			showLastSeen(t, m.Status)
			showCause(t, m.Status, podNetworkNotice(m, rack))
			showHardware(t, m.Status.Hardware)
			showTimeline(t, entries)
		})
	})
}

// podNetworkNotice is empty unless the machine is a Node, and the pod network's Package is not Ready.
func podNetworkNotice(m inventory.MachineView, rack inventory.RackStatus) string {
	if !isNode(m) || rack.Platform == nil || m.Status.Phase != inventory.PhaseJoining && m.Status.Phase != inventory.PhaseReady {
		return ""
	}
	for _, pkg := range rack.Platform.Packages {
		if pkg.Name == inventory.NetworkingPackage && !pkg.Ready {
			return fmt.Sprintf("The pod network, %s, is not Ready: %s", pkg.Name, pkg.Message)
		}
	}
	return ""
}

func showLastSeen(t *term.Table, status inventory.MachineStatus) {
	if !status.LastSeen.IsZero() {
		t.Row("Last seen:", fmt.Sprintf("%s (%s ago)", status.LastSeen.Local().Format(time.DateTime), term.Age(status.LastSeen)))
	} else if status.Stale != "" {
		t.Row("Last seen:", "never, as far as this daemon knows")
	}
	if status.Stale != "" {
		t.Row("Last known phase:", string(status.Phase))
	}
}

func showCause(t *term.Table, status inventory.MachineStatus, notice string) {
	if d := status.Diagnosis; d != nil {
		t.Row()
		t.Row("Missing:", d.Step)
		t.Row("Likely cause:", fmt.Sprintf("%s (%s)", d.Reason, d.Cause))
		t.Row("Next:", d.Next).Paint(1, term.Bold)
	} else if notice != "" {
		t.Row(notice).Paint(0, term.Yellow)
	} else if !status.Deadline.IsZero() && status.Stale == "" {
		t.Row("Nothing is known to be wrong. The next phase is due by " + status.Deadline.Local().Format(time.DateTime) + ".")
	}
}

func showHardware(t *term.Table, h *inventory.Hardware) {
	if h == nil {
		return
	}
	firmware := "BIOS"
	if h.UEFI {
		firmware = "UEFI"
	}
	t.Section(1, "MODEL", "SERIAL", "FIRMWARE", "CPUS", "MEMORY")
	t.Row(cmp.Or(strings.TrimSpace(h.Vendor+" "+h.Product), "-"), cmp.Or(h.Serial, "-"), firmware, fmt.Sprint(h.CPUs),
		fmt.Sprintf("%.1f GiB", float64(h.MemoryBytes)/(1<<30)))
	t.Section(len(h.NICs), "NIC", "MAC", "CABLED")
	for _, nic := range h.NICs {
		t.Row(nic.Name, nic.MAC.String(), fmt.Sprint(nic.Carrier))
	}
	t.Section(len(h.Disks), "DISK", "SERIAL", "WWN", "HOLDS")
	for _, disk := range h.Disks {
		t.Row(disk.String(), cmp.Or(disk.Serial, "-"), cmp.Or(disk.WWN, "-"), cmp.Or(disk.Contents, "nothing"))
	}
}

func showTimeline(t *term.Table, entries []inventory.Entry) {
	t.Section(len(entries), "TIME", "PHASE", "WHAT")
	for _, entry := range entries {
		lines := strings.Split(entry.Message, "\n")
		t.Row(entry.Time.Local().Format(time.DateTime), string(entry.Phase), lines[0])
		for _, line := range lines[1:] {
			t.Row("", "", "| "+line)
		}
	}
}
