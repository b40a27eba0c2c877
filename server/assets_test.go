package server

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
)

func TestAnOfflineRackIsServedFromABundle(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t, "version: 4593.2.5", "version: current")
	path := filepath.Join(t.TempDir(), "rack.bundle")
	opts := BundleOptions{CacheDir: t.TempDir(), IPXEDir: r.opts.IPXEDir}
	sum, err := CreateBundle(t.Context(), r.edited().Rack, path, opts)
	must(t, err)

	r.opts.Offline, r.opts.IPXEDir = true, ""
	if script := r.start().script("w1"); strings.Contains(script, "kernel") {
		t.Errorf("with no assets, it got:\n%s", script)
	}
	bundle, err := os.Open(path)
	must(t, err)
	defer bundle.Close()
	_, err = r.ImportBundle(t.Context(), bundle, sum)
	must(t, err)
	assets, err := r.Assets(t.Context())
	must(t, err)
	if i := slices.IndexFunc(assets, func(a inventory.AssetStatus) bool { return !a.Ready }); i >= 0 || len(assets) < 10 {
		t.Errorf("got %+v", assets)
	}
	eventually(t, func() error {
		if script := r.script("w1"); !strings.Contains(script, "kernel") {
			return errors.New(script)
		}
		return nil
	})
	r.bootLive("w1", blank("A")).install()

	// The file still says "current", and that has been settled for good.
	r.stop()
	must(t, os.RemoveAll(filepath.Join(r.opts.DataDir, "assets")))
	r.start().api("GET", "/rack", "").want(t, 200, `"version":"4593.2.5"`)
	if plan, err := r.Plan(t.Context(), r.edited()); err != nil || len(plan.Changes) > 0 {
		t.Errorf("got %+v and %v", plan.Changes, err)
	}
}

func TestDoctorAsksTheUpstreams(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t, "1.34.3", "1.34.99")
	d, err := DiagnoseUpstreams(t.Context(), r.opts)
	must(t, err)
	for _, check := range d.Checks {
		if missing := strings.Contains(check.Name, "1.34.99"); missing != (check.Result == "fail") {
			t.Errorf("got %+v", check)
		}
	}
	if d.Failures != 5 || len(d.Checks) < 10 {
		t.Errorf("%d of %d checks failed", d.Failures, len(d.Checks))
	}

	// This network has no way out, so each default is named as unreachable.
	r.opts.RackFile = ""
	d, err = DiagnoseUpstreams(t.Context(), r.opts)
	if must(t, err); d.Failures != len(d.Checks) || !strings.Contains(d.Checks[0].Message, "stable.release.flatcar-linux.net") {
		t.Errorf("got %+v", d)
	}
}
