package kubeadm

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/platform/internal/apitest"
)

// dryRun has the real kubeadm run a phase of the member's init, and returns the file that it would write.
func dryRun(t *testing.T, m Member, file string, phase ...string) []byte {
	t.Helper()
	step, err := m.Init(lifecycle.Founding{})
	must(t, err)
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, protocol.PatchDir), 0o700))
	for name, content := range step.Files {
		if strings.HasPrefix(name, protocol.PatchDir) {
			must(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		}
	}
	config := filepath.Join(dir, "kubeadm.yaml")
	must(t, os.WriteFile(config, []byte(strings.ReplaceAll(step.Config, protocol.KubernetesDir+protocol.PatchDir, filepath.Join(dir, protocol.PatchDir))), 0o600))
	command := exec.Command(apitest.Program(t, "kubeadm"),
		slices.Concat([]string{"init", "phase"}, phase, []string{"--dry-run", "--config", config})...)
	command.Env = append(os.Environ(), "KUBEADM_INIT_DRYRUN_DIR="+dir)
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	written, err := os.ReadFile(filepath.Join(dir, file))
	must(t, err)
	return written
}

func TestKubeletDefaultsGiveWayToTheUsersSettings(t *testing.T) {
	const (
		graceful = `"ShutdownGracePeriod":"30s","ShutdownGracePeriodCriticalPods":"10s"`
		abrupt   = `"ShutdownGracePeriod":"0s","ShutdownGracePeriodCriticalPods":"0s"`
		reserved = `"KubeReserved":{"cpu":"50m","memory":"256Mi"},"SystemReserved":{"cpu":"50m","memory":"256Mi"}`
	)
	for _, tc := range []struct{ cluster, machine, shutdown, reservation string }{
		{"", "", graceful, reserved},
		{"", "kubelet: {maxPods: 50, kind: Other}", graceful, reserved},
		{"kubelet: {shutdownGracePeriod: 0s}", "", abrupt, reserved},
		{"kubelet: {featureGates: {GracefulNodeShutdown: false}}", "", abrupt, reserved},
		{"", "kubelet: {shutdownGracePeriodByPodPriority: [{priority: 0, shutdownGracePeriodSeconds: 5}]}", abrupt, reserved},
		{"patches: {kubeletconfiguration.yaml: 'shutdownGracePeriod: 5s'}", "",
			`"ShutdownGracePeriod":"5s","ShutdownGracePeriodCriticalPods":"0s"`, reserved},
		{"", "kubelet: {kubeReserved: {memory: 1Gi}}", graceful, `"KubeReserved":{"memory":"1Gi"},"SystemReserved":null`},
		{"kubelet: {systemReserved: {cpu: '1'}}", "kubelet: {kubeReserved: {cpu: '2'}}", graceful,
			`"KubeReserved":{"cpu":"2"},"SystemReserved":{"cpu":"1"}`},
	} {
		m := memberOf(t, 0, lastSetting, lastSetting+"  "+tc.cluster+"\n", "name: cp1", "name: cp1\n    "+tc.machine)
		config := struct {
			ShutdownGracePeriod, ShutdownGracePeriodCriticalPods string
			KubeReserved, SystemReserved                         map[string]string
		}{ShutdownGracePeriod: "0s", ShutdownGracePeriodCriticalPods: "0s"}
		must(t, yaml.Unmarshal(dryRun(t, m, "config.yaml", "kubelet-start"), &config))
		if got, _ := json.Marshal(config); string(got) != "{"+tc.shutdown+","+tc.reservation+"}" {
			t.Errorf("%s %s: got %s", tc.cluster, tc.machine, got)
		}
	}
}

func TestTheAPIServerGetsTheUsersFlags(t *testing.T) {
	for flags, want := range map[string]string{
		"service-account-issuer: ['https://a.example.com', 'https://b.example.com']": "- --service-account-issuer=https://a.example.com - " +
			"--service-account-issuer=https://b.example.com -",
		"enable-admission-plugins: [A, B]":               "--enable-admission-plugins=NodeRestriction,A,B -",
		"disable-admission-plugins: 'A,NodeRestriction'": "--enable-admission-plugins= -",
	} {
		manifest := dryRun(t, withSetting(t, "apiServerArgs: {"+flags+"}"), "kube-apiserver.yaml", "control-plane", "apiserver")
		if !strings.Contains(strings.Join(strings.Fields(string(manifest)), " "), want) {
			t.Errorf("%s: want %q in:\n%s", flags, want, manifest)
		}
	}
}

func TestAWorkersSettingsNeedNoKeysAndKeepItsAuthority(t *testing.T) {
	m := memberOf(t, 1, lastSetting, lastSetting+"  kubelet: {maxPods: 50, authentication: {webhook: {cacheTTL: 9s}}}\n")
	step, err := m.Settings(m.Rack.Kubernetes.Version, "")
	must(t, err)
	dir := t.TempDir()
	t.Setenv("KUBEADM_INIT_DRYRUN_DIR", dir)
	kubeadmSays(t, step.Config, "init", "phase", "kubelet-start", "--dry-run")
	written, err := os.ReadFile(filepath.Join(dir, "config.yaml"))
	must(t, err)
	for _, want := range []string{"maxPods: 50", "cacheTTL: 9s", "clientCAFile: /etc/kubernetes/pki/ca.crt"} {
		if !strings.Contains(string(written), want) || !strings.Contains(step.Config, "certificatesDir: /run/") {
			t.Errorf("want %q in:\n%s", want, written)
		}
	}
}
