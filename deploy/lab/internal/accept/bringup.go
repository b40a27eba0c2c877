package accept

import (
	"context"
	"errors"
	"fmt"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
)

func importBundle(ctx context.Context, s *session) error {
	if err := s.lab.StartDaemon(ctx); err != nil {
		return err
	}
	// It fails if the rack then lacks anything.
	_, err := s.lab.Pilotlight(ctx, "bundle", "import", s.Bundle, "--sha256", s.Contents.SHA256)
	return err
}

func install(ctx context.Context, s *session) error {
	// The machines outlive the check, and an interrupt, so that they can be asked what went wrong.
	s.lab.PowerOn(context.WithoutCancel(ctx), s.lab.Machines...)
	return s.awaitMachines(ctx, func(status rack.MachineStatus) bool { return !status.InstalledAt.IsZero() })
}

func bootFromDisk(ctx context.Context, s *session) error {
	return s.awaitMachines(ctx, rack.BootedFromDisk)
}

func logIn(ctx context.Context, s *session) error {
	return eventually(ctx, func(ctx context.Context) error {
		for _, m := range s.lab.Machines {
			got, err := s.lab.SSH(ctx, m, `. /etc/os-release && echo "$(uname -n) $VERSION_ID"`)
			if err := expect(got, err, m.Name+" "+s.Contents.Versions.Flatcar); err != nil {
				return err
			}
		}
		return nil
	})
}

func awaitNodes(ctx context.Context, s *session) error {
	if err := s.awaitMachines(ctx, rack.Phase("ready")); err != nil {
		return err
	}
	if err := s.lab.FetchKubeconfig(ctx); err != nil {
		return err
	}
	return eventually(ctx, func(ctx context.Context) error {
		for _, m := range s.lab.Machines {
			got, err := s.lab.Kubectl(ctx, "get", "node", m.Name,
				`--output=jsonpath={.status.conditions[?(@.type=="Ready")].status} {.status.nodeInfo.kubeletVersion}`)
			if err := expect(got, err, "True v"+s.Contents.Versions.Kubernetes); err != nil {
				return fmt.Errorf("node %s: %w", m.Name, err)
			}
		}
		return nil
	})
}

// awaitMachines waits out a failed step, since the daemon tries it again, but has the report mention it.
func (s *session) awaitMachines(ctx context.Context, goal rack.Goal) error {
	return eventually(ctx, func(ctx context.Context) error {
		statuses, err := s.lab.MachineStatuses(ctx)
		if err != nil {
			return err
		}
		var behind []error
		for _, m := range s.lab.Machines {
			status := statuses[m.Name]
			if status.Phase == "failed" {
				s.Report.note(m.Name + " failed on the way: " + status.Message)
			}
			if !goal(status) {
				why := fmt.Sprintf("%s is in phase %q: %s", m.Name, status.Phase, status.Message)
				if d := status.Diagnosis; d.Cause != "" {
					why += fmt.Sprintf("; %s: %s", d.Cause, d.Reason)
				}
				behind = append(behind, errors.New(why))
			}
		}
		return errors.Join(behind...)
	})
}

func packageReady(name string) func(context.Context, *session) error {
	return func(ctx context.Context, s *session) error {
		return s.pods.awaitCondition(ctx, "packages.cozystack.io/"+name, "Ready")
	}
}
