package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/accept"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/progress"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/sandbox"
)

func acceptance(ctx context.Context, args []string) error {
	if slices.Equal(args, []string{sandbox.Command}) {
		return accept.Inside(ctx)
	}
	var options accept.Options
	flags := flag.NewFlagSet(accept.Command, flag.ExitOnError)
	flags.StringVar(&options.Bundle, "bundle", "", "a ready bundle's `file`, in place of making one")
	flags.StringVar(&options.Upstream, "upstream", "", "what to make the bundle from: real (the default), or lab for the stand-in")
	flags.StringVar(&options.Versions.Channel, "channel", "", "Flatcar's channel (default: what pilotlight init suggests)")
	flags.StringVar(&options.Versions.Flatcar, "flatcar", "", "Flatcar's version, or current (default: the same, or current with --channel)")
	flags.StringVar(&options.Versions.Kubernetes, "kubernetes", "", "Kubernetes' version (default: what pilotlight init suggests)")
	flags.IntVar(&options.Machines, "machines", 2, "how many machines to boot")
	flags.StringVar(&options.Accel, "accel", "auto", "auto, kvm, tcg for emulation, or namespace for the stand-in without QEMU")
	flags.BoolVar(&options.Hold, "hold", false, "keep a failed rack running until Ctrl-C")
	var j job
	if err := j.parse(flags, args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; name a bundle with --bundle", flags.Arg(0))
	}
	options.Pilotlight = j.Pilotlight

	// Beside the binary, a user who came through sudo can reach it. An earlier run's must not pass for this one's.
	path := filepath.Join(filepath.Dir(j.Pilotlight), "accept-report.md")
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	report, err := accept.Run(ctx, options)
	if err != nil {
		return err
	}
	text := report.Markdown()
	fmt.Print("\n", text, "\n")
	if err := errors.Join(createForUser(path), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		return err
	}
	progress.Printf("the report is also in %s", path)
	if report.Failed() {
		return errReported
	}
	return nil
}
