package server

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/server/client"
)

// newFlatcarRack has no Kubernetes, so that its machines can be upgraded with no cluster to ask.
func newFlatcarRack(t *testing.T) *testRack {
	r := newRack(t, "kubernetes:\n  version: 1.34.3\n  endpoint: 192.0.2.10\n", "")
	text, err := os.ReadFile(r.opts.RackFile)
	must(t, err)
	must(t, os.WriteFile(r.opts.RackFile, bytes.TrimSuffix(text, []byte(builtInPlatform)), 0o600))
	return r
}

// running boots an installed machine, with an agent of another build.
func (m *testMachine) running() *testMachine {
	m.report = protocol.Report{Started: true, Running: &inventory.Running{OS: "4593.2.5", Agent: "old", BootID: "first"}}
	m.expectWait(inventory.PhaseInstalled, "running from its disk")
	m.report.Started = false
	return m
}

// perform waits for a chore's step of that kind, and will report its success.
func (m *testMachine) perform(kind protocol.StepKind) protocol.Step {
	t := m.rack.t
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); {
		step, err := m.next(t.Context())
		if must(t, err); step.Kind == kind {
			m.report.Result = &protocol.Result{Step: kind, ID: step.ID}
			return step
		} else if m.report.Result = nil; step.Kind != protocol.Idle {
			t.Fatalf("got the step %q, not %q", step.Kind, kind)
		}
	}
	t.Fatalf("no step %q; it is %+v", kind, m.rack.status(m.config.Machine))
	return protocol.Step{}
}

// standBy keeps calling, through restarts of the daemon, and must get no step.
func (m *testMachine) standBy() {
	ctx, cancel := context.WithCancel(m.rack.t.Context())
	done := make(chan struct{})
	m.rack.t.Cleanup(func() { cancel(); <-done })
	go func() {
		defer close(done)
		for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			if step, err := m.next(ctx); err == nil && step.Kind != protocol.Idle {
				m.rack.t.Errorf("%s was given the step %q", m.config.Machine, step.Kind)
			}
		}
	}()
}

func TestAnUpgradeResumesAndHaltsAtARollback(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newFlatcarRack(t).start()
	first := r.bootLive("cp1", blank(pinnedSerial)).install().running()
	r.bootLive("w1", blank("A")).install().running().standBy()
	stale, err := r.PlanUpgrade(t.Context())
	must(t, err)

	must(t, r.apply("4593.2.5", "4593.2.6"))
	var plan inventory.UpgradePlan
	eventually(t, func() (err error) {
		if plan, err = r.PlanUpgrade(t.Context()); len(plan.Blockers) > 0 {
			return fmt.Errorf("blocked by %s", plan.Blockers)
		}
		return err
	})
	if got := fmt.Sprint(plan.Pending); len(plan.Pending) != 2 || !strings.Contains(got, "Flatcar 4593.2.5 → 4593.2.6") {
		t.Fatalf("the plan is %s", got)
	}
	_, err = r.StartUpgrade(t.Context(), stale, inventory.UpgradeOptions{})
	wantError(t, err, "changed since the upgrade was planned")
	_, err = r.StartUpgrade(t.Context(), plan, inventory.UpgradeOptions{})
	must(t, err)

	first.report.Running.Agent = first.perform(protocol.ReplaceAgent).Agent.SHA256
	first.perform(protocol.Prepare)
	lost := first.perform(protocol.UpdateOS)
	wantError(t, r.apply("4593.2.5", "4593.2.7"), "while cp1 is being upgraded")

	// The step is lost, as the daemon dies.
	first.report.Result = nil
	if r.start(); !reflect.DeepEqual(first.perform(protocol.UpdateOS).Update, lost.Update) {
		t.Error("the step was not repeated")
	}
	first.perform(protocol.Restart)
	first.report.Result, first.report.Running.BootID = nil, "second"
	first.expectWait(inventory.PhaseFailed, "4593.2.6 was rolled back")
	r.awaitCause("cp1", inventory.CauseUpgradeFailed)
	eventually(t, func() error {
		if u, err := r.UpgradeStatus(t.Context()); err != nil || u.State != inventory.UpgradeHalted || !strings.HasPrefix(u.Reason, "cp1: ") || len(u.Pending) != 2 {
			return fmt.Errorf("got %+v, %w", u, err)
		}
		return nil
	})
}

func TestAMachineThatLeavesIsToldToStop(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newFlatcarRack(t).start()
	_, err := r.Replace(t.Context(), "w1", client.LeaveOptions{})
	wantError(t, err, "not installed")
	old := r.bootLive("w1", blank("A")).install().running()
	_, err = r.Replace(t.Context(), "w1", client.LeaveOptions{Disk: new(blank("B"))})
	wantError(t, err, "no longer the target disk")

	_, err = r.Replace(t.Context(), "w1", client.LeaveOptions{Disk: r.status("w1").Disk})
	must(t, err)
	r.await("w1", inventory.PhaseNew, "it has left the cluster")
	old.expect(protocol.Yield)
	successor := r.bootLive("w1", used("A")).install().running()
	old.expect(protocol.Leave) // Had it been on other hardware, it would now hold the successor's address.

	_, err = r.Remove(t.Context(), "w1", client.LeaveOptions{})
	must(t, err)
	r.await("w1", inventory.PhaseRetired, "can be dropped")
	successor.expect(protocol.Leave)
	if r.wantDiskBoot("w1"); r.status("w1").ErasePermitted || r.status("w1").Diagnosis != nil {
		t.Errorf("got %+v", r.status("w1"))
	}
	must(t, r.apply("name: w1", "name: w9"))
}

func TestAMachinesOwnWordGetsItNoCertificate(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t, "name: w1", "name: w1\n    roles: control-plane").start()
	cp1 := r.bootLive("cp1", blank(pinnedSerial)).install()
	cp1.expect(protocol.Init)
	expired := []inventory.Certificate{{Name: "apiserver", NotAfter: time.Now().Add(-time.Hour)}, {Name: inventory.KubeletClientCertificate}}
	cp1.report = protocol.Report{InCluster: true, Running: &inventory.Running{Certificates: expired}}
	if step := cp1.perform(protocol.Refresh).Refresh; !strings.Contains(step.Kubeadm, "certificateValidityPeriod: 8760h") || len(step.Kubelet) == 0 {
		t.Errorf("got %+v", step)
	}
	_, err := r.Remove(t.Context(), "cp1", client.LeaveOptions{})
	wantError(t, err, "the only control plane")

	unapproved := r.bootLive("w1", blank("A")).install()
	unapproved.report = protocol.Report{InCluster: true, InEtcd: true, Running: cp1.report.Running}
	unapproved.expectWait(inventory.PhaseInstalled, "is not approved to receive")

	_, metrics := get(t, "http://"+inventory.DefaultListen+"/metrics")
	for _, series := range []string{`{machine="cp1",name="apiserver"}`, `{machine="cp1",name="agent"}`, `{machine="",name="front-proxy authority"}`, "machines_set_back 1"} {
		if !strings.Contains(metrics, series) {
			t.Errorf("no %s among the metrics", series)
		}
	}
}

func TestTheStatusFollowsTheSnapshotsOnDisk(t *testing.T) {
	if !isolated(t) {
		return
	}
	const name = "etcd-20200101T000000Z.db"
	r := newRack(t)
	dir := filepath.Join(r.opts.DataDir, "snapshots")
	must(t, os.MkdirAll(dir, 0o700))
	must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	r.start().api("GET", "/status", "").want(t, 200, name)

	must(t, os.RemoveAll(dir))
	eventually(t, func() error {
		status, err := r.Status(t.Context())
		if status.Snapshot != nil {
			return fmt.Errorf("%s is still the latest", status.Snapshot.Name)
		}
		return err
	})
}

func TestAFailedPullShowsInTheMachinesStatus(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newFlatcarRack(t).start()
	m := r.bootLive("w1", blank("A")).install().running()
	m.report.Running.PullFailures = []inventory.PullFailure{{Image: "example.com/a:1", Error: "ctr: not found\nthe rest of its output"}}
	m.standBy()
	eventually(t, func() error {
		if got := r.status("w1").Summary(); !strings.HasSuffix(got, "; cannot pull example.com/a:1: ctr: not found") {
			return fmt.Errorf("got %q", got)
		}
		return nil
	})
}

const seriesEnded = "the 1.34 series of Kubernetes ended"

// notices leaves out the one that every test's rack has.
func notices(status inventory.RackStatus) []string {
	return slices.DeleteFunc(slices.Clone(status.Notices), func(notice string) bool { return strings.HasPrefix(notice, seriesEnded) })
}

func TestTheStatusWarnsOfAnEndedSeriesAndAnOldContainerd(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	m := r.bootLive("w1", blank("A")).install()
	m.report = protocol.Report{Running: &inventory.Running{OS: "4593.2.5", Containerd: "2.1.2"}}
	m.standBy()
	eventually(t, func() error {
		status, err := r.Status(t.Context())
		if got := strings.Join(status.Notices, "; "); !strings.Contains(got, seriesEnded) || !strings.Contains(got, "on 1 of the Nodes, containerd 2.1.2 is older than the 2.1.3") {
			return fmt.Errorf("got %q, %w", got, err)
		}
		return nil
	})
}
