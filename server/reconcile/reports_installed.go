package reconcile

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// These are well beyond an honest report, and bound the metrics that one can cause.
const (
	maxCertificates = 24
	maxFactBytes    = 64
	maxServersBytes = 1024
	maxPullFailures = 32
)

func (c *Call) recordOnDisk(state lifecycle.State, report protocol.Report) error {
	// Only a finished install carries the key to the disk, so this is proof of
	// one, even if the machine lost power before it could say so.
	if !state.Installed() {
		if err := c.recordInstalled(state); err != nil {
			return err
		}
	}
	if report.Started || state.DiskBootAt.IsZero() {
		err := c.update(inventory.EventDiskBoot, "running from its disk", func(state *lifecycle.State) {
			state.DiskBootAt, state.AgentVersion = time.Now().UTC(), versionOf(report)
		})
		if err != nil {
			return err
		}
	}
	if err := c.recordRunning(state, report.Running); err != nil {
		return err
	}
	if report.InEtcd && !state.InEtcd && state.Has(inventory.DutyEtcd) {
		err := c.update(inventory.EventMembership, "etcd has been started", func(state *lifecycle.State) {
			state.InEtcd, state.Failures = true, 0
		})
		if err != nil {
			return err
		}
	}
	if report.InCluster == state.InCluster {
		return nil
	}
	message := "kubeadm has finished"
	if !report.InCluster {
		message = "it is no longer in a cluster"
	}
	return c.update(inventory.EventMembership, message, func(state *lifecycle.State) {
		state.InCluster, state.Failures = report.InCluster, 0
	})
}

func (c *Call) recordRunning(state lifecycle.State, reported *inventory.Running) error {
	if reported == nil {
		return nil
	}
	running, err := checkRunning(*reported)
	if err != nil {
		return err
	}
	running.Certificates = append(running.Certificates, inventory.Certificate{
		Name: inventory.AgentCertificate, NotBefore: c.certificate.NotBefore.UTC(), NotAfter: c.certificate.NotAfter.UTC(),
	})
	was := state.Running.OS
	if was == "" || was == running.OS {
		return c.Store.Amend(c.Name, c.whileEnrolled(func(state *lifecycle.State) { state.Running = running }))
	}
	message := fmt.Sprintf("it has booted Flatcar %s, and ran %s before", running.OS, was)
	// Flatcar also goes back by itself, at any boot until it has marked the new release as good.
	rolledBack := was == c.Store.Rack().OS.Version
	if rolledBack {
		message = fmt.Sprintf("Flatcar %s was rolled back to %s", was, running.OS)
	}
	return c.update(inventory.EventRunning, message, func(state *lifecycle.State) {
		if state.Running = running; rolledBack {
			state.Setback = &inventory.Setback{Kind: inventory.ChoreUpgrade, Reason: message, Time: time.Now().UTC()}
		}
	})
}

// checkRunning keeps only what an agent has a say in.
func checkRunning(r inventory.Running) (inventory.Running, error) {
	facts, reported := []string{r.OS, r.Kubernetes, r.Kubeadm, r.Containerd, r.Agent, r.BootID}, r.Certificates
	r.Certificates, r.RestoreError = nil, firstLine(r.RestoreError)
	r.PullFailures = slices.Clone(r.PullFailures[:min(len(r.PullFailures), maxPullFailures)])
	for i, failure := range r.PullFailures {
		r.PullFailures[i] = inventory.PullFailure{Image: firstLine(failure.Image), Error: firstLine(failure.Error)}
	}
	r.Sysexts = r.Sysexts.Clipped()
	for _, c := range reported[:min(len(reported), maxCertificates)] {
		taken := func(other inventory.Certificate) bool { return other.Name == c.Name }
		if facts = append(facts, c.Name); c.Name != inventory.AgentCertificate && !slices.ContainsFunc(r.Certificates, taken) {
			r.Certificates = append(r.Certificates, inventory.Certificate{Name: c.Name, NotBefore: c.NotBefore.UTC(), NotAfter: c.NotAfter.UTC()})
		}
	}
	if len(r.EtcdServers) > maxServersBytes || slices.ContainsFunc(facts, func(fact string) bool { return len(fact) > maxFactBytes }) {
		return r, fmt.Errorf("%w: a version or a name is longer than %d bytes", protocol.ErrBadRequest, maxFactBytes)
	}
	return r, nil
}

// firstLine leaves out the rest of a program's output, which read-only callers may not see.
func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return fmt.Sprintf("%.400s", line)
}

// recordUpkeep leaves it to the stage engine to judge how a chore's step has ended.
func (c *Call) recordUpkeep(result protocol.Result) error {
	switch {
	case result.Step == protocol.Reissue && result.Error != "":
		return c.update(inventory.EventConfigured, "cannot renew its agent's certificate: "+result.Error, nil)
	case result.Step == protocol.Reissue:
		return c.update(inventory.EventConfigured, "its agent's certificate is renewed", nil)
	}
	return c.Store.Amend(c.Name, c.whileEnrolled(func(state *lifecycle.State) {
		if state.Chore.Gave(result.ID) {
			state.Chore.Stepped, state.Chore.StepError = true, fmt.Sprintf("%.4000s", result.Error)
		}
	}))
}

// recordConfigured notes a result once, although the step is repeated at each start of the agent.
func (c *Call) recordConfigured(state lifecycle.State, report protocol.Report) error {
	digest, message := report.Configured, "it is configured as the rack file says"
	if failure := report.Result.Error; failure != "" {
		digest, message = "", "cannot configure it: "+failure
	} else if state.Configured == digest && len(report.Result.KeptSysctls) == 0 {
		return nil
	}
	if kept := report.Result.KeptSysctls; len(kept) > 0 {
		message += fmt.Sprintf("; these sysctls were removed, but keep their values until its next boot: %.300s", strings.Join(kept, ", "))
	}
	return c.update(inventory.EventConfigured, message, func(state *lifecycle.State) {
		state.Configured, state.Unconfigured = digest, fmt.Sprintf("%.300s", report.Result.Error)
	})
}
