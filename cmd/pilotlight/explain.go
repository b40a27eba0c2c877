package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/server/client"
)

// bmcHeadStart is how long the text waits for the BMCs. What one says later is printed after the rest.
const bmcHeadStart = time.Second

type explanation struct {
	inventory.MachineView
	Timeline []inventory.Entry `json:"timeline"`
	bmcAnswer
}

func explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain MACHINES",
		Short: "Say why a machine is stuck, and what to do next",
		Long: "Name the step that did not happen, its likely cause and what to do next, and show the machine's hardware and timeline. " +
			"If it has a BMC, add the power, the health and the latest hardware events. " +
			"-o json prints one object for one name, and otherwise a list of items.",
		Example: "  pilotlight explain cp1\n  pilotlight explain cp1 -o json\n  pilotlight explain --role control-plane",
	}
	formatFlag(cmd)
	timeout := cmd.Flags().Duration("bmc-timeout", 4*time.Second, "how long the BMCs get to answer, from 1s to 90s; 0 asks none")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *timeout != 0 && (*timeout < time.Second || *timeout > 90*time.Second) {
			return errors.New("--bmc-timeout must be from 1s to 90s, or 0")
		}
		return nil
	}
	return withMachines(cmd, anyWillDo, func(daemon *client.Client, machines []inventory.MachineView) error {
		answers := askBMCs(cmd.Context(), daemon, machines, *timeout)
		rack, err := daemon.Status(cmd.Context())
		if err != nil {
			return err
		}
		explanations := make([]explanation, len(machines))
		for i, m := range machines {
			explanations[i].MachineView = m
			if explanations[i].Timeline, err = daemon.Timeline(cmd.Context(), m.Name); err != nil {
				return err
			}
		}
		if !wantsData(cmd) {
			headStart, cancel := context.WithTimeout(cmd.Context(), bmcHeadStart)
			defer cancel()
			return printExplanations(cmd.OutOrStdout(), explanations, rack, answers, headStart.Done())
		}
		for i := range explanations {
			explanations[i].bmcAnswer = <-answers[i]
		}
		if cmd.Flags().NArg() == 1 {
			return printData(cmd, formatOf(cmd), explanations[0])
		}
		return printData(cmd, formatOf(cmd), listOf(explanations))
	})
}

func printExplanations(out io.Writer, all []explanation, rack inventory.RackStatus, answers []chan bmcAnswer, headStart <-chan struct{}) error {
	t := term.NewTable(out)
	var late []int
	for i, e := range all {
		select {
		case e.bmcAnswer = <-answers[i]:
		case <-headStart:
			if len(answers[i]) > 0 {
				e.bmcAnswer = <-answers[i]
			} else {
				late = append(late, i)
			}
		}
		if i > 0 {
			t.Row()
		}
		showHeadline(t, e.MachineView, e.bmcAnswer)
		showBMC(t, e.Name, e.bmcAnswer)
		showLastSeen(t, e.Status)
		showCause(t, e.Status, podNetworkNotice(e.MachineView, rack))
		showHardware(t, e.Status.Hardware)
		showEvents(t, e.bmcAnswer)
		showTimeline(t, e.Timeline)
	}
	for _, i := range late {
		if err := t.Flush(); err != nil {
			return err
		}
		answer := <-answers[i]
		t.Row()
		t.Header("From the BMC of " + all[i].Name + ":")
		showBMC(t, all[i].Name, answer)
		showEvents(t, answer)
	}
	return t.Flush()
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
	t.Section(1, "MODEL", "SERIAL", "FIRMWARE", "CPUS", "MEMORY", "BMC")
	t.Row(cmp.Or(strings.TrimSpace(h.Vendor+" "+h.Product), "-"), cmp.Or(h.Serial, "-"), firmware, fmt.Sprint(h.CPUs),
		fmt.Sprintf("%.1f GiB", float64(h.MemoryBytes)/(1<<30)), cmp.Or(strings.Join(collect.Map(h.BMCAddresses, netip.Addr.String), ", "), "-"))
	t.Section(len(h.NICs), "NIC", "MAC", "CABLED", "SWITCH PORT")
	for _, nic := range h.NICs {
		t.Row(nic.Name, nic.MAC.String(), fmt.Sprint(nic.Carrier), cmp.Or(string(nic.SwitchPort), "-"))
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
