package bringup

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
)

// converge waits, and does nothing else, until the daemon has made every machine
// ready. The times are those on the machines' timelines.
func converge(ctx context.Context, r *rack.Rack, start time.Time, cpuBefore time.Duration) (timing Timing, err error) {
	// Unlike Rack.Await, this sits a failure out, since recovering is the daemon's job.
	err = rack.Eventually(ctx, limit, func(ctx context.Context) error {
		statuses, err := r.MachineStatuses(ctx)
		for _, m := range r.Machines {
			if s := statuses[m.Name]; err == nil && s.Phase != "ready" {
				return fmt.Errorf("%s is in phase %q: %s", m.Name, s.Phase, s.Message)
			}
		}
		return err
	})
	if err != nil {
		return timing, err
	}
	cpu := busyTime() - cpuBefore
	var timelines [][]rack.Entry
	for _, m := range r.Machines {
		timeline, err := r.Timeline(ctx, m)
		if err != nil {
			return timing, err
		}
		timelines = append(timelines, timeline)
	}
	timing = timingOf(timelines, start)
	timing.CPU = cpu
	return timing, confirmReady(ctx, r)
}

func timingOf(timelines [][]rack.Entry, start time.Time) (t Timing) {
	for _, timeline := range timelines {
		for _, entry := range timeline {
			switch at := entry.Time.Sub(start); entry.Event {
			case "installed":
				t.DiskBoot = max(t.DiskBoot, at)
			case "membership":
				if t.Initialised == 0 || at < t.Initialised {
					t.Initialised = at
				}
				t.Joined = max(t.Joined, at)
			case "ready":
				t.Ready = max(t.Ready, at)
			case "failed":
				t.Failures++
			}
		}
	}
	return t
}

// confirmReady asks the cluster itself.
func confirmReady(ctx context.Context, r *rack.Rack) error {
	if err := r.FetchKubeconfig(ctx); err != nil {
		return err
	}
	return allReady(len(r.Machines))(r.Kubectl(ctx, "get", "nodes", readiness))
}

const readiness = `--output=jsonpath={.items[*].status.conditions[?(@.type=="Ready")].status}`

func allReady(nodes int) func(statuses string, err error) error {
	return func(statuses string, err error) error {
		if err == nil && strings.Count(statuses, "True") != nodes {
			return fmt.Errorf("%d Nodes should be Ready, and the cluster says %q", nodes, statuses)
		}
		return err
	}
}
