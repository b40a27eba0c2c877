package server

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// edited reads a copy of the daemon's rack file, with each old text replaced by the new one after it.
func (r *testRack) edited(oldNew ...string) *inventory.RackFile {
	r.t.Helper()
	text, err := os.ReadFile(r.opts.RackFile)
	must(r.t, err)
	path := filepath.Join(filepath.Dir(r.opts.RackFile), "edited.yaml")
	must(r.t, os.WriteFile(path, []byte(strings.NewReplacer(oldNew...).Replace(string(text))), 0o600))
	file, err := ReadRackFile(path)
	must(r.t, err)
	return file
}

// Apply does as the CLI does.
func (r *testRack) Apply(ctx context.Context, file *inventory.RackFile) ([]inventory.Change, error) {
	plan, err := r.Plan(ctx, file)
	if err != nil {
		return nil, err
	}
	return r.ApplyPlan(ctx, plan)
}

func (r *testRack) apply(oldNew ...string) error {
	_, err := r.Apply(r.t.Context(), r.edited(oldNew...))
	return err
}

func TestASnippetTravelsWithTheRack(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	write := func(name, text string) {
		must(t, os.WriteFile(filepath.Join(filepath.Dir(r.opts.RackFile), name), []byte(text), 0o600))
	}
	write("w1.bu", "variant: flatcar\nversion: 1.1.0\nstorage: {files: [{path: /a, contents: {local: a}}]}")
	write("a", "first")
	snippet := []string{"name: w1", "name: w1\n    butane: w1.bu"}
	must(t, r.apply(snippet...))
	write("a", "second")

	// The file that the daemon starts with has not changed, so it undoes nothing.
	w1 := r.start().bootLive("w1", blank("A"))
	w1.expect(protocol.Fetch)
	if config := string(w1.expect(protocol.Install).Install.Ignition); !strings.Contains(config, "data:,first") {
		t.Errorf("got %s", config)
	}
	w1.expect(protocol.Reboot)
	if drift := r.start().status("w1").Drift; len(drift) > 0 {
		t.Errorf("a restart brought the drift %q", drift)
	}

	must(t, r.apply(snippet...))
	if drift := r.status("w1").Drift; !slices.Equal(drift, []string{"butane"}) {
		t.Errorf("got the drift %q", drift)
	}
	r.wantDiskBoot("w1")
}

func TestAChangeReachesARunningAgent(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	w1 := r.bootLive("w1", blank("A")).install()
	w1.report.Configured = "unknown"
	step := w1.expect(protocol.Configure)
	if len(step.Configure.SSHKeys) != 1 || step.Status != "installed" {
		t.Errorf("got %+v", step)
	}

	w1.report.Configured = step.Digest
	woken := make(chan error)
	go func() {
		_, err := w1.next(t.Context())
		woken <- err
	}()
	r.await("w1", inventory.PhaseInstalled, "waiting for the Kubernetes API")
	must(t, r.apply("os:", "sysctls: {vm.typo: 1}\nos:"))
	must(t, <-woken)
	if step = w1.expect(protocol.Configure); step.Configure.Sysctls["vm.typo"] != "1" {
		t.Errorf("got %+v", step)
	}

	w1.report.Configured, w1.report.Result.Error, w1.report.Shown = step.Digest, "no such sysctl", "unknown"
	w1.expect(protocol.Idle)
	if status := r.status("w1"); status.Phase != inventory.PhaseInstalled || !strings.Contains(status.Summary(), "no such sysctl") {
		t.Errorf("got %+v", status)
	}
}

func TestThePortsFollowTheRack(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	must(t, r.apply("dhcp: server", "serveNTP: false"))
	other, err := net.ListenPacket("udp4", "192.0.2.1:123")
	must(t, err)

	wantError(t, r.apply("name: w2", "name: w3"), "edited.yaml:5: network: cannot serve NTP")
	r.status("w2")
	other.Close()
	must(t, r.apply())
	_, err = net.ListenPacket("udp4", "192.0.2.1:123")
	wantError(t, err, "in use")

	wantError(t, r.apply("192.0.2.21", "192.0.2.1"), "edited.yaml:28: machine w1: address: takes 192.0.2.1")
}

func TestADaemonWithNoRackTakesOne(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t)
	file := r.edited()
	r.opts.RackFile = ""
	_, err := r.start().Apply(t.Context(), file)
	must(t, err)
	eventually(t, func() error {
		if script := r.script("w1"); !strings.Contains(script, "kernel") {
			return inventory.Problems{{Message: script}}
		}
		return nil
	})
}

func TestApplyWarnsOfWhatTheRackWouldWaitFor(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	addAddress(t, "lo", "192.0.2.10/32") // Refused at once, a probe need not wait for ARP.
	preflight := func(oldNew ...string) string {
		plan, err := r.Plan(t.Context(), r.edited(oldNew...))
		must(t, err)
		return plan.Preflight.Error()
	}
	r.bootLive("cp1", blank(pinnedSerial)).install()
	if got := preflight(); got != "" {
		t.Errorf("the rack as it is: %s", got)
	}

	small := r.bootLive("w1", blank("A"))
	small.report.Hardware.MemoryBytes = 1 << 30
	small.expectWait(inventory.PhaseWaiting, "1.0 GiB of memory")
	r.awaitCause("w1", "unfit-hardware")
	serveStranger(t, "192.0.2.10:6443")
	got := preflight("1.34.3", "1.34.99", "name: w1", "name: w1\n    roles: control-plane")
	for _, want := range []string{
		"warning: kubernetes.version: kubernetes sysext v1.34.99 (amd64): ",
		"machine cp1: it would not join: it was installed without Kubernetes 1.34.99",
		"edited.yaml:26: warning: machine w1: it would not join: the machine has 1.0 GiB of memory",
		"no cluster would be started: something answers at 192.0.2.10:6443",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in:\n%s", want, got)
		}
	}
}
