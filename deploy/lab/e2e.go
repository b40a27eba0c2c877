package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/progress"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/scenario"
)

func e2e(ctx context.Context, args []string) error {
	var j job
	flags := flag.NewFlagSet("e2e", flag.ExitOnError)
	flags.BoolVar(&j.HoldOnFailure, "hold", false, "keep a failed rack running until Ctrl-C")
	flags.Uint64Var(&j.Seed, "seed", 1, "the seed of the torture test's faults and load")
	kubernetes := flags.String("kubernetes", "", "other `versions` of Kubernetes: one or, for a scenario that upgrades, FROM,TO")
	if err := j.parse(flags, args); err != nil {
		return err
	}
	j.Checkout, _ = os.Getwd() // A scenario that needs it will say what it misses there.
	tests, err := choose(flags.Args())
	if err != nil {
		return err
	}

	var passed, failed int
	for _, test := range tests {
		if *kubernetes != "" {
			versions := slices.Compact(strings.Split(*kubernetes, ","))
			if want := max(len(test.KubernetesVersions), 1); len(versions) != want {
				return fmt.Errorf("--kubernetes names %d versions, and the scenario %s takes %d", len(versions), test.Name, want)
			}
			test.KubernetesVersions = versions
		}
		progress.Printf("scenario %s", test.Name)
		began := time.Now()
		if err := j.run(ctx, test); err != nil {
			failed++
			fmt.Printf("FAIL %s: %v\n", test.Name, err)
		} else {
			passed++
			fmt.Printf("PASS %s (%s)\n", test.Name, time.Since(began).Round(time.Second))
		}
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
	}
	fmt.Printf("%d passed, %d failed\n", passed, failed)
	if failed > 0 {
		return errReported
	}
	return nil
}

// choose returns the tests with the given names, or all if there are none.
func choose(names []string) ([]scenario.Scenario, error) {
	if len(names) == 0 {
		return scenario.Tests, nil
	}
	var known []string
	for _, test := range scenario.Tests {
		known = append(known, test.Name)
	}
	var chosen []scenario.Scenario
	for _, name := range names {
		i := slices.Index(known, name)
		if i < 0 {
			return nil, fmt.Errorf("no scenario is called %q; choose from %q", name, known)
		}
		chosen = append(chosen, scenario.Tests[i])
	}
	return chosen, nil
}
