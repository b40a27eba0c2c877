package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/client"
)

func waitCommand() *cobra.Command {
	w := waiter{goal: goalReady}
	cmd := &cobra.Command{
		Use:   "wait [MACHINES]",
		Short: "Follow the rack until it is ready",
		Long: `Follow the rack, or the machines chosen, to a goal. The wait continues across a restart of the daemon.
A machine in maintenance counts only if it is named.

Goals, for --for:
  ready       the machines and, unless some are chosen, the cluster and every Package
  machines    each machine is ready or, without Kubernetes, installed and booted
  installed   each machine has booted from its disk
  cluster     the Kubernetes API answers
  assets      everything that the rack needs is stored

Exit codes:
  0   the goal is reached
  1   an error, or an interruption
  2   the timeout has passed
  3   a machine is stuck, and needs you`,
		Example: "  pilotlight wait\n" +
			"  pilotlight wait w1 w2 --for installed --timeout 20m\n" +
			"  pilotlight wait --timeout 0",
		ValidArgsFunction: machineNames(isListed),
	}
	chosen := selectionFlags(cmd)
	choiceFlag(cmd, &w.goal, "for", "", "the goal", goalReady, goalMachines, goalInstalled, goalCluster, goalAssets)
	cmd.Flags().DurationVar(&w.timeout, "timeout", time.Hour, "how long to wait; 0 checks once")
	cmd.Flags().DurationVar(&w.stuckTimeout, "patience", time.Minute, "how long a machine may stay stuck before the command exits with 3")
	dataDirFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		switch err := chosen.parse(cmd, names); {
		case err != nil:
			return err
		case w.timeout < 0 || w.stuckTimeout < 0:
			return errors.New("--timeout and --patience cannot be negative")
		case chosen.narrows() && (w.goal == goalCluster || w.goal == goalAssets):
			return fmt.Errorf("--for %s applies to the whole rack; leave out the machines", w.goal)
		case !chosen.filters():
			w.names = chosen.names // This asks the daemon nothing yet, since it may still be starting.
			return w.run(cmd)
		}
		daemon, err := clientOf(cmd)
		if err != nil {
			return err
		}
		return chosen.run(cmd, daemon, checkNotSetAside, func(_ *client.Client, machines []inventory.MachineView) error {
			w.names = namesOf(machines)
			return w.run(cmd)
		})
	}
	return cmd
}

type waiter struct {
	goal                  goal
	names                 []string
	timeout, stuckTimeout time.Duration

	// stuckSince is how far into the wait each machine got stuck.
	stuckSince map[string]time.Duration
}

func (w *waiter) run(cmd *cobra.Command) error {
	began := time.Now()
	show, outages := newWaitView(cmd.OutOrStdout())
	err := follow(cmd, outages, func(rack rackUpdate) (bool, error) {
		now, err := w.goal.assess(rack, w.names)
		if err != nil {
			return false, err
		}
		now.waited = time.Since(began)
		show(now)
		return w.verdict(now)
	})
	switch {
	case errors.Is(err, context.Canceled):
		if term.ScreenOf(cmd.OutOrStdout()) != nil {
			fmt.Fprintln(cmd.OutOrStdout()) // The terminal has echoed ^C.
		}
		return errors.New("interrupted; the rack carries on")
	case err == nil:
		err = printResult(cmd, "Done after %s.", term.Age(began))
	}
	return err
}

// verdict says whether the goal is reached, or why the wait ends without it.
func (w *waiter) verdict(s goalStatus) (done bool, err error) {
	timeIsUp := s.waited >= w.timeout
	switch {
	case s.connErr != nil && timeIsUp:
		return false, s.connErr
	case s.connErr != nil:
		w.stuckSince = nil
		return false, nil
	case len(s.missing()) == 0:
		return true, nil
	}

	stuck, since, givenUp := s.stuck(), map[string]time.Duration{}, false
	for _, m := range stuck {
		began, known := w.stuckSince[m.Name]
		if !known {
			began = s.waited
		}
		since[m.Name], givenUp = began, givenUp || timeIsUp || s.waited-began >= w.stuckTimeout
	}
	w.stuckSince = since
	switch {
	case givenUp:
		return false, exitError{stuckError(stuck), exitStuck}
	case timeIsUp:
		return false, exitError{fmt.Errorf("timed out after %s, still waiting for %s", w.timeout, someOf(s.missing())), exitTimedOut}
	}
	return false, nil
}

func stuckError(stuck []inventory.MachineView) error {
	const most = 5
	text := fmt.Sprintf("%d machine(s) stuck", len(stuck))
	for _, m := range stuck[:min(len(stuck), most)] {
		d := m.Status.Diagnosis
		text += fmt.Sprintf("\n  %s: %s\n    next: %s", term.Printable(m.Name), term.Printable(d.Reason), term.Printable(d.Next))
	}
	if len(stuck) > most {
		text += "\n  `pilotlight machines --stuck` lists them all"
	}
	return errors.New(text)
}
