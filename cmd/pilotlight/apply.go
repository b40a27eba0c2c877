package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
	"github.com/pilotlight/pilotlight/server"
	"github.com/pilotlight/pilotlight/server/client"
)

func applyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply -f FILE",
		Short: "Make a rack file the daemon's rack, all or nothing",
		Long: "Make a rack file the daemon's rack, all or nothing. The files that it refers to are sent along. " +
			"Each change is applied in place, needs an upgrade or a reinstall, or is refused, and it says what each will cost. " +
			"No disk is erased and, without --install, no machine is started.",
		Example: "  pilotlight apply -f rack.yaml --dry-run\n  pilotlight apply -f rack.yaml --install && pilotlight wait",
	}
	path := rackFileFlag(cmd)
	dryRun := cmd.Flags().Bool("dry-run", false, "only show what would change")
	exitCode := cmd.Flags().Bool("exit-code", false, "with --dry-run, exit with 4 if the daemon's rack or any machine differs from the file")
	var consent inventory.Consent
	cmd.Flags().BoolVar(&consent.Prune, "prune", false,
		"drop installed machines that the file leaves out; they keep running, and stay listed until they are removed")
	replacePodNetworkFlag(cmd, &consent.ReplacePodNetwork)
	install := cmd.Flags().Bool("install", false, "then have the BMCs boot the new machines from the network, as install --all does")
	yesFlag(cmd)
	formatFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("install", "dry-run")
	cmd.MarkFlagsMutuallyExclusive("install", "output")
	return withClient(cmd, func(daemon *client.Client, _ []string) error {
		if *exitCode && !*dryRun {
			return errors.New("--exit-code goes with --dry-run")
		}
		file, err := readEdit(cmd.Context(), daemon, *path)
		if err != nil {
			return err
		}
		showProblems(cmd.ErrOrStderr(), file.Warnings)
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
		if wantsData(cmd) {
			err = show(cmd, listOf(changes), nil)
		} else {
			showChanges(cmd.OutOrStdout(), changes, *dryRun || len(refused) > 0)
		}
		switch {
		case len(refused) > 0:
			return file.Locate(refused)
		case err == nil && *exitCode:
			return checkNoDifference(cmd.Context(), daemon, changes)
		case err == nil && *install:
			return installNew(cmd, daemon)
		}
		return err
	})
}

// installNew is no error if no machine is new, so that the same command can be run again.
func installNew(cmd *cobra.Command, daemon *client.Client) error {
	machines, err := (&selection{all: true}).choose(cmd, daemon, checkCanNetboot)
	if errors.Is(err, errNoMatch) {
		return printResult(cmd, "no new machine has a BMC, so none was started")
	} else if err != nil {
		return err
	}
	return netbootNew(cmd, daemon, machines)
}

// checkNoDifference also counts what was applied earlier, and still waits for an upgrade or a reinstall.
func checkNoDifference(ctx context.Context, daemon *client.Client, changes []inventory.Change) error {
	if len(changes) > 0 {
		return exitError{errors.New("the file differs from the daemon's rack"), exitDiffers}
	}
	machines, machinesErr := daemon.Machines(ctx)
	upgrade, upgradeErr := daemon.UpgradeStatus(ctx)
	if err := cmp.Or(machinesErr, upgradeErr); err != nil {
		return err
	}
	if len(upgrade.Pending) > 0 || slices.ContainsFunc(machines, func(m inventory.MachineView) bool { return len(m.Status.Drift) > 0 }) {
		return exitError{errors.New("the file is applied, and not all of it is in force; see `pilotlight upgrade --dry-run`"), exitDiffers}
	}
	return nil
}

func replacePodNetworkFlag(cmd *cobra.Command, agreed *bool) {
	cmd.Flags().BoolVar(agreed, "replace-pod-network", false, "change the pod network of a running cluster, which disconnects every pod")
}

// readEdit reads a rack file, and tolerates the problems that the daemon's rack already has.
func readEdit(ctx context.Context, daemon *client.Client, path string) (*inventory.RackFile, error) {
	file, readErr := server.ReadRackFile(path)
	if _, invalid := errors.AsType[inventory.Problems](readErr); invalid {
		if stored, err := daemon.Rack(ctx); err == nil {
			return rackfile.EditRules(stored, server.RackChecks...).Read(path)
		}
	}
	return file, readErr
}

var effects = map[inventory.Effect]string{
	inventory.EffectInPlace: "in place", inventory.EffectUpgrade: "needs an upgrade", inventory.EffectReinstall: "needs a reinstall",
	inventory.EffectRefused: "refused",
}

func showChanges(out io.Writer, changes []inventory.Change, onlyPlanned bool) {
	counts := map[inventory.Effect]int{}
	for _, c := range changes {
		counts[c.Effect]++
		if len(c.Machines) > 0 {
			c.Field += " (" + someOf(c.Machines) + ")"
		}
		effect := effects[c.Effect]
		if c.Effect == inventory.EffectUpgrade && c.Cost != "" {
			effect += ", with " + c.Cost.Text()
		}
		term.Linef(out, "%s: %s", c.Field, effect)
		if c.Effect != inventory.EffectRefused && c.Reason != "" {
			term.Linef(out, "  ! %s", c.Reason)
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
			fmt.Fprintf(out, "; %d will show as drift until `pilotlight replace --drifted`, which erases disks", n)
		}
		fmt.Fprintln(out)
	}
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
