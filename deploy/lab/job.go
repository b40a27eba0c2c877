package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/bringup"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/cache"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/progress"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/sandbox"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/scenario"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/supplies"
)

// A job is one scenario to play, as the lab passes it to itself in the sandbox.
type job struct {
	Scenario      string
	Pilotlight    string
	Kubeconfig    string // the demo's
	Timing        string // where a benchmark's result goes
	Checkout      string
	Seed          uint64
	HoldOnSuccess bool
	HoldOnFailure bool

	Supplies supplies.Supplies
	Logs     string // where a failure's logs are kept
	Start    time.Time
}

// parse adds the flags that all jobs have, and reads args.
func (j *job) parse(flags *flag.FlagSet, args []string) error {
	binary := flags.String("pilotlight", "bin/pilotlight", "the `binary` to drive")
	if err := flags.Parse(args); err != nil {
		return err
	}
	path, err := exec.LookPath(*binary)
	if err != nil {
		return fmt.Errorf("%w; run `make build`", err)
	}
	j.Pilotlight, err = filepath.Abs(path)
	return err
}

// run gathers what s needs while there is a network, then plays it in a sandbox.
func (j job) run(ctx context.Context, s scenario.Scenario) error {
	var err error
	if j.Supplies, err = supplies.Gather(ctx, s.Needs()); err != nil {
		return err
	}
	dir, err := cache.Dir()
	if err != nil {
		return err
	}
	j.Scenario, j.Logs, j.Start = s.Name, filepath.Join(dir, "failed", s.Name), progress.Start
	err = sandbox.Run(ctx, j)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return errReported
	}
	return err
}

func (j job) scenario() (scenario.Scenario, error) {
	all := append([]scenario.Scenario{scenario.Demo(j.Kubeconfig)}, scenario.Tests...)
	for _, course := range bringup.Courses {
		all = append(all, course.Scenario(j.Timing))
	}
	for _, s := range all {
		if s.Name == j.Scenario {
			return s, nil
		}
	}
	return scenario.Scenario{}, fmt.Errorf("no scenario is called %q", j.Scenario)
}

// playInside is the other half of run.
func playInside(interrupt context.Context) (err error) {
	var j job
	box, err := sandbox.Enter(&j)
	if err != nil {
		return err
	}
	progress.Start = j.Start
	s, err := j.scenario()
	if err != nil {
		return err
	}

	ctx, fault := context.WithCancelCause(interrupt)
	defer fault(nil)
	r, err := rack.New(ctx, box, s.Plan, s.Settings, j.Pilotlight, j.Supplies, fault)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.Close()) }()

	r.Checkout, r.Seed = j.Checkout, j.Seed
	go r.Narrate(ctx)
	if err = r.StartDaemon(ctx); err == nil {
		err = s.Play(ctx, r)
	}
	if err == nil && j.HoldOnSuccess {
		fmt.Printf("\nPress Ctrl-C to take the rack down.\n%s\n", r.Farewell)
		<-ctx.Done()
		if interrupt.Err() == nil {
			err = context.Cause(ctx)
		}
	}
	switch {
	case err == nil:
		return nil
	case interrupt.Err() != nil:
		return errors.New("interrupted")
	}

	err = errors.Join(err, r.Postmortem(os.Stderr, j.Logs))
	if j.HoldOnFailure {
		fmt.Printf("%v\nHolding the rack in %s until Ctrl-C.\n", err, box.Dir)
		<-interrupt.Done()
	}
	return err
}
