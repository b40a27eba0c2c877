package kubeadm

import (
	"errors"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
	"github.com/pilotlight/pilotlight/platform/internal/apitest"
)

// kubeadmSays runs the real kubeadm on a configuration.
func kubeadmSays(t *testing.T, config string, args ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeadm.yaml")
	must(t, os.WriteFile(path, []byte(config), 0o600))
	var stderr strings.Builder
	command := exec.Command(apitest.Program(t, "kubeadm"), append(args, "--config", path)...)
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil || strings.Contains(stderr.String(), "unknown field") {
		t.Fatalf("%v: %s\n%s", err, &stderr, config)
	}
	return string(output)
}

// memberOf returns a machine of the example rack, with each old text replaced by the new one after it.
func memberOf(t *testing.T, index int, oldNew ...string) Member {
	t.Helper()
	example, err := os.ReadFile("../../../deploy/examples/rack.yaml")
	must(t, err)
	oldNew = append(oldNew, inventory.SuggestedKubernetes, "1.34.3") // that of the tests' kubeadm
	file, err := rackfile.Parse([]byte(strings.NewReplacer(oldNew...).Replace(string(example))))
	must(t, err)
	m, topology := file.Rack.Machines[index], file.Rack.Topology()
	return Member{file.Rack, m, m.Address, topology.Endpoint, topology.Address, "3.6.14"}
}

const lastSetting = "  endpoint: 192.0.2.10\n"

func withSetting(t *testing.T, setting string) Member {
	return memberOf(t, 0, lastSetting, lastSetting+"  "+setting+"\n")
}

func TestKubeadmAcceptsEachSetting(t *testing.T) {
	for setting, want := range map[string]string{
		"": "key: node-role.kubernetes.io/control-plane",
		"certSANs: ['*.example.com', 198.51.100.1]":                 "- '*.example.com' - 198.51.100.1",
		"imageRepository: registry.example.com/k8s":                 "imageRepository: registry.example.com/k8s",
		"apiServerArgs: {enable-admission-plugins: Other}":          "value: NodeRestriction,Other",
		"controllerManagerArgs: {terminated-pod-gc-threshold: 500}": `name: terminated-pod-gc-threshold value: "500"`,
		"schedulerArgs: {v: 2}":                                     `scheduler: extraArgs: - name: v value: "2"`,
		"eventRateLimits: [{type: Server, qps: 1, burst: 2}]":       "value: NodeRestriction,EventRateLimit",
		"oidc: {issuerURL: 'https://id.example.com', clientID: k}":  `name: oidc-groups-prefix value: 'oidc:'`,
		"audit: {}": "mountPath: /var/log/kubernetes",
		"tlsCipherSuites: TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256": "tlsCipherSuites: - TLS_ECDHE_RSA",
		"proxyMode: nftables":                 "mode: nftables",
		"proxyMode: none":                     "proxy: disabled: true",
		"kubelet: {maxPods: 50, kind: Other}": "maxPods: 50",
		"kubelet: {failCgroupV1: false}":      "ignorePreflightErrors: - SystemVerification",
		"patches: {etcd.yaml: '{}'}":          "patches: directory: /etc/kubernetes/patches/",
	} {
		m := withSetting(t, setting)
		step, err := m.Init(lifecycle.Founding{})
		must(t, err)
		if kubeadmSays(t, step.Config, "config", "validate"); !strings.Contains(strings.Join(strings.Fields(step.Config), " "), want) {
			t.Errorf("%s: want %q in:\n%s", setting, want, step.Config)
		}
	}
}

func TestIPVSDefaultsToStrictARP(t *testing.T) {
	for setting, want := range map[string]string{
		"proxyMode: ipvs": "ipvs: strictARP: true kind:",
		"kubeProxy: {mode: ipvs, ipvs: {scheduler: lc}}":    "ipvs: scheduler: lc strictARP: true kind:",
		"kubeProxy: {mode: ipvs, ipvs: {strictARP: false}}": "ipvs: strictARP: false kind:",
		"proxyMode: nftables":                               "v1alpha1 kind: KubeProxyConfiguration",
	} {
		step, err := withSetting(t, setting).Init(lifecycle.Founding{})
		must(t, err)
		if kubeadmSays(t, step.Config, "config", "validate"); !strings.Contains(strings.Join(strings.Fields(step.Config), " "), want) {
			t.Errorf("%s: want %q in:\n%s", setting, want, step.Config)
		}
	}
}

func TestKubeadmAcceptsEachTopology(t *testing.T) {
	as := func(roles string) []string { return []string{"name: w1", "name: w1\n    roles: " + roles} }
	for want, m := range map[string]Member{
		"taints: []":                           memberOf(t, 0, "[control-plane]", "[control-plane, worker]"),
		"endpoints: - https://192.0.2.21:2379": memberOf(t, 0, as("etcd")...),
		"bindPort: 6444":                       memberOf(t, 1, as("[control-plane, load-balancer]")...),
		"api.example.com:443":                  memberOf(t, 1, "192.0.2.10\n", "api.example.com:443\n"),
		"value: storage":                       memberOf(t, 1, as("worker\n    taints: [{key: tier, value: storage, effect: NoSchedule}]")...),
	} {
		step, err := m.Join("abcdef.0123456789abcdef", []byte("authority"))
		if m.Machine.Name == "cp1" {
			step, err = m.Init(lifecycle.Founding{})
		}
		must(t, err)
		discovery := filepath.Join(t.TempDir(), discoveryFile)
		must(t, os.WriteFile(discovery, step.Files[discoveryFile], 0o600))
		kubeadmSays(t, strings.Replace(step.Config, protocol.KubernetesDir+discoveryFile, discovery, 1), "config", "validate")
		if text := step.Config + string(step.Files[discoveryFile]); !strings.Contains(strings.Join(strings.Fields(text), " "), want) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
}

func TestOnlyInitSeesTheFoundersOfEtcd(t *testing.T) {
	m := withSetting(t, `patches: {etcd+strategic.yaml: 'spec: {containers: [{name: sidecar, image: pause, command: [sleep]}]}'}`)
	founders := map[string]netip.Addr{"cp1": m.Address, "cp2": m.Address.Next(), "cp3": m.Address.Next().Next()}
	step, err := m.Init(lifecycle.Founding{Members: founders, Token: "second"})
	must(t, err)
	dir := t.TempDir() + "/"
	for name, content := range step.Files {
		must(t, errors.Join(os.MkdirAll(filepath.Dir(dir+name), 0o700), os.WriteFile(dir+name, content, 0o600)))
		if strings.Contains(string(content), "initial-cluster") && !strings.HasPrefix(name, protocol.FoundingPatchDir) {
			t.Errorf("a join or an upgrade would read %s", name)
		}
	}
	if strings.Contains(step.Config, "initial-cluster") || step.Files[protocol.PatchDir+"etcd+strategic.yaml"] == nil {
		t.Errorf("the founders would be uploaded, or an upgrade would lack the user's patch:\n%s", step.Config)
	}

	t.Setenv("KUBEADM_INIT_DRYRUN_DIR", dir)
	kubeadmSays(t, strings.ReplaceAll(step.Config, protocol.KubernetesDir, dir), "init", "phase", "etcd", "local", "--dry-run")
	text, err := os.ReadFile(dir + "etcd.yaml")
	var pod corev1.Pod
	must(t, errors.Join(err, yaml.Unmarshal(text, &pod)))
	member, _ := collect.Find(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == protocol.EtcdPod })
	want := "--initial-cluster=cp1=https://192.0.2.11:2380,cp2=https://192.0.2.12:2380,cp3=https://192.0.2.13:2380 " +
		"--initial-cluster-token=second"
	if !strings.HasSuffix(strings.Join(member.Command, " "), want) || len(pod.Spec.Containers) != 2 {
		t.Errorf("the manifest is:\n%s", text)
	}
}

func TestTheMirrorHasExactlyWhatKubeadmPulls(t *testing.T) {
	for _, setting := range []string{"", "imageRepository: registry.example.com/k8s", "proxyMode: none"} {
		m := withSetting(t, setting)
		step, err := m.Init(lifecycle.Founding{})
		must(t, err)
		if diff := cmp.Diff(strings.Fields(kubeadmSays(t, step.Config, "config", "images", "list")), append(m.Rack.Kubernetes.Images(), m.Rack.Kubernetes.EtcdImage(m.Etcd))); diff != "" {
			t.Error(setting, diff)
		}
	}
}

func TestKubeadmAcceptsWhatUpkeepWrites(t *testing.T) {
	for want, m := range map[string]Member{
		"imageTag: 3.6.14-0":                   memberOf(t, 0),
		"endpoints: - https://192.0.2.22:2379": memberOf(t, 0, "name: w1", "name: w1\n    roles: etcd"),
	} {
		older := m
		older.Rack = new(*m.Rack)
		older.Rack.Kubernetes = m.Rack.Kubernetes.At("1.33.4")
		config, err := older.Renewal("1.33.4")
		must(t, err)
		kubeadmSays(t, config, "config", "validate")

		var servers string
		if len(m.Rack.Topology().Etcd) > 0 {
			servers = "https://192.0.2.22:2379"
		}
		start, cluster, _ := strings.Cut(config, "---\n")
		aligned, err := Aligned(cluster, m.Rack, "1.33.4", m.Etcd, servers)
		must(t, err)
		kubeadmSays(t, start+"---\n"+aligned, "config", "validate")
		for _, want := range []string{want, "imageTag: v1.12.1", "kubernetesVersion: v1.33.4", "podSubnet: 10.244.0.0/16"} {
			if !strings.Contains(strings.Join(strings.Fields(aligned), " "), want) {
				t.Errorf("want %q in:\n%s", want, aligned)
			}
		}
	}
}
