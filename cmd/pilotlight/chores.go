package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
)

// followMachines prints each new message of the named machines, or of all if there are no names, until done returns true.
func followMachines(cmd *cobra.Command, names []string, done func(rackUpdate) (bool, error)) error {
	messages := map[string]string{}
	err := follow(cmd, cmd.ErrOrStderr(), func(rack rackUpdate) (bool, error) {
		for _, m := range rack.Machines {
			if m.Status.Stale == inventory.StaleUnknown && m.Status.Chore == nil {
				continue // Every Node is unknown whenever the API server restarts.
			}
			before, seen := messages[m.Name]
			messages[m.Name] = m.Status.Message
			if allows(names, m.Name) && before != m.Status.Message && (seen || len(names) > 0) {
				term.Linef(cmd.OutOrStdout(), "%s: %s", m.Name, m.Status.Message)
			}
		}
		if rack.connErr != nil {
			return false, nil
		}
		return done(rack)
	})
	if errors.Is(err, context.Canceled) {
		return errors.New("no longer following; the daemon carries on")
	}
	return err
}

// awaitChores follows a chore that has begun on some machines, and returns an error if it fails on any.
func awaitChores(cmd *cobra.Command, kind inventory.ChoreKind, names []string) error {
	return followMachines(cmd, names, func(rack rackUpdate) (bool, error) {
		var failure error
		for _, m := range rack.Machines {
			switch status := m.Status; {
			case !slices.Contains(names, m.Name):
			case hasChore(status, kind):
				return false, nil
			case status.Setback != nil && status.Setback.Kind == kind:
				failure = fmt.Errorf("the %s of %s failed: %s", kind, m.Name, status.Setback.Reason)
			}
		}
		return true, failure
	})
}
