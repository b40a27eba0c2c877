// Package accept boots QEMU machines from a bundle, checks the cluster that they
// become, and reports on it. It relies on nothing that only the stand-in has.
// deploy/lab/README.md is its manual.
package accept

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/cache"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/progress"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/supplies"
)

// A run is all that is known so far. It passes into each sandbox, and back, as JSON.
type run struct {
	Options
	Report Report

	Stage    stage
	Scratch  string // a directory that outlasts the sandboxes
	Logs     string // where a failure's whole logs are kept
	Start    time.Time
	Supplies supplies.Supplies
	Contents contents
}

// Run returns an error only if it could not begin. Any later failure is in the report.
func Run(ctx context.Context, options Options) (Report, error) {
	if err := options.validate(); err != nil {
		return Report{}, err
	}
	if err := checkMemory(options.Machines); err != nil {
		return Report{}, err
	}
	r := &run{Options: options, Start: progress.Start}
	cacheDir, err := cache.Dir()
	if err != nil {
		return Report{}, err
	}
	r.Logs = filepath.Join(cacheDir, "failed", Command)
	if err := os.RemoveAll(r.Logs); err != nil {
		return Report{}, err
	}
	if r.Supplies, err = supplies.ForBundle(ctx); err != nil {
		return Report{}, err
	}
	if r.Scratch, err = os.MkdirTemp("", "pilotlight-accept-"); err != nil {
		return Report{}, err
	}
	defer os.RemoveAll(r.Scratch)
	r.describeHost(ctx, cacheDir)

	if r.Bundle != "" {
		r.Report.skip(bundleMade, "a ready bundle was given")
	} else {
		r.Bundle = filepath.Join(filepath.Dir(r.Pilotlight), "accept.bundle")
		r.Report.attempt(bundleMade, func() error { return r.makeBundle(ctx, cacheDir) })
	}
	if !r.Report.Failed() {
		r.Report.attempt(bundleRead, r.readBundle)
	}
	if !r.Report.Failed() {
		r.chooseAccelerator(ctx)
		if err := r.inSandbox(ctx, stageRack); err != nil {
			r.Report.add(result{Claim: "the lab itself works", Outcome: failed, Detail: err.Error()})
		}
	}
	r.Report.skipRest()
	return r.Report, nil
}

func (r *run) kernelFile() string { return filepath.Join(r.Scratch, "vmlinuz") }

func (r *run) readBundle() (err error) {
	if r.Bundle, err = filepath.Abs(r.Bundle); err != nil {
		return err
	}
	if r.Contents, err = readContents(r.Bundle, r.kernelFile()); err != nil {
		return fmt.Errorf("%s: %w", filepath.Base(r.Bundle), err)
	}
	r.Report.Facts = append(r.Report.Facts, r.Contents.facts()...)
	r.Report.Images = r.Contents.Images

	// Only someone else's bundle, or the stand-in's, is an excuse for skipping a check.
	madeFromReal := r.Upstream != labUpstream && r.Report.result(bundleMade).Outcome == passed
	if madeFromReal && r.Contents.Features != defaultFeatures {
		return fmt.Errorf("it was made with every default Package and a test image, and has only %+v", r.Contents.Features)
	}
	return nil
}
