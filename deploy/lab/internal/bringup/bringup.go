// Package bringup times a rack from power-on to Ready, beside flatcar-install and bare kubeadm on
// the same nodes. deploy/lab/README.md gives the method.
package bringup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/scenario"
)

const (
	controlPlanes = 3
	// apiPort leaves 6443 to the API servers, beside HAProxy.
	apiPort = 8443
	// limit only turns a hang into a failure.
	limit = 45 * time.Minute
)

// A Course is a rack, and one way to make it a cluster.
type Course struct {
	Name     string
	machines int
	run      func(context.Context, *rack.Rack) (Timing, error)
}

var (
	ours = Course{"Pilotlight, 5 machines", 5, func(ctx context.Context, r *rack.Rack) (Timing, error) {
		start, cpuBefore := time.Now(), busyTime()
		released, err := installTogether(ctx, r, func() {})
		if err != nil {
			return Timing{}, err
		}
		timing, err := converge(ctx, r, start, cpuBefore)
		timing.DiskBoot = released.Sub(start)
		return timing, err
	}}
	bare = Course{"flatcar-install and kubeadm, 5 machines", 5, bareKubeadm}
	full = Course{"Pilotlight, 40 machines", 40, func(ctx context.Context, r *rack.Rack) (Timing, error) {
		start, cpuBefore := time.Now(), busyTime()
		r.PowerOn(ctx, r.Machines...)
		return converge(ctx, r, start, cpuBefore)
	}}

	// Courses are all that there are.
	Courses = []Course{ours, bare, full}
)

// Scenario runs the course, and writes its Timing to a file as JSON.
func (c Course) Scenario(result string) scenario.Scenario {
	var plan rack.Plan
	for i := range c.machines {
		slot := rack.Slot{Name: fmt.Sprintf("w%d", i+1-controlPlanes), Roles: []string{"worker"}}
		if i < controlPlanes {
			// Among 40 equals on a few cores, etcd would have no time to keep its leader.
			slot = rack.Slot{Name: fmt.Sprintf("cp%d", i+1), Roles: []string{"control-plane", "load-balancer"}, Favoured: c.machines > 5}
		}
		plan = append(plan, slot)
	}
	return scenario.Scenario{Name: c.Name, Plan: plan, Peers: true, Steps: func(ctx context.Context, r *rack.Rack) []scenario.Step {
		return []scenario.Step{
			{Claim: "the appliance has its assets", Do: func() error { return prepare(ctx, r) }},
			{Claim: "every Node is Ready", Do: func() error {
				ctx, cancel := context.WithTimeout(ctx, limit)
				defer cancel()
				timing, err := c.run(ctx, r)
				if err != nil {
					return err
				}
				encoded, err := json.Marshal(timing)
				return errors.Join(err, os.WriteFile(result, encoded, 0o600))
			}},
		}
	}}
}

func prepare(ctx context.Context, r *rack.Rack) error {
	err := r.Edit(
		rack.SetEndpoint(fmt.Sprintf("%s:%d", rack.Endpoint.Addr(), apiPort)),
		rack.Edit{Old: "disabledPackages: [", New: "disabledPackages: [cozystack.securitygroup-controller, "}, // Bare kubeadm has only a pod network.
	)
	if err != nil {
		return err
	}
	if _, err := r.Pilotlight(ctx, "apply", "-f", r.File()); err != nil {
		return err
	}
	return r.AwaitAssets(ctx)
}

// installTogether powers the machines on, and holds each at the restart that ends
// its install. Once all are there it calls between, and lets them go at one moment.
func installTogether(ctx context.Context, r *rack.Rack, between func()) (released time.Time, err error) {
	arrived, release := make(chan struct{}, len(r.Machines)), make(chan struct{})
	defer close(release)
	for _, m := range r.Machines {
		m.BeforeRestart = sync.OnceFunc(func() {
			arrived <- struct{}{}
			<-release
		})
	}
	r.PowerOn(ctx, r.Machines...)
	for range r.Machines {
		select {
		case <-arrived:
		case <-ctx.Done():
			return released, fmt.Errorf("not every machine has been installed: %w", context.Cause(ctx))
		}
	}
	between()
	return time.Now(), nil
}

// busyTime returns how long the host's cores have worked since it started, for anyone.
func busyTime() time.Duration {
	const tick = 10 * time.Millisecond
	var user, nice, system, idle, waiting, interrupts, deferred time.Duration
	text, _ := os.ReadFile("/proc/stat")
	_, _ = fmt.Sscanf(string(text), "cpu %d %d %d %d %d %d %d", &user, &nice, &system, &idle, &waiting, &interrupts, &deferred)
	return (user + nice + system + interrupts + deferred) * tick
}
