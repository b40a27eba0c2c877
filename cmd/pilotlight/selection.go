package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/server/client"
)

var allRoles = []inventory.Role{inventory.ControlPlane, inventory.Etcd, inventory.LoadBalancer, inventory.Worker}

// A selection is how a command line chooses machines. A machine must pass every part that is given.
type selection struct {
	names, groups []string
	roles         []inventory.Role
	all, drifted  bool
}

// selectionFlags lets cmd take names and the flags that choose machines. [selection.parse] completes the selection.
func selectionFlags(cmd *cobra.Command) *selection {
	s := &selection{}
	cmd.Flags().BoolVar(&s.all, "all", false, "every machine")
	cmd.Flags().StringSliceVar(&s.groups, "group", nil, "the machines in any of these groups")
	completeFlag(cmd, "group", fromDaemon((*client.Client).Machines, groupNames))
	choicesFlag(cmd, &s.roles, "role", "the machines with any of these roles", allRoles...)
	cmd.Flags().BoolVar(&s.drifted, "drifted", false, "the machines that differ from the rack file")
	if cmd.Args == nil {
		cmd.Args = cobra.ArbitraryArgs
	}
	return s
}

// parse refuses an empty group, which is likely an unset shell variable and would choose more machines than were meant.
func (s *selection) parse(cmd *cobra.Command, names []string) error {
	s.names = collect.Unique(names)
	switch {
	case cmd.Flag("group").Changed && (len(s.groups) == 0 || slices.Contains(s.groups, "")):
		return errors.New("--group is empty; give it a value, or leave it out")
	case s.all && len(names) > 0:
		return errors.New("give names or --all, not both")
	}
	return nil
}

// narrows reports whether the selection may leave a machine out.
func (s *selection) narrows() bool { return len(s.names) > 0 || s.filters() }

func (s *selection) filters() bool { return len(s.groups)+len(s.roles) > 0 || s.drifted }

func (s *selection) passes(m inventory.MachineView) bool {
	return allows(s.names, m.Name) && allows(s.roles, m.Roles...) && allows(s.groups, m.Groups...) && (!s.drifted || len(m.Status.Drift) > 0)
}

// allows reports whether a filter is empty, or lists any of the values.
func allows[T comparable](wanted []T, has ...T) bool {
	return len(wanted) == 0 || slices.ContainsFunc(has, func(value T) bool { return slices.Contains(wanted, value) })
}

// checkSpelling returns an error for a name or group that none of the rack's machines has.
func (s *selection) checkSpelling(rack []inventory.MachineView) error {
	groups := groupNames(rack)
	for _, group := range s.groups {
		if !slices.Contains(groups, group) {
			return fmt.Errorf("no machine is in a group named %q; the groups are %s", group, joined(groups))
		}
	}
	return requireNames(rack, s.names)
}

func requireNames(machines []inventory.MachineView, names []string) error {
	known := namesOf(machines)
	for _, name := range names {
		if !slices.Contains(known, name) {
			return fmt.Errorf("the rack has no machine named %q", name)
		}
	}
	return nil
}

// lookUp returns the machines that pass: named ones in the order given, and otherwise those of the rack file in its order.
func (s *selection) lookUp(ctx context.Context, daemon *client.Client) (machines []inventory.MachineView, err error) {
	if len(s.names) == 0 {
		if machines, err = daemon.Machines(ctx); err != nil {
			return nil, err
		}
		return collect.Filter(collect.Filter(machines, isListed), s.passes), s.checkSpelling(machines)
	}
	for _, name := range s.names {
		m, err := daemon.Machine(ctx, name)
		if err != nil {
			return nil, err
		}
		machines = append(machines, m)
	}
	return collect.Filter(machines, s.passes), nil
}

// A machineCheck says why a command cannot act on a machine, if it cannot.
type machineCheck func(inventory.MachineView) error

func anyWillDo(inventory.MachineView) error { return nil }

// A check wraps its error in unlessNamed if the command can act on the machine, but only when that is named.
// It wraps it in notMeant if nobody would expect a flag to choose the machine, so that skipping it needs no note.
type (
	unlessNamed struct{ error }
	notMeant    struct{ error }
)

func (u unlessNamed) Unwrap() error { return u.error }

// passes reports whether the machine may be named.
func (check machineCheck) passes(m inventory.MachineView) bool {
	err := check(m)
	return err == nil || errors.As(err, new(unlessNamed))
}

var (
	errNoneChosen = errors.New("choose the machines, by their names or with --all, --group, --role or --drifted")
	errNoMatch    = errors.New("no machine matches")
)

// choose returns the machines to act on. One that fails the check is an error if it was named, so that a mistake changes
// no machine, and is otherwise skipped with a note. Only --drifted may choose none, since then there is nothing to do.
func (s *selection) choose(cmd *cobra.Command, daemon *client.Client, check machineCheck) (chosen []inventory.MachineView, err error) {
	if !s.all && !s.narrows() {
		return nil, fmt.Errorf("%w\nFor example:\n%s", errNoneChosen, cmd.Example)
	}
	machines, err := s.lookUp(cmd.Context(), daemon)
	if err != nil {
		return nil, err
	}
	for _, m := range machines {
		switch err := check(m); {
		case err == nil, len(s.names) > 0 && check.passes(m):
			chosen = append(chosen, m)
		case len(s.names) > 0:
			return nil, err
		case !errors.As(err, new(notMeant)):
			term.Linef(cmd.ErrOrStderr(), "Skipped: %v", err)
		}
	}
	if len(chosen) == 0 && !s.drifted {
		return nil, errNoMatch
	}
	return chosen, nil
}

// withMachines makes cmd a command about the machines that its arguments and flags choose, of which run gets one or more.
func withMachines(cmd *cobra.Command, check machineCheck, run func(*client.Client, []inventory.MachineView) error) *cobra.Command {
	s := selectionFlags(cmd)
	cmd.ValidArgsFunction = machineNames(check.passes)
	return withClient(cmd, func(daemon *client.Client, names []string) error {
		if err := s.parse(cmd, names); err != nil {
			return err
		}
		return s.run(cmd, daemon, check, run)
	})
}

func (s *selection) run(
	cmd *cobra.Command, daemon *client.Client, check machineCheck, run func(*client.Client, []inventory.MachineView) error,
) error {
	machines, err := s.choose(cmd, daemon, check)
	if err != nil {
		return err
	} else if len(machines) == 0 {
		term.Linef(cmd.ErrOrStderr(), "No machine has such a drift, so there is nothing to do.")
		return nil
	}
	return run(daemon, machines)
}

func checkListed(m inventory.MachineView) error {
	if isDiscovered(m) {
		return fmt.Errorf("%s is only discovered; list it in the rack file first", m.Name)
	}
	return nil
}

func checkInstalled(m inventory.MachineView) error {
	if m.Status.InstalledAt.IsZero() {
		return fmt.Errorf("%s is %s, and not installed", m.Name, m.Status.Phase)
	}
	return nil
}

func checkRunsItsSystem(m inventory.MachineView) error {
	if m.Status.Dropped {
		return fmt.Errorf("%s was dropped from the rack file", m.Name)
	} else if m.Status.DiskBootAt.IsZero() || m.Status.Phase == inventory.PhaseRetired {
		return fmt.Errorf("%s is %s, and runs no installed system", m.Name, m.Status.Phase)
	}
	return checkNotSetAside(m)
}

// checkNotSetAside keeps a flag from disturbing a machine that someone may have their hands in.
func checkNotSetAside(m inventory.MachineView) error {
	if m.Status.Maintenance != nil {
		return unlessNamed{fmt.Errorf("%s is %s; name it to include it", m.Name, m.Status.Maintenance)}
	} else if m.Status.Phase == inventory.PhaseRetired {
		return unlessNamed{fmt.Errorf("%s is retired; name it to include it", m.Name)}
	}
	return nil
}

func checkHasBMC(m inventory.MachineView) error {
	if !m.Status.HasBMC {
		return fmt.Errorf("%s has no bmc in the rack file", m.Name)
	}
	return nil
}
