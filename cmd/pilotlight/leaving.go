package main

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/server/client"
)

// A departure takes machines out of the cluster, one at a time, for replace, remove and install --erase.
type departure struct {
	cmd  *cobra.Command
	kind inventory.ChoreKind
	opts client.LeaveOptions
	// rolls has each replacement wait until the machine is ready again.
	rolls bool
}

func departureFlags(cmd *cobra.Command, kind inventory.ChoreKind) *departure {
	d := &departure{cmd: cmd, kind: kind}
	forceFlag(cmd, &d.opts.Force)
	skipDrainFlag(cmd, &d.opts.SkipDrain)
	yesFlag(cmd)
	return d
}

// run asks once, and stops at the first machine that fails.
func (d *departure) run(daemon *client.Client, machines []inventory.MachineView) error {
	if err := d.confirm(daemon, machines); err != nil {
		return err
	}
	return d.carryOut(daemon, machines)
}

func (d *departure) rollsThrough(machines []inventory.MachineView) bool {
	return d.rolls || d.kind == inventory.ChoreReplace && len(machines) > 1
}

// workersFirst keeps a fault in the new rack file from costing any of the cluster's own machines.
func workersFirst(machines []inventory.MachineView) []inventory.MachineView {
	return append(collect.Filter(machines, func(m inventory.MachineView) bool { return !isCore(m) }), collect.Filter(machines, isCore)...)
}

func (d *departure) carryOut(daemon *client.Client, machines []inventory.MachineView) error {
	d.rolls, machines = d.rollsThrough(machines), workersFirst(machines)
	for i, m := range machines {
		if err := d.leave(daemon, m); err != nil && (d.rolls || len(machines) > 1) {
			return fmt.Errorf("%w\n%d of %d machine(s) are done; once %s is put right, run the command again for %s",
				err, i, len(machines), m.Name, someOf(namesOf(machines[i:])))
		} else if err != nil {
			return err
		}
	}
	if d.rolls {
		return printResult(d.cmd, "%d machine(s) are reinstalled.", len(machines))
	}
	return nil
}

func (d *departure) leave(daemon *client.Client, m inventory.MachineView) error {
	start, opts := daemon.Remove, d.opts
	if d.kind == inventory.ChoreReplace {
		start, opts.Disk = daemon.Replace, m.Status.Disk // The daemon erases only the disk that was shown.
	}
	if d.rolls && isCore(m) && !opts.Force {
		if err := d.awaitPeers(daemon, m); err != nil {
			return err
		}
	}
	// Its turn may come hours after the question.
	if now, err := daemon.Machine(d.cmd.Context(), m.Name); err != nil {
		return err
	} else if now.Status.Maintenance != nil && m.Status.Maintenance == nil {
		return fmt.Errorf("%s is now %s", m.Name, now.Status.Maintenance)
	}
	if _, err := start(d.cmd.Context(), m.Name, opts); err != nil {
		return err
	}
	if err := awaitLeaving(d.cmd, daemon, d.kind, m); err != nil || !d.rolls {
		return err
	}
	return d.awaitReady(m.Name)
}

// awaitPeers keeps the cluster from losing a second of its own machines, while one that an earlier run replaced is still on its way.
func (d *departure) awaitPeers(daemon *client.Client, m inventory.MachineView) error {
	all, err := daemon.Machines(d.cmd.Context())
	peers := slices.DeleteFunc(all, func(other inventory.MachineView) bool {
		return other.Name == m.Name || !isCore(other) || checkNotSetAside(other) != nil
	})
	if err != nil || len(peers) == 0 {
		return err
	}
	return d.awaitReady(namesOf(peers)...)
}

func (d *departure) awaitReady(names ...string) error {
	return (&waiter{goal: goalReady, names: names, timeout: time.Hour, stuckTimeout: time.Minute}).run(d.cmd)
}

// awaitLeaving also fails if someone calls the chore off.
func awaitLeaving(cmd *cobra.Command, daemon *client.Client, kind inventory.ChoreKind, before inventory.MachineView) error {
	if err := awaitChores(cmd, kind, []string{before.Name}); err != nil {
		return err
	}
	after, err := daemon.Machine(cmd.Context(), before.Name)
	if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Status == http.StatusNotFound {
		err = printResult(cmd, "%s: it has left the cluster, and its address is free; its disk is not erased", before.Name)
	} else if err == nil && after.Status.AgentKey != "" && after.Status.AgentKey == before.Status.AgentKey {
		err = fmt.Errorf("the %s of %s was called off", kind, before.Name)
	}
	return err
}
