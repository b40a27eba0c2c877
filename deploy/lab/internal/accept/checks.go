package accept

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
)

// What the report claims. The first two are checked before there is a rack.
const (
	bundleMade        = "a bundle is made"
	bundleRead        = "the bundle has Flatcar and Kubernetes"
	imported          = "an offline daemon imports it, and lacks nothing"
	installed         = "every machine netboots and is installed"
	booted            = "every machine boots from its disk"
	sshWorks          = "core logs in by SSH, to the bundle's Flatcar"
	nodesReady        = "every machine is a Ready Node of the bundle's Kubernetes"
	networkingReady   = "the Package " + networkingPackage + " is Ready"
	metalLBReady      = "the Package " + metalLBPackage + " is Ready"
	certManagerReady  = "the Package " + certManagerPackage + " is Ready"
	groupsReady       = "the Package " + groupsPackage + " is Ready"
	podsRun           = "pods run, and their logs can be read"
	serviceWorks      = "a pod reaches a Service by its name"
	podsCross         = "a pod reaches one on another machine"
	loadBalancerWorks = "a LoadBalancer Service answers on the LAN"
	groupAttached     = "a SecurityGroup finds its member"
	groupEnforced     = "the SecurityGroup admits one pod and shuts another out"
)

// emulationFactor stretches the timeouts, which are generous under KVM.
const emulationFactor = 4

// A check makes its claim come true, or finds that it is.
type check struct {
	claim   string
	after   []string // claims that must have passed
	needs   requirement
	timeout time.Duration
	do      func(context.Context, *session) error
}

// A requirement is something that not every rack has.
type requirement struct {
	met       func(*run) bool
	otherwise string
}

var (
	hasCilium      = requirement{func(r *run) bool { return r.Contents.Features.Cilium }, "the bundle has no Cilium, and the bridge network enforces nothing"}
	hasMetalLB     = requirement{func(r *run) bool { return r.Contents.Features.MetalLB }, "the bundle has no MetalLB"}
	hasCertManager = requirement{func(r *run) bool { return r.Contents.Features.CertManager }, "the bundle has no cert-manager"}
	hasTestImage   = requirement{func(r *run) bool { return r.Contents.Features.TestImage != "" }, "the bundle has no busybox; list one under its rack file's images"}
	hasTwoMachines = requirement{func(r *run) bool { return r.Machines > 1 }, "the rack has one machine"}
)

var checks = []check{
	{claim: imported, after: []string{bundleRead}, timeout: 10 * time.Minute, do: importBundle},
	// The firmware fetches 400 MB, and the installer unpacks 8 GB.
	{claim: installed, after: []string{imported}, timeout: 20 * time.Minute, do: install},
	{claim: booted, after: []string{installed}, timeout: 10 * time.Minute, do: bootFromDisk},
	{claim: sshWorks, after: []string{booted}, timeout: 3 * time.Minute, do: logIn},
	// No Node is Ready before the pod network is.
	{claim: nodesReady, after: []string{booted}, timeout: 20 * time.Minute, do: awaitNodes},

	{claim: networkingReady, after: []string{nodesReady}, timeout: 10 * time.Minute, do: packageReady(networkingPackage)},
	{claim: metalLBReady, after: []string{nodesReady}, needs: hasMetalLB, timeout: 10 * time.Minute, do: packageReady(metalLBPackage)},
	{claim: certManagerReady, after: []string{nodesReady}, needs: hasCertManager, timeout: 10 * time.Minute,
		do: packageReady(certManagerPackage)},
	{claim: groupsReady, after: []string{nodesReady}, timeout: 10 * time.Minute, do: packageReady(groupsPackage)},

	{claim: podsRun, after: []string{nodesReady}, needs: hasTestImage, timeout: 5 * time.Minute, do: startPods},
	{claim: serviceWorks, after: []string{podsRun}, timeout: 3 * time.Minute, do: onPods(workloads.serviceAnswers)},
	{claim: podsCross, after: []string{podsRun}, needs: hasTwoMachines, timeout: 3 * time.Minute, do: onPods(workloads.clientReachesWeb)},
	{claim: loadBalancerWorks, after: []string{podsRun, metalLBReady}, needs: hasMetalLB, timeout: 3 * time.Minute,
		do: onPods(workloads.loadBalancerAnswers)},
	{claim: groupAttached, after: []string{podsRun, groupsReady}, timeout: 3 * time.Minute, do: onPods(workloads.attachGroup)},
	{claim: groupEnforced, after: []string{groupAttached}, needs: hasCilium, timeout: 5 * time.Minute, do: onPods(workloads.groupIsEnforced)},
}

// A session is a run that has a rack.
type session struct {
	*run
	lab  *rack.Rack
	pods workloads
}

// runChecks goes on after a failure, with every check that does not depend on it.
func (s *session) runChecks(ctx context.Context, checks []check) {
	for _, c := range checks {
		if reason := s.reasonToSkip(c); reason != "" {
			s.Report.skip(c.claim, reason)
			continue
		}
		timeout := c.timeout
		if s.Accel == accelTCG {
			timeout *= emulationFactor
		}
		s.Report.attempt(c.claim, func() error {
			ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("not within %s", timeout))
			defer cancel()
			return c.do(ctx, s)
		})
		if ctx.Err() != nil && s.Report.result(c.claim).Outcome == failed {
			return
		}
	}
}

func (r *run) reasonToSkip(c check) string {
	if c.needs.met != nil && !c.needs.met(r) {
		return c.needs.otherwise
	}
	for _, claim := range c.after {
		switch earlier := r.Report.result(claim); earlier.Outcome {
		case passed:
		case skipped:
			return earlier.Detail
		default:
			return fmt.Sprintf("%q failed", claim)
		}
	}
	return ""
}

// eventually repeats try until it passes, or the check's time is up.
func eventually(ctx context.Context, try func(context.Context) error) error {
	return rack.Eventually(ctx, math.MaxInt64, func(ctx context.Context) error {
		// A connection to a machine that is starting over may never end.
		ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
		defer cancel()
		return try(ctx)
	})
}

// expect judges a call that should have printed want.
func expect(got string, err error, want string) error {
	if err == nil && got != want {
		return fmt.Errorf("got %q, want %q", got, want)
	}
	return err
}
