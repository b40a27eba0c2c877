package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/client"
)

// confirm lists what goes with each machine, and asks once for them all.
func (d *departure) confirm(daemon *client.Client, machines []inventory.MachineView) error {
	if hasYes(d.cmd) || len(machines) == 0 {
		return nil
	}
	machines = workersFirst(machines)
	var details []string
	for _, m := range machines {
		impact, err := daemon.Impact(d.cmd.Context(), m.Name)
		if err != nil {
			return err
		}
		if len(details) > 0 {
			details = append(details, "")
		}
		details = append(details, describeLeaving(m, impact, d.opts)...)
		if d.kind == inventory.ChoreReplace {
			details = append(details, describeReplacement(m)...)
		} else {
			details = append(details, m.Name+" then powers off with its disk as it is, and only a reinstall brings it back.")
		}
	}
	question := "Remove " + someOf(namesOf(machines)) + "?"
	if d.rollsThrough(machines) {
		question = fmt.Sprintf("Erase and reinstall %d machine(s), one at a time?", len(machines))
	} else if d.kind == inventory.ChoreReplace {
		question = "Replace " + machines[0].Name + "?"
	}
	return confirm(d.cmd, question, "nothing has changed", details...)
}

func describeReplacement(m inventory.MachineView) []string {
	lines := []string{"Its successor is installed if its disk is blank, and otherwise waits for you."}
	if disk := m.Status.Disk; disk != nil {
		lines[0] = fmt.Sprintf("Its disk %s, serial %s, will be erased. It holds %s.",
			disk, cmp.Or(disk.Serial, "unknown"), cmp.Or(disk.Contents, "nothing"))
	}
	if len(m.Status.Reinstall) > 0 {
		lines = append(lines, m.Name+" differs from the rack file in "+strings.Join(m.Status.Reinstall, ", ")+".")
	}
	if m.BMC != nil {
		lines = append(lines, "Its BMC will cut its power and boot it from the network.")
	}
	return lines
}

func describeLeaving(m inventory.MachineView, impact inventory.Impact, opts client.LeaveOptions) []string {
	how := "be drained and leave the cluster"
	if opts.SkipDrain {
		how = "leave the cluster, and its pods will end without a drain"
	}
	lines := []string{fmt.Sprintf("%s (%s) %s. It will %s.", m.Name, joined(m.Roles), isNow(m.Status), how)}
	lines = append(lines, describeImpact(m.Name, impact)...)
	switch {
	case impact.Fencing == inventory.FenceByHand:
		return append(lines, "Its agent is not connected, and the rack has no BMC for its hardware.",
			"Make sure that it is off: its pods start elsewhere once its Node is deleted.")
	case impact.Fencing != inventory.FenceByBMC:
		return lines
	case opts.SkipDrain:
		lines = append(lines, "Its agent is not connected, so its BMC will power it off before its Node is deleted.")
	default:
		lines = append(lines, "Its agent is not connected. If its Node is not Ready, its BMC will power it off before the Node is deleted.")
	}
	if opts.Force {
		lines = append(lines, "With --force, the Node is deleted even if the BMC fails.")
	}
	return lines
}
