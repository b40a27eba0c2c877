package server

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/google/renameio/v2"

	"github.com/pilotlight/pilotlight/inventory"
)

// apply makes file the rack, and has the machines' ports follow it. If either
// cannot be done, neither is.
func (d *daemon) apply(file *inventory.RackFile) ([]inventory.Change, error) {
	d.applying.Lock()
	defer d.applying.Unlock()
	opened, err := d.ports.open(file.Rack)
	if err != nil {
		return nil, file.Locate(inventory.Problems{{Path: "network", Message: err.Error()}})
	}
	changes, err := d.store.Apply(file)
	if err != nil {
		opened.Close()
		return changes, err
	}
	d.ports.serve(opened, file.Rack.Network)
	d.logChanges(changes)
	return changes, nil
}

// preflightTimeout is what an upstream that drops packets can cost an apply.
const preflightTimeout = 5 * time.Second

// preflight warns of what a valid rack would wait for. None of it refuses the
// rack, since an upstream or a machine can be put right afterwards.
func (d *daemon) preflight(ctx context.Context, rack *inventory.Rack) []inventory.Problem {
	ctx, cancel := context.WithTimeout(ctx, preflightTimeout)
	defer cancel()
	var machineWarnings []inventory.Problem
	var wg sync.WaitGroup
	if d.Interface != "" {
		wg.Go(func() { machineWarnings = d.planner.Preflight(ctx, rack) })
	}
	assetWarnings := d.assets.Preflight(ctx, rack)
	wg.Wait()
	return append(assetWarnings, machineWarnings...)
}

// logChanges leaves the values out, since the platform's may be secret.
func (d *daemon) logChanges(changes []inventory.Change) {
	for _, c := range changes[:min(len(changes), 50)] {
		d.Log.Info("the rack has changed", "field", c.Field, "machines", fmt.Sprintf("%.200s", fmt.Sprint(c.Machines)), "effect", c.Effect)
	}
}

// notice is something to tell the operator for as long as the rack is the one that it is about.
type notice struct {
	rack *inventory.Rack
	text string
}

// ifChanged keeps a mere restart from undoing what has been applied through the API.
func (d *daemon) ifChanged(file *inventory.RackFile) *inventory.RackFile {
	if file == nil {
		return nil
	}
	for _, warning := range file.Warnings {
		d.Log.Warn(warning.String())
	}
	if !d.store.HasApplied(file) {
		return file
	}
	if changes, _ := d.store.Plan(file); len(changes) > 0 {
		d.notify("the rack has been changed through the API since %s was, and is kept; see `pilotlight apply --dry-run`", d.RackFile)
	}
	return nil
}

// applyFile lets an edited file win, but first saves what was applied through the API.
func (d *daemon) applyFile(file *inventory.RackFile) error {
	file.Consent.Prune = d.Prune
	var saved string
	if planned, _ := d.store.Plan(file); len(planned) > 0 && len(inventory.Refusals(planned)) == 0 && d.store.Edited() {
		saved = filepath.Join(d.DataDir, "replaced-"+time.Now().UTC().Format("20060102-150405")+".yaml")
		text, err := d.store.Rack().WithoutPasswords().YAML()
		if err == nil {
			err = renameio.WriteFile(saved, text, 0o600)
		}
		if err != nil {
			return fmt.Errorf("save the rack that %s would replace: %w", d.RackFile, err)
		}
	}
	changes, err := d.store.Apply(file)
	if err != nil {
		return err
	}
	if d.logChanges(changes); saved != "" {
		d.notify("%s has replaced a rack that was changed through the API; the old rack is in %s, without passwords", d.RackFile, saved)
	}
	return nil
}

// notify is called only while the daemon starts.
func (d *daemon) notify(format string, args ...any) {
	d.notice = notice{d.store.Rack(), fmt.Sprintf(format, args...)}
	d.Log.Warn(d.notice.text)
}
