package machineapi

import (
	"fmt"
	"net/http"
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

// dismissal returns the one answer that is left for a system which has been taken out of the cluster.
func (s session) dismissal(report protocol.Report) (protocol.Step, bool) {
	state := s.Store.State(s.name)
	if report.Live || s.key != state.DismissedKey {
		return idle, false
	}
	// Unless its own hardware is to be installed again, it must let go of the address.
	m, _ := s.Store.Machine(s.name)
	if state.Phase == inventory.PhaseNew && slices.Contains(m.MACs, state.BootMAC) {
		return protocol.Step{Kind: protocol.Yield, Status: "replaced: boot it from the network"}, true
	}
	return protocol.Step{Kind: protocol.Leave, Status: string(inventory.PhaseRetired)}, true
}

// reissue returns a new certificate for an agent whose own ends before the authority does.
func (s session) reissue(report protocol.Report) (protocol.Step, bool) {
	justTried := report.Result != nil && report.Result.Step == protocol.Reissue
	if report.Running == nil || justTried || !s.certificate.NotAfter.Before(s.Authority.Certificate().NotAfter) {
		return idle, false
	}
	certificate, err := s.Authority.SignAgent(s.name, s.certificate.PublicKey)
	return protocol.Step{
		Kind: protocol.Reissue, Identity: protocol.Identity{Certificate: certificate, CA: string(s.Authority.PEM())},
	}, err == nil
}

func (s session) recordRunning(state lifecycle.State, reported *inventory.Running) error {
	if reported == nil {
		return nil
	}
	running, err := checkRunning(*reported)
	if err != nil {
		return err
	}
	running.Certificates = append(running.Certificates, inventory.Certificate{
		Name: inventory.AgentCertificate, NotBefore: s.certificate.NotBefore.UTC(), NotAfter: s.certificate.NotAfter.UTC(),
	})
	was := state.Running.OS
	if was == "" || was == running.OS {
		return s.Store.Amend(s.name, s.whileEnrolled(func(state *lifecycle.State) { state.Running = running }))
	}
	message := fmt.Sprintf("it has booted Flatcar %s, and ran %s before", running.OS, was)
	// Flatcar also goes back by itself, at any boot until it has marked the new release as good.
	rolledBack := was == s.Store.Rack().OS.Version
	if rolledBack {
		message = fmt.Sprintf("Flatcar %s was rolled back to %s", was, running.OS)
	}
	return s.update(inventory.EventRunning, message, func(state *lifecycle.State) {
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
		return r, fmt.Errorf("%w: a version or a name is longer than %d bytes", errBadRequest, maxFactBytes)
	}
	return r, nil
}

// firstLine leaves out the rest of a program's output, which read-only callers may not see.
func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return fmt.Sprintf("%.400s", line)
}

// recordUpkeep leaves it to the reconcile loop to judge how a chore's step has ended.
func (s session) recordUpkeep(result protocol.Result) error {
	switch {
	case result.Step == protocol.Reissue && result.Error != "":
		return s.update(inventory.EventConfigured, "cannot renew its agent's certificate: "+result.Error, nil)
	case result.Step == protocol.Reissue:
		return s.update(inventory.EventConfigured, "its agent's certificate is renewed", nil)
	}
	return s.Store.Amend(s.name, s.whileEnrolled(func(state *lifecycle.State) {
		if state.Chore.StepID() == result.ID {
			state.Chore.Stepped, state.Chore.StepError = true, fmt.Sprintf("%.4000s", result.Error)
		}
	}))
}

// serveSnapshot gives all the cluster's data to a machine that holds it already, and only while that is being restored.
func (a *API) serveSnapshot(w http.ResponseWriter, r *http.Request) {
	s, err := a.session(r)
	rack, m, state := a.Store.Rack(), inventory.Machine{}, lifecycle.State{}
	if err == nil {
		m, state, err = s.load()
	}
	if err != nil || state.Chore.Kind != inventory.ChoreRestore || !lifecycle.HoldsEtcd(rack.Topology(), state) ||
		!lifecycle.MayHaveKeys(rack, m, state) {
		http.Error(w, "only a member of etcd that is being restored gets a snapshot", http.StatusForbidden)
		return
	}
	file, err := a.Snapshot(state.Chore.Snapshot)
	if err != nil {
		a.reply(w, nil, err)
		return
	}
	defer file.Close()
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Hour))
	http.ServeContent(w, r, "", time.Time{}, file)
}
