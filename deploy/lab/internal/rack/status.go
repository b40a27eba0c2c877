package rack

import (
	"context"
	"fmt"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/progress"
)

// MachineStatus is the daemon's view of a machine.
type MachineStatus struct {
	Phase, Message string
	Installs       int // how many have begun
	InstalledAt    time.Time
	DiskBootAt     time.Time
	Running        struct{ OS, Kubernetes string }
	Drift          []string
	Chore          struct{ Kind string }
	PullFailures   []struct{ Image, Error string }
	Overdue        bool
	Diagnosis      Diagnosis // zero unless it is stuck
}

// A Diagnosis says why a machine is stuck.
type Diagnosis struct{ Cause, Step, Reason, Next string }

// Status is the daemon's view of its assets, the cluster and the platform.
type Status struct {
	Assets []struct {
		Name, Message string
		Ready         bool
	}
	Cluster struct {
		Ready   bool
		Message string
	}
	Platform struct {
		Deployed bool
		Message  string
	}
}

// Status asks the daemon about the cluster and the platform.
func (r *Rack) Status(ctx context.Context) (Status, error) {
	var status Status
	err := r.get(ctx, "status", &status)
	return status, err
}

// MachineStatuses asks the daemon about every machine, by name.
func (r *Rack) MachineStatuses(ctx context.Context) (map[string]MachineStatus, error) {
	var list struct {
		Items []struct {
			Name   string
			Status MachineStatus
		}
	}
	if err := r.get(ctx, "machines", &list); err != nil {
		return nil, err
	}
	statuses := map[string]MachineStatus{}
	for _, item := range list.Items {
		statuses[item.Name] = item.Status
	}
	return statuses, nil
}

// An Entry is one line of a timeline.
type Entry struct {
	Time           time.Time
	Event, Message string
}

// Timeline returns what has happened to m.
func (r *Rack) Timeline(ctx context.Context, m Machine) ([]Entry, error) {
	var list struct{ Items []Entry }
	err := r.get(ctx, "machines/"+m.Name+"/timeline", &list)
	return list.Items, err
}

// AwaitAssets waits until the daemon has all that the rack needs.
func (r *Rack) AwaitAssets(ctx context.Context) error {
	return Eventually(ctx, 5*time.Minute, func(ctx context.Context) error {
		status, err := r.Status(ctx)
		for _, asset := range status.Assets {
			if !asset.Ready {
				return fmt.Errorf("%s: %s", asset.Name, asset.Message)
			}
		}
		return err
	})
}

// A Goal is a state that a machine should reach.
type Goal func(MachineStatus) bool

// Phase is the goal of being in the named phase.
func Phase(name string) Goal { return func(s MachineStatus) bool { return s.Phase == name } }

// BootedFromDisk is the goal of having reported from the installed system.
func BootedFromDisk(s MachineStatus) bool { return !s.DiskBootAt.IsZero() }

// Await waits until all the machines are at goal. It gives up on a machine that fails.
func (r *Rack) Await(ctx context.Context, limit time.Duration, goal Goal, machines ...Machine) error {
	return Eventually(ctx, limit, func(ctx context.Context) error {
		statuses, err := r.MachineStatuses(ctx)
		if err != nil {
			return err
		}
		var behind error
		for _, m := range machines {
			if s := statuses[m.Name]; !goal(s) {
				behind = fmt.Errorf("%s is in phase %q: %s", m.Name, s.Phase, s.Message)
				if s.Phase == "failed" {
					return Hopeless(behind)
				}
			}
		}
		return behind
	})
}

// Narrate prints each change of a machine's phase until ctx ends.
func (r *Rack) Narrate(ctx context.Context) {
	phases := map[string]string{}
	for ; ctx.Err() == nil; time.Sleep(pollInterval) {
		statuses, _ := r.MachineStatuses(ctx) // the daemon may be down on purpose
		for _, m := range r.Machines {
			if s, ok := statuses[m.Name]; ok && s.Phase != phases[m.Name] {
				phases[m.Name] = s.Phase
				progress.Printf("    %-4s %-10s %s", m.Name, s.Phase, s.Message)
			}
		}
	}
}
