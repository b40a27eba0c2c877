package main

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/inventory"
)

const exampleRack = "../../deploy/examples/rack.yaml"

// expect runs a command, and checks its exit code and all that it printed.
func expect(t *testing.T, wantCode int, pattern string, args ...string) {
	t.Helper()
	var output bytes.Buffer
	code := run(t.Context(), args, strings.NewReader(""), &output, &output)
	if code != wantCode || !regexp.MustCompile(pattern).Match(output.Bytes()) {
		t.Errorf("%v: got %d and:\n%s\nwant %d and %s", args, code, &output, wantCode, pattern)
	}
}

func TestValidate(t *testing.T) {
	expect(t, 0, `is valid: rack demo, 3 machine`, "validate", "-f", exampleRack)
	expect(t, 1, `absent.yaml: no such file`, "validate", "-f", "absent.yaml")

	text, err := os.ReadFile(exampleRack)
	bad := filepath.Join(t.TempDir(), "bad.yaml")
	text = append(text, "    addr3ss: 192.0.2.22\nplatform:\n  values:\n    networking: {variant: x}\n"...)
	if err != nil || os.WriteFile(bad, text, 0o600) != nil {
		t.Fatal("cannot write the rack file")
	}
	const problems = `warning: .*\n\S+bad.yaml:31: machine w2: addr3ss: .*"address".*\n` +
		`\S+bad.yaml:34: platform.values.networking.variant: .*\npilotlight: 2 problem`
	expect(t, 1, problems, "validate", "-f", bad)
	expect(t, 1, problems, "serve", "--rack", bad, "--data-dir", t.TempDir(), "--offline")
}

func TestRenderAndTranslate(t *testing.T) {
	const examples = "../../deploy/examples/"
	expect(t, 0, `(?s)"version": "3.4.0".*10-pilotlight-bond0.netdev.*var-lib-storage.mount`, "render", "w1", "-f", examples+"bonded.yaml")
	expect(t, 0, `192.0.2.100%2F24`, "render", "w2", "-f", exampleRack)
	expect(t, 1, `no machine named "w9"`, "render", "w9", "-f", exampleRack)
	expect(t, 0, `"name": "pilotlight.service"`, "translate", "../../deploy/appliance.bu", "-d", "../../deploy", "--strict")
	expect(t, 0, `^\{\n  "ignition"`, "translate", examples+"storage.bu", "--strict")

	typo := filepath.Join(t.TempDir(), "typo.bu")
	if err := os.WriteFile(typo, []byte("variant: flatcar\nversion: 1.0.0\nstorrage: {}"), 0o600); err != nil {
		t.Fatal(err)
	}
	expect(t, 0, `(?s)typo.bu:3: warning: storrage.*"3.3.0"`, "translate", typo)
	expect(t, 1, `1 problem`, "translate", typo, "--strict")
}

func TestCommandsAgainstADaemon(t *testing.T) {
	t.Setenv("PILOTLIGHT_URL", "")
	t.Setenv("PILOTLIGHT_TOKEN", "")
	dir := "--data-dir=" + t.TempDir()
	expect(t, 1, `no token .* set PILOTLIGHT_URL and PILOTLIGHT_TOKEN`, "machines", dir)

	ctx, stop := context.WithCancel(t.Context())
	exited := make(chan int, 1)
	go func() {
		args := []string{"serve", dir, "--rack", exampleRack, "--offline", "--listen", "127.0.0.1:0"}
		exited <- run(ctx, args, nil, io.Discard, t.Output())
	}()
	urlFile := filepath.Join(strings.TrimPrefix(dir, "--data-dir="), "operator.url")
	for _, err := os.Stat(urlFile); err != nil; _, err = os.Stat(urlFile) {
		if len(exited) > 0 {
			t.Fatal("the daemon stopped")
		}
		time.Sleep(10 * time.Millisecond)
	}

	expect(t, 0, `cp1 +new +- +192.0.2.11 +control-plane +not heard from`, "machines", dir)
	expect(t, 0, `(?s)"items".*"52:54:00:00:01:02".*"phase": "new"`, "machines", dir, "-o", "json")
	expect(t, 0, `Flatcar 4593.2.5 \(amd64\) +false`, "status", dir)
	expect(t, 0, `^w1 is new`, "explain", "w1", dir)
	expect(t, 1, `no machine named "w9"`, "explain", "w9", dir)
	expect(t, 1, `add --erase`, "install", "w1", dir)
	expect(t, 1, `w1 has no target disk yet`, "install", "w1", "--erase", "--yes", dir)
	expect(t, 1, `no agent to approve`, "approve", "cp1", dir)
	expect(t, 1, `no cluster yet`, "kubeconfig", dir)
	expect(t, 1, `>= 60`, "kubeconfig", "--ttl", "1s", dir)

	const full = "../../deploy/examples/bonded.yaml"
	for range 2 {
		expect(t, 0, `(?s)\nlabels.tier \(w1\): in place\n  \+ storage\n.*none applied\n$`, "apply", "-f", full, "--dry-run", dir)
	}
	expect(t, 0, `change\(s\) applied\n$`, "apply", "-f", full, dir)
	for _, format := range []string{"yaml", "json"} {
		exported, err := os.Create(filepath.Join(t.TempDir(), "exported"))
		if err != nil || run(ctx, []string{"export", "-o", format, dir}, nil, exported, t.Output()) != 0 || exported.Close() != nil {
			t.Fatal("cannot export")
		}
		expect(t, 0, `no changes\n$`, "apply", "-f", exported.Name(), dir)
	}

	t.Setenv("PILOTLIGHT_TOKEN", "wrong")
	expect(t, 1, `token is missing, wrong or revoked`, "machines", dir)

	stop()
	if code := <-exited; code != 0 {
		t.Errorf("the daemon exited with %d", code)
	}
	expect(t, 1, `cannot reach the daemon at https://127.0.0.1:`, "machines", dir)
}

func TestOnlyYesConfirmsAnErase(t *testing.T) {
	m := inventory.MachineView{Status: inventory.MachineStatus{Disk: &inventory.Disk{Path: "/dev/sda", Model: "\x1b[2J"}}}
	for answer, want := range map[string]bool{"y\n": true, "YES\r\n": true, "\n": false, "": false, "no\n": false} {
		var prompt bytes.Buffer
		cmd := &cobra.Command{}
		cmd.SetContext(t.Context())
		cmd.SetIn(strings.NewReader(answer))
		cmd.SetErr(&prompt)
		if (confirm(cmd, "Erase?", "", describeErase(m, inventory.Impact{})...) == nil) != want ||
			!strings.Contains(prompt.String(), "/dev/sda") || strings.Contains(prompt.String(), "\x1b") {
			t.Errorf("%q: want %v, after the prompt %q", answer, want, &prompt)
		}
	}
}

func TestAPromptDoesNotCallASilentMachineReady(t *testing.T) {
	var prompt bytes.Buffer
	cmd := &cobra.Command{}
	cmd.SetContext(t.Context())
	cmd.SetIn(strings.NewReader("n\n"))
	cmd.SetErr(&prompt)
	m := inventory.MachineView{
		Status: inventory.MachineStatus{Phase: inventory.PhaseReady, Stale: inventory.StaleSilent, Disk: &inventory.Disk{}},
	}
	if confirm(cmd, "Erase?", "", describeErase(m, inventory.Impact{})...) == nil || !strings.Contains(prompt.String(), "was ready when last heard from") {
		t.Errorf("the prompt is %q", &prompt)
	}
}
