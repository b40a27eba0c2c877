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

// narrate prints what happens to some machines, or to all if there are no names, until done is.
func narrate(cmd *cobra.Command, names []string, done func(rackUpdate) (bool, error)) error {
	said, link := map[string]string{}, outage{}
	err := follow(cmd.Context(), cmd, func(rack rackUpdate) (bool, error) {
		if news := link.news(rack.lost); news != "" {
			fmt.Fprintln(cmd.ErrOrStderr(), news)
		}
		for _, m := range rack.Machines {
			if m.Status.Stale == inventory.StaleUnknown && m.Status.Chore == nil {
				continue // Whenever the API restarts, that is true of every Node.
			}
			before, seen := said[m.Name]
			if said[m.Name] = m.Status.Message; allows(names, m.Name) && before != m.Status.Message && (seen || len(names) > 0) {
				fmt.Fprintf(cmd.OutOrStdout(), "%s: %s\n", m.Name, term.Printable(m.Status.Message))
			}
		}
		if rack.lost != nil {
			return false, nil
		}
		return done(rack)
	})
	if errors.Is(err, context.Canceled) {
		return errors.New("no longer following; the daemon carries on")
	}
	return err
}

// awaitChores follows a chore that has begun on some machines, and fails if it does on any.
func awaitChores(cmd *cobra.Command, kind inventory.ChoreKind, names []string) error {
	return narrate(cmd, names, func(rack rackUpdate) (bool, error) {
		var failure error
		for _, m := range rack.Machines {
			switch status := m.Status; {
			case !slices.Contains(names, m.Name):
			case status.Chore != nil && status.Chore.Kind == kind:
				return false, nil
			case status.Setback != nil && status.Setback.Kind == kind:
				failure = fmt.Errorf("the %s of %s failed: %s", kind, m.Name, status.Setback.Reason)
			}
		}
		return true, failure
	})
}
