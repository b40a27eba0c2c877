package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server"
	"github.com/pilotlight/pilotlight/server/client"
)

func applyCommand() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:   "apply -f FILE",
		Short: "Make a rack file the daemon's rack, all or nothing",
		Long: "Make a rack file the daemon's rack, all or nothing. The files that it refers to are sent along.\n" +
			"Each change is applied in place, needs an upgrade or a reinstall, or is refused. None erases a disk or restarts a machine.",
		Example: "  pilotlight apply -f rack.yaml --dry-run\n  pilotlight apply -f rack.yaml && pilotlight wait",
		Args:    cobra.NoArgs,
	}
	readRack := rackFileFlag(cmd)
	dryRun := cmd.Flags().Bool("dry-run", false, "only show what would change")
	var consent inventory.Consent
	cmd.Flags().BoolVar(&consent.Prune, "prune", false,
		"drop installed machines that the file leaves out; they keep running, and stay in view until they are removed")
	replacePodNetworkFlag(cmd, &consent.ReplacePodNetwork)
	formatFlag(cmd, &format)
	return withClient(cmd, func(daemon *client.Client, _ []string) error {
		file, err := readRack()
		if _, faulty := errors.AsType[inventory.Problems](err); faulty {
			file, err = readEdit(cmd, daemon, err)
		}
		if err != nil {
			return err
		}
		file.Consent = consent
		plan, err := daemon.Plan(cmd.Context(), file)
		showProblems(cmd.ErrOrStderr(), plan.Preflight)
		changes, refused := plan.Changes, inventory.Refusals(plan.Changes)
		if err == nil && len(refused) == 0 && !*dryRun {
			changes, err = daemon.ApplyPlan(cmd.Context(), plan)
		}
		if err != nil {
			return err
		}
		if forPrograms(format) {
			err = show(cmd, format, listOf(changes), nil)
		} else {
			showChanges(cmd.OutOrStdout(), changes, *dryRun || len(refused) > 0)
		}
		if len(refused) > 0 {
			return file.Locate(refused)
		}
		return err
	})
}

func replacePodNetworkFlag(cmd *cobra.Command, agreed *bool) {
	cmd.Flags().BoolVar(agreed, "replace-pod-network", false, "change the pod network of a running cluster, which cuts every pod off")
}

// readEdit reads a file with faults again, excusing those that the daemon's rack has too.
func readEdit(cmd *cobra.Command, daemon *client.Client, faults error) (*inventory.RackFile, error) {
	stored, err := daemon.Rack(cmd.Context())
	if err != nil {
		return nil, faults
	}
	file, err := server.ReadRackEdit(stored, cmd.Flag("file").Value.String())
	if err == nil {
		showProblems(cmd.ErrOrStderr(), file.Warnings)
	}
	return file, err
}

var effects = map[inventory.Effect]string{
	inventory.EffectInPlace: "in place", inventory.EffectUpgrade: "needs an upgrade", inventory.EffectReinstall: "needs a reinstall",
	inventory.EffectRefused: "refused",
}

func showChanges(out io.Writer, changes []inventory.Change, onlyPlanned bool) {
	counts := map[inventory.Effect]int{}
	for _, c := range changes {
		counts[c.Effect]++
		fmt.Fprintln(out, term.Printable(fmt.Sprintf("%s%s: %s", c.Field, ofMachines(c.Machines), effects[c.Effect])))
		if c.Effect != inventory.EffectRefused && c.Reason != "" {
			fmt.Fprintln(out, "  !", term.Printable(c.Reason))
		}
		for _, value := range c.Removed {
			fmt.Fprintln(out, "  -", shortened(value))
		}
		for _, value := range c.Added {
			fmt.Fprintln(out, "  +", shortened(value))
		}
	}
	switch {
	case len(changes) == 0:
		fmt.Fprintln(out, "no changes")
	case onlyPlanned:
		fmt.Fprintf(out, "%d change(s), none applied\n", len(changes))
	default:
		fmt.Fprintf(out, "%d change(s) applied", len(changes))
		if n := counts[inventory.EffectUpgrade]; n > 0 {
			fmt.Fprintf(out, "; %d will wait for `pilotlight upgrade`", n)
		}
		if n := counts[inventory.EffectReinstall]; n > 0 {
			fmt.Fprintf(out, "; %d will show as drift until `pilotlight replace NAME`, which erases its disk", n)
		}
		fmt.Fprintln(out)
	}
}

func ofMachines(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return " (" + someOf(names) + ")"
}

// shortened keeps both ends, since an SSH key has its owner's name last.
func shortened(value string) string {
	const end = 56
	runes := []rune(term.Printable(cmp.Or(value, `""`)))
	if len(runes) > 2*end {
		return string(runes[:end]) + "…" + string(runes[len(runes)-end:])
	}
	return string(runes)
}
