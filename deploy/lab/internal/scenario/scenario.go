// Package scenario holds the stories that the lab acts out. To add one, write a
// Scenario in a file of its own and list it in Tests.
package scenario

import (
	"context"
	"fmt"
	"strings"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/progress"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/supplies"
)

// A Scenario is a rack, and what should happen to it.
type Scenario struct {
	Name string
	Plan rack.Plan
	// Settings replace the rack file's network section, and may add others.
	Settings string
	// These are as in supplies.Needs.
	Addons, Peers, Pullers, KernelOnly bool
	Updates, Released                  bool
	KubernetesVersions                 []string
	OSVersion                          string
	// Steps gets the rack with its daemon running and its machines off.
	Steps func(context.Context, *rack.Rack) []Step
}

// A Step makes its claim come true, or finds that it is.
type Step struct {
	Claim string
	Do    func() error
}

// Tests are the end-to-end tests.
var Tests = []Scenario{
	vm, disks, kexec, recovery, bond, cluster, single, small, ha, five, dedicated, outside, platform, addons, airgap, firmware, proxy,
	proxyInstall, dhcpNone, clients, stuck, stuckVM,
	lts, badInstall, offline, offlineStacked,
	upgrade, badUpgrade, reconfigure, inherited, forty, extensions, operate, scan,
	replace, erase, certs, etcdUpkeep, lostQuorum, deb, appliance, tortureTest,
}

// Needs returns the supplies that the scenario calls for.
func (s Scenario) Needs() supplies.Needs {
	needs := s.Plan.Needs()
	needs.Addons, needs.Peers, needs.KernelOnly, needs.OSVersion = s.Addons, s.Peers, s.KernelOnly, s.OSVersion
	needs.Pullers, needs.Updates, needs.Released, needs.KubernetesVersions = s.Pullers, s.Updates, s.Released, s.KubernetesVersions
	return needs
}

// Play takes the steps in order, up to the first that fails.
func (s Scenario) Play(ctx context.Context, r *rack.Rack) error {
	for _, step := range s.Steps(ctx, r) {
		if err := step.Do(); err != nil {
			return fmt.Errorf("%s: %w", step.Claim, err)
		}
		progress.Printf("ok  %s", step.Claim)
	}
	return nil
}

// prints returns a judge for a call that should print want.
func prints(want string) func(got string, err error) error {
	return func(got string, err error) error {
		if err == nil && got != want {
			return fmt.Errorf("got %q, want %q", got, want)
		}
		return err
	}
}

// contains returns a judge for a call that should print each of wants, among other things.
func contains(wants ...string) func(got string, err error) error {
	return func(got string, err error) error {
		for _, want := range wants {
			if err == nil && !strings.Contains(got, want) {
				return fmt.Errorf("%q is not in %q", want, got)
			}
		}
		return err
	}
}

// failsWith returns a judge for a call that should fail, and give reason.
func failsWith(reason string) func(got string, err error) error {
	return func(got string, err error) error {
		if err == nil {
			return fmt.Errorf("got %q, want an error with %q", got, reason)
		}
		return contains(reason)(err.Error(), nil)
	}
}

// installedOnce checks that exactly one install has begun on each machine.
func installedOnce(ctx context.Context, r *rack.Rack) error {
	statuses, err := r.MachineStatuses(ctx)
	if err != nil {
		return err
	}
	for _, m := range r.Machines {
		if s := statuses[m.Name]; s.Installs != 1 || s.InstalledAt.IsZero() {
			return fmt.Errorf("%s has the status %+v", m.Name, s)
		}
	}
	return nil
}
