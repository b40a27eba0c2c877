package rackfile

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
)

// verdict is a piece of the example rack, and the one thing that is to be said of it, if anything.
type verdict struct{ cluster, w1, want string }

var kubernetesVersion = regexp.MustCompile(`version: 1\.\d+\.\d+`)

// atVersion gives a rack file another release of Kubernetes, and whatever follows that.
func atVersion(text, version string) string {
	return kubernetesVersion.ReplaceAllLiteralString(text, "version: "+version)
}

func checkVerdicts(t *testing.T, verdicts []verdict) {
	t.Helper()
	ofExample := parse(t, atVersion(example(t), "1.34.3")).Warnings
	for _, tc := range verdicts {
		indented := func(fields, indent string) string { return strings.ReplaceAll("\n"+fields, "\n", "\n"+indent) }
		text := example(t, "endpoint: 192.0.2.10", "endpoint: 192.0.2.10"+indented(tc.cluster, "  "), "name: w1",
			"name: w1"+indented(tc.w1, "    "))
		file, err := Parse([]byte(atVersion(text, "1.34.3")))
		problems, _ := errors.AsType[inventory.Problems](err)
		if err == nil {
			problems = file.Warnings
		}
		var got []string
		for _, p := range problems {
			if p.Line = 0; !slices.ContainsFunc(ofExample, func(usual inventory.Problem) bool { return usual.Message == p.Message }) {
				got = append(got, p.String())
			}
		}
		if tc.want == "" && len(got) > 0 || tc.want != "" && (len(got) != 1 || !strings.HasPrefix(got[0], tc.want)) {
			t.Errorf("%s %s:\ngot  %q\nwant %q", tc.cluster, tc.w1, got, tc.want)
		}
	}
}

func TestComponentFieldsAreHeldToKubernetesTypes(t *testing.T) {
	checkVerdicts(t, []verdict{
		{"kubelet: {maxPodz: 200}", "", `kubernetes.kubelet.maxPodz: is not a field of KubeletConfiguration; did you mean "maxPods"?`},
		{"", "kubelet: {image-gc-high-threshold-percent: 90}",
			`machine w1: kubelet.image-gc-high-threshold-percent: is not a field of KubeletConfiguration; did you mean "imageGCHighThresholdPercent"?`},
		{"", "kubelet: {authentication: {anonymus: {}}}",
			`machine w1: kubelet.authentication.anonymus: is not a field of KubeletAuthentication; did you mean "anonymous"?`},
		{"kubelet: {nodeLabels: {a: b}}", "", "kubernetes.kubelet.nodeLabels: is not a field of KubeletConfiguration; see"},
		{"kubelet: {maxPods: '200'}", "", "kubernetes.kubelet.maxPods: must be a whole number"},
		{"kubelet: {maxPods: 4294967296}", "", "kubernetes.kubelet.maxPods: must be a whole number"},
		{"kubelet: {failSwapOn: no}", "", "kubernetes.kubelet.failSwapOn: must be true or false"},
		{"kubelet: {kubeReserved: {cpu: 1}}", "", "kubernetes.kubelet.kubeReserved.cpu: must be text"},
		{"kubelet: {shutdownGracePeriod: 30}", "", "kubernetes.kubelet.shutdownGracePeriod: must be a duration"},
		{"kubelet: {clusterDNS: 10.96.0.10}", "", "kubernetes.kubelet.clusterDNS: must be a list"},
		{"kubelet: {evictionHard: 5%}", "", "kubernetes.kubelet.evictionHard: must be a set"},
		{"kubelet: {reservedMemory: [{numaNode: 0, limits: {memory: 1GB}}]}", "",
			"kubernetes.kubelet.reservedMemory[0].limits.memory: must be a quantity"},
		{"kubelet: {defaultPodSysctls: {a: b}}", "", "kubernetes.kubelet.defaultPodSysctls: is unknown to Kubernetes before 1.37"},
		{"patches: {kubeletconfiguration.yaml: 'maxPodz: 1'}", "", "kubernetes.patches.kubeletconfiguration.yaml: maxPodz is not a field"},
		{"kubeProxy: {conntrack: {maxPerCor: 0}}", "",
			`kubernetes.kubeProxy.conntrack.maxPerCor: is not a field of KubeProxyConntrackConfiguration; did you mean "maxPerCore"?`},
		{"kubeProxy: {ipvs: {strictArp: true}}", "",
			`kubernetes.kubeProxy.ipvs.strictArp: is not a field of KubeProxyIPVSConfiguration; did you mean "strictARP"?`},

		{"kubelet: {kind: KubeletConfiguration, maxPods: 200, cpuCFSQuota: null, memoryThrottlingFactor: 0.9, featureGates: {A: true}}", "", ""},
		{"kubelet: {logging: {flushFrequency: 5s, options: {json: {infoBufferSize: '0'}}}}", "", ""},
		{"kubeProxy: {mode: ipvs, ipvs: {strictARP: true}, metricsBindAddress: '0.0.0.0:10249'}", "", ""},
		{"patches: {kubeletconfiguration.yaml: '{$patch: merge, maxPods: 1}'}", "", ""},
	})
	parse(t, atVersion(example(t), "1.36.3\n  kubelet: {tlsCurvePreferences: [29]}"))
	_, err := Parse([]byte(example(t, "os:", "groups: {big: {kubelet: {maxPodz: 1}}}\nos:")))
	wantError(t, err, "groups.big.kubelet.maxPodz")
}

func TestSettingsThatTheKubeletRefusesOrIgnores(t *testing.T) {
	const hardened = "sysctls: {vm.overcommit_memory: 1, kernel.panic: 10, kernel.panic_on_oops: 1}"
	checkVerdicts(t, []verdict{
		{"kubelet: {imageGCHighThresholdPercent: 70}", "",
			"kubernetes.kubelet.imageGCHighThresholdPercent: must be above imageGCLowThresholdPercent, which is 80"},
		{"kubelet: {imageGCHighThresholdPercent: 70, imageGCLowThresholdPercent: 60}", "kubelet: {imageGCLowThresholdPercent: 75}",
			"machine w1: kubelet.imageGCLowThresholdPercent: must be below"},
		{"kubelet: {containerLogMaxFiles: 1}", "", "kubernetes.kubelet.containerLogMaxFiles: must be at least 2"},
		{"kubelet: {containerLogMaxSize: 10MB}", "", "kubernetes.kubelet.containerLogMaxSize: \"10MB\" is not a quantity"},
		{"kubelet: {cpuManagerPolicy: Static}", "", `kubernetes.kubelet.cpuManagerPolicy: "Static" is not supported`},
		{"kubelet: {cpuManagerPolicy: static, kubeReserved: {memory: 1Gi}}", "", "kubernetes.kubelet.cpuManagerPolicy: static needs"},
		{"kubelet: {memoryManagerPolicy: Static}", "", "kubernetes.kubelet.memoryManagerPolicy: Static needs reservedMemory"},
		{"kubelet: {systemReserved: {mem: 1Gi}}", "", `kubernetes.kubelet.systemReserved.mem: "mem" is not supported`},
		{"kubelet: {evictionHard: {memory.available: '<100Mi'}}", "", "kubernetes.kubelet.evictionHard.memory.available: \"<100Mi\" is neither"},
		{"kubelet: {evictionHard: {memory.free: 100Mi}}", "", `kubernetes.kubelet.evictionHard.memory.free: "memory.free" is not supported`},
		{"kubelet: {evictionSoft: {memory.available: 1Gi}}", "", "kubernetes.kubelet.evictionSoft.memory.available: needs a duration"},
		{"kubelet: {enforceNodeAllocatable: [pods, kube-reserved]}", "",
			"kubernetes.kubelet.enforceNodeAllocatable: kube-reserved needs kubeReservedCgroup"},
		{"kubelet: {shutdownGracePeriod: 1m, shutdownGracePeriodCriticalPods: 20s}", "kubelet: {shutdownGracePeriod: 5s}",
			"machine w1: kubelet.shutdownGracePeriod: must be at least"},
		{"kubelet: {shutdownGracePeriod: 1m}", "kubelet: {shutdownGracePeriodByPodPriority: [{priority: 0}]}",
			"machine w1: kubelet.shutdownGracePeriodByPodPriority: cannot be used"},
		{"kubelet: {serializeImagePulls: true, maxParallelImagePulls: 3}", "", "kubernetes.kubelet.maxParallelImagePulls: above 1 needs"},
		{"kubelet: {cgroupDriver: cgroupfs}", "", "warning: kubernetes.kubelet.cgroupDriver: "},
		{"kubelet: {staticPodPath: /etc/pods}", "", "kubernetes.kubelet.staticPodPath: must be /etc/kubernetes/manifests"},
		{"kubelet: {rotateCertificates: false}", "", "warning: kubernetes.kubelet.rotateCertificates: is ignored"},
		{"kubelet: {clusterDomain: k8s.example}", "", "warning: kubernetes.kubelet.clusterDomain: "},
		{"", "kubelet: {maxPods: 300}", "warning: machine w1: kubelet.maxPods: is more than the 253 addresses"},
		{"", "kubelet: {serverTLSBootstrap: false}", "warning: machine w1: kubelet.serverTLSBootstrap: "},
		{"", "kubelet: {protectKernelDefaults: true}", "warning: machine w1: kubelet.protectKernelDefaults: "},
		{"", "sysctls: {vm/overcommit_memory: 2}", "warning: machine w1: sysctls.vm/overcommit_memory: is set to 1 by the kubelet"},
		{"", "sysctls: {net.ipv4.ip_forward: 0}", "machine w1: sysctls.net.ipv4.ip_forward: must be 1"},
		{"", "interfaces: {boot: {dns: [192.0.2.1, 192.0.2.2, 192.0.2.3, 192.0.2.4]}}",
			"warning: machine w1: interfaces.boot.dns: gives Nodes more than 3 name servers"},
		{"kubeProxy: {mode: userspace}", "", `kubernetes.kubeProxy.mode: "userspace" is not supported`},
		{"proxyMode: none\nkubeProxy: {mode: ipvs}", "", "warning: kubernetes.kubeProxy: is ignored"},
		{"proxyMode: nftables\nkubeProxy: {mode: ipvs}", "", "warning: kubernetes.proxyMode: is ignored"},
		{"patches: {etcd+json.yaml: 'a: b'}", "", "kubernetes.patches.etcd+json.yaml: must be a list"},
		{"patches: {etcd.yaml: '[{op: remove, path: /a}]'}", "", "kubernetes.patches.etcd.yaml: must be a set"},

		{"kubelet: {cpuManagerPolicy: static, shutdownGracePeriod: 5s, maxParallelImagePulls: 3}", "kubelet: {staticPodPath: /etc/pods}", ""},
		{"kubelet: {evictionSoftGracePeriod: {nodefs.available: 1m}}", "kubelet: {evictionSoft: {nodefs.available: 15%}}", ""},
		{"kubelet: {imageGCHighThresholdPercent: 70}\npatches: {kubeletconfiguration.yaml: 'imageGCLowThresholdPercent: 60'}", "", ""},
		{"", "kubelet: {protectKernelDefaults: true}\n" + hardened, ""},
		{"", "roles: etcd\nsysctls: {net.ipv4.ip_forward: 0, vm.overcommit_memory: 2}", ""},
	})
	file := parse(t, example(t, "dns: [192.0.2.253]", "dns: [192.0.2.250, 192.0.2.251, 192.0.2.252, 192.0.2.253]"))
	wantError(t, file.Warnings, "network.subnets[0].dns: gives Nodes more than 3 name servers")
}

func TestChecksFollowTheUsersFlags(t *testing.T) {
	const issuers = "apiServerArgs: {service-account-issuer: ['https://b.example.com', 'https://a.example.com']}"
	const manager = "kubernetes.controllerManagerArgs."
	checkVerdicts(t, []verdict{
		{"apiServerArgs: {service-account-issuer: ['https://a.example.com', 'https://b.example.com']}", "", ""},
		{"podCIDR: 10.244.0.0/24\ncontrollerManagerArgs: {node-cidr-mask-size: 26}", "", ""},
		{"podCIDR: 10.244.0.0/25\ncontrollerManagerArgs: {node-cidr-mask-size-ipv4: 27}", "", ""},
		{"podCIDR: 10.244.0.0/26\ncontrollerManagerArgs: {allocate-node-cidrs: false}", "", ""},
		{"podCIDR: 10.244.0.0/23", "roles: etcd", ""},
		{"controllerManagerArgs: {node-cidr-mask-size: 23}\nkubelet: {maxPods: 500}", "", ""},
		{"apiServerArgs: {kubelet-certificate-authority: ''}", "kubelet: {serverTLSBootstrap: false}", ""},

		{"controllerManagerArgs: {node-cidr-mask-size: 17}", "", "kubernetes.podCIDR: 10.244.0.0/16 has a /17 for 2 of the 3 machines"},
		{"podCIDR: 10.244.0.0/25\ncontrollerManagerArgs: {node-cidr-mask-size: 27}", "", "kubernetes.podCIDR: kubeadm"},
		{"podCIDR: 10.0.0.0/9\ncontrollerManagerArgs: {node-cidr-mask-size: 26}\nserviceCIDR: 172.16.0.0/16", "",
			"kubernetes.podCIDR: 10.0.0.0/9 is too large"},
		{"controllerManagerArgs: {node-cidr-mask-size: /25}", "", manager + "node-cidr-mask-size: must be a prefix length"},
		{"controllerManagerArgs: {node-cidr-mask-size: 24, node-cidr-mask-size-ipv4: 24}", "",
			manager + "node-cidr-mask-size: cannot be used with"},
		{"oidc: {issuerURL: 'https://id.example.com', clientID: k}\napiServerArgs: {authentication-config: /a}", "",
			"kubernetes.apiServerArgs.authentication-config: cannot be used with"},
		{"apiServerArgs: {authorization-config: /a, authorization-mode: RBAC}", "",
			"kubernetes.apiServerArgs.authorization-config: cannot be used with"},
		{"eventRateLimits: [{type: Server, qps: 1, burst: 2}]\napiServerArgs: {admission-control-config-file: /a}", "",
			"warning: kubernetes.eventRateLimits: is ignored"},
		{issuers, "", "warning: kubernetes.apiServerArgs.service-account-issuer: kubeadm before 1.35 sorts"},
		{"schedulerArgs: {v: []}", "", "kubernetes.schedulerArgs.v: needs at least one value"},
		{"schedulerArgs: {v: [1, '']}", "", "kubernetes.schedulerArgs.v: each item must be"},
		{"schedulerArgs: {v: [[1]]}", "", "kubernetes.schedulerArgs.v: each item must be"},
	})
	if warnings := parse(t, atVersion(example(t), "1.35.4\n  "+issuers)).Warnings.Error(); strings.Contains(warnings, "sorts") {
		t.Error(warnings)
	}
}

func TestARepeatedFlagSurvivesAnExport(t *testing.T) {
	rack := parse(t, atVersion(example(t), "1.34.3\n  apiServerArgs: {api-audiences: [a, 1.30], v: [2]}")).Rack
	exported, err := rack.YAML()
	must(t, err)
	if got := parse(t, string(exported)).Rack.Kubernetes.APIServerArgs; got["api-audiences"] != "a\n1.30" || got["v"] != "2" {
		t.Errorf("got %q from:\n%s", got, exported)
	}
}

func TestRoutersOffTheLinkAndOddMirrors(t *testing.T) {
	const wan = "interfaces: {wan: {mac: '52:54:00:00:09:09', "
	checkVerdicts(t, []verdict{
		{"", wan + "addresses: 198.51.100.4/32, gateway: 203.0.113.1}}", ""},
		{"", wan + "addresses: '2001:db8::4/128', routes: [{to: default, via: '2001:db8:1::1'}]}}", ""},
		{"", "interfaces: {boot: {gateway: 203.0.113.1, routes: [{to: 203.0.113.1/32}]}}", ""},
		{"", "interfaces: {boot: {routes: [{to: 203.0.113.0/24, via: 'fe80::1'}]}}", ""},
		{"", wan + "addresses: 198.51.100.4/24, gateway: 203.0.113.1}}",
			"warning: machine w1: interfaces.wan.gateway: 203.0.113.1 is in none of the networks"},
		{"", wan + "addresses: '2001:db8::4/64', gateway: 203.0.113.1}}", "machine w1: interfaces.wan.gateway: "},
		{"", "containerd: {registries: {docker.io: {mirrors: 'https://m.example.com/?ns=hub'}}}",
			"machine w1: containerd.registries.docker.io.mirrors[0]: containerd ignores"},
	})
}
