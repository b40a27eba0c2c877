package main

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/server/client"
)

func updatesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "updates",
		Short: "List newer releases of Flatcar and Kubernetes, and ends of support",
		Long: "List the newest release of each series that the rack's upstreams have, or that an imported bundle holds, and say until " +
			"when the rack's own versions get security fixes. It changes nothing: to take a release, write it in the rack file, " +
			"then apply and upgrade. The exit status is 1 if an upstream has failed or has not answered.",
		Example: "  pilotlight updates\n  pilotlight updates -o json",
	}
	return withAnswer(cmd, (*client.Client).Updates, func(reports []inventory.ComponentUpdates) error {
		if len(reports) == 0 {
			return errNoRack
		}
		if err := show(cmd, listOf(reports), func(t *term.Table) { updatesTable(t, reports) }); err != nil {
			return err
		}
		if slices.ContainsFunc(reports, func(r inventory.ComponentUpdates) bool {
			return r.Check == inventory.CheckFailed || r.Check == inventory.CheckPending
		}) {
			return errors.New("not every upstream could be checked, so there may be newer releases than those listed")
		}
		return nil
	})
}

func updatesTable(t *term.Table, reports []inventory.ComponentUpdates) {
	t.Header("COMPONENT", "RACK", "NEWER", "KIND", "NOTE")
	for _, r := range reports {
		row := func(newer, kind string, notes ...string) term.Row {
			return t.Row(string(r.Component), r.Version, newer, kind, strings.Join(collect.Without(notes, ""), "; "))
		}
		for _, release := range r.Newer {
			row(release.Version, string(release.Kind), map[bool]string{true: "stored"}[release.Stored], release.Note)
		}
		switch {
		case r.Check != inventory.CheckDone && !r.CheckedAt.IsZero():
			row("unknown", "-", r.Message, "last checked "+t.When(r.CheckedAt)).Paint(2, term.Yellow)
		case r.Check != inventory.CheckDone:
			row("unknown", "-", r.Message).Paint(2, term.Yellow)
		case r.Message != "":
			row("-", "-", r.Message)
		case len(r.Newer) == 0:
			row("none", "-", "checked "+t.When(r.CheckedAt)).Paint(2, term.Green)
		}
	}
	t.Section(len(reports), "COMPONENT", "SERIES", "SUPPORT", "LAST DAY", "NOTE")
	for _, r := range reports {
		lastDay, notes := "-", []string{r.Support.Note}
		if !r.Support.EndsAt.IsZero() {
			lastDay = r.Support.EndsAt.UTC().Format(time.DateOnly)
		}
		if r.Running != "" {
			notes = append(notes, "a machine still runs "+r.Running)
		}
		style := map[inventory.SupportState]term.Style{inventory.SupportEnded: term.Red, inventory.SupportUnknown: term.Yellow}
		t.Row(string(r.Component), cmp.Or(r.Support.Series, "-"), string(r.Support.State), lastDay,
			strings.Join(collect.Without(notes, ""), "; ")).Paint(2, style[r.Support.State])
	}
}
