package server

import (
	"context"
	"fmt"
	"sync"
	"time"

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

// preflightLimit is what an upstream that drops packets can cost an apply.
const preflightLimit = 5 * time.Second

// preflight warns of what a valid rack would wait for. None of it refuses the
// rack, since an upstream or a machine can be put right afterwards.
func (d *daemon) preflight(ctx context.Context, rack *inventory.Rack) []inventory.Problem {
	ctx, cancel := context.WithTimeout(ctx, preflightLimit)
	defer cancel()
	var ofMachines []inventory.Problem
	var beside sync.WaitGroup
	if d.Interface != "" {
		beside.Go(func() { ofMachines = d.planner.Preflight(ctx, rack) })
	}
	ofAssets := d.assets.Preflight(ctx, rack)
	beside.Wait()
	return append(ofAssets, ofMachines...)
}

// logChanges leaves the values out, since the platform's may be secret.
func (d *daemon) logChanges(changes []inventory.Change) {
	for _, c := range changes[:min(len(changes), 50)] {
		d.Log.Info("the rack has changed", "field", c.Field, "machines", fmt.Sprintf("%.200s", fmt.Sprint(c.Machines)), "effect", c.Effect)
	}
}
