package helm

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/platform/internal/apitest"
	"github.com/pilotlight/pilotlight/platform/internal/release"
)

const withCustomizer = `customizer: {enabled: true, source: {url: "https://git.example.com/config"}, kustomization: {path: ./rack}}`

const (
	withProxyProtocol = `publishing: {proxyProtocol: true}`
	ownIngress        = `components: {ouroboros: {values: {ouroboros: {proxy: {target: {namespace: edge, serviceName: traefik}}}}}}`
)

func TestCheckValues(t *testing.T) {
	for text, want := range map[string]string{
		``:               ``,
		`networking: {}`: ``,
		withCustomizer:   ``,
		withProxyProtocol + "\nbundles: {disabledPackages: [cozystack.ingress-nginx]}": `: ouroboros needs an ingress`,
		`networking: bridge`:                     `networking: got string, want object`,
		`networking: null`:                       `networking: got null, want object`,
		`_cluster: {}`:                           `_cluster: is set by Pilotlight`,
		`bundles: {disabledPackages: [metallb]}`: `bundles.disabledPackages[0]: value must be one of 'cozystack.networking'`,
		`customizer: {enabled: true}`:            "customizer.kustomization: missing property 'path'\ncustomizer.source: missing property 'url'",

		`networking: {variant: flannel, mtu: 9000}`: "networking.mtu: unknown key; the keys here are: variant\nnetworking.variant: " +
			"value must be one of 'cilium'",
		`components: {cilum: {}}`:                             `components.cilum: unknown key; the keys here are: bridge, cert-manager, cilium`,
		`components: {cilium: {values: {hubble: {}}}}`:        `components.cilium.values.hubble: unknown key; the keys here are: cilium`,
		onlyBridge + `components: {bridge: {values: {x: 1}}}`: `: cozystack.networking: component bridge: x: unknown key; the keys here are: healthPort`,

		`components: {ouroboros: {values: {ouroboros: {proxy: traefik}}}}`:           `components.ouroboros.values.ouroboros.proxy: got string, want object`,
		`components: {ouroboros: {values: {ouroboros: {proxy: {target: traefik}}}}}`: `components.ouroboros.values.ouroboros.proxy.target: got string, want object`,

		`metallb: {addresses: [192.0.2.240/28, 192.0.2.1-192.0.2.9, "2001:db8::/64"]}`: ``,
		`metallb: {addresses: [192.0.2.240/28, 192.0.2.240-250]}`:                      `metallb.addresses[1]: '192.0.2.240-250' is not valid address-range: write a network`,
		`metallb: {addresses: [192.0.2.240/33]}`:                                       `metallb.addresses[0]: '192.0.2.240/33' is not valid address-range: write a network`,
		`metallb: {addresses: [192.0.2.9-192.0.2.1]}`:                                  `metallb.addresses[0]: '192.0.2.9-192.0.2.1' is not valid address-range: write a network`,
		`metallb: {addresses: ["192.0.2.1-2001:db8::1"]}`:                              `metallb.addresses[0]: '192.0.2.1-2001:db8::1' is not valid address-range: write a network`,

		strings.Replace(withCustomizer, "{", "{rbac: {ownedNamespaces: [kube-system]}, ",
			1): `: customizer.rbac.ownedNamespaces cannot have kube-system`,
	} {
		var lines []string
		for _, p := range CheckValues(values(text)) {
			lines = append(lines, p.Path+": "+p.Message)
		}
		if got := strings.Join(lines, "\n"); !strings.HasPrefix(got, want) || want == "" && got != "" {
			t.Errorf("%s:\ngot  %s\nwant %s", text, got, want)
		}
	}
}

func render(t *testing.T, texts ...string) []*unstructured.Unstructured {
	t.Helper()
	spec, err := ownRelease(builtinCharts, "platform", anyCluster, values(texts...))
	if err != nil {
		t.Fatal(err)
	}
	objects, err := release.Render(t.Context(), spec, "")
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

func TestWhichPackagesAreOn(t *testing.T) {
	const defaults = "cert-manager metallb networking/cilium securitygroup-controller"
	for want, texts := range map[string][]string{
		defaults: {``},
		"cert-manager customizer fluxcd metallb networking/cilium securitygroup-controller": {withCustomizer},
		"cert-manager customizer metallb networking/cilium securitygroup-controller": {withCustomizer,
			`bundles: {disabledPackages: [cozystack.fluxcd]}`},
		"ingress-nginx networking/bridge ouroboros": {onlyBridge, withProxyProtocol},
		"networking/bridge ouroboros": {onlyBridge, ownIngress,
			`bundles: {enabledPackages: [cozystack.ouroboros]}`},
		"ingress-nginx/haproxy networking/noop securitygroup-controller": {`{networking: {variant: noop}, ingress: {variant: haproxy}}`,
			`bundles: {enabledPackages: [cozystack.ingress-nginx, cozystack.metallb], disabledPackages: [cozystack.metallb, cozystack.cert-manager]}`},
	} {
		var got []string
		for _, object := range render(t, texts...) {
			if object.GetAnnotations()["helm.sh/resource-policy"] != "keep" {
				t.Errorf("%s %s is not kept", object.GetKind(), object.GetName())
			}
			if variant, _, _ := unstructured.NestedString(object.Object, "spec", "variant"); object.GetKind() == "Package" {
				got = append(got, strings.TrimSuffix(strings.TrimPrefix(object.GetName(), "cozystack.")+"/"+variant, "/default"))
			}
		}
		if slices.Sort(got); strings.Join(got, " ") != want {
			t.Errorf("%s:\ngot  %s\nwant %s", texts, got, want)
		}
	}
}

func TestWhatIsOffAddsNothing(t *testing.T) {
	off := render(t)
	for _, object := range off {
		if trace := regexp.MustCompile(`customizer|ouroboros|proxy.protocol`).FindString(fmt.Sprint(object.Object)); trace != "" {
			t.Errorf("%s %s has %q", object.GetKind(), object.GetName(), trace)
		}
	}
	for _, how := range []string{`customizer: {enabled: false}`, `bundles: {disabledPackages: [cozystack.customizer]}`} {
		if diff := cmp.Diff(off, render(t, withCustomizer, how)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", how, diff)
		}
	}
}

func TestValuesReachTheirComponents(t *testing.T) {
	planned, err := preview(t.Context(), builtinCharts, anyCluster, values(withCustomizer, withProxyProtocol, `
customizer: {source: {secretRef: login, ref: {tag: v1}}, kustomization: {prune: false, decryption: {provider: sops}}, rbac: {ownedNamespaces: [apps]}}
metallb: {addresses: [192.0.2.240/28]}
components:
  cert-manager: {values: {cert-manager: {crds: {enabled: false}, replicaCount: 0}}}
  cilium: {patches: [{patch: text}]}`))
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	for _, p := range planned {
		if got[p.Name] = fmt.Sprint(p.Values, p.Patches); p.From == nil {
			objects, err := release.Render(t.Context(), p.Spec, "")
			got[p.Name] = fmt.Sprint(objects, err)
			for _, object := range objects {
				got[p.Name] += fmt.Sprint(object.Object)
			}
		}
	}
	for name, wants := range map[string][]string{
		"cert-manager": {"crds:map[enabled:false]", "replicaCount:0", "leaderElection"},
		"cilium":       {"k8sServiceHost:192.0.2.1 k8sServicePort:6443", "{text <nil>}"},
		"ingress-nginx": {"config:map[enable-real-ip:true real-ip-header:proxy_protocol use-proxy-protocol:true]",
			"nodePorts:map[http:30080 https:30443]"},
		"ouroboros":         {`{"header":true,"http":"ingress-nginx-controller.cozy-ingress-nginx.svc:80"`},
		"metallb-addresses": {"addresses:[192.0.2.240/28]"},
		"customizer": {
			"interval:1m ref:map[tag:v1] secretRef:map[name:login] url:https://git.example.com/config",
			"decryption:map[provider:sops]", "path:./rack prune:false", "serviceAccountName:cozystack-customizer", "namespace:apps",
		},
	} {
		for _, want := range wants {
			if !strings.Contains(got[name], want) {
				t.Errorf("%s lacks %q in %s", name, want, got[name])
			}
		}
	}
}

func TestTheMirrorIsToldOfChartsAndTheirImages(t *testing.T) {
	rack := &inventory.Rack{Kubernetes: &inventory.Kubernetes{Version: "1.34.3"}}
	reader := ChartReader()
	expect := func(want string) {
		t.Helper()
		if got := fmt.Sprint(reader.Needed(rack)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	expect("[chart cert-manager v1.20.3 chart metallb 0.16.1 chart cilium 1.19.6]")
	rack.Platform.Values = values(onlyBridge)
	expect("[]")

	other := inventory.Chart{Name: "other", Version: "1.0.0"}
	rack.Platform = inventory.Platform{Chart: &other, Values: values(`tag: from-values`)}
	expect("[chart other 1.0.0]")
	images, err := reader.Images(rack, other, apitest.Archive(t, "other", map[string]string{"templates/all.yaml": `
apiVersion: batch/v1
kind: CronJob
metadata: {name: hook, annotations: {helm.sh/hook: pre-install}}
spec:
  jobTemplate:
    spec:
      template:
        spec:
          initContainers: [{image: "busybox:{{ .Values.tag }}"}]
          containers: [{image: "example.com/kubectl:{{ .Capabilities.KubeVersion.Version }}", args: [--solver-image=example.com/solver:1]}]
---
{apiVersion: v1, kind: Pod, metadata: {name: test, annotations: {helm.sh/hook: test}}, spec: {containers: [{image: never-run}]}}`}))
	if diff := cmp.Diff([]string{"docker.io/library/busybox:from-values", "example.com/kubectl:v1.34.3", "example.com/solver:1"}, images); diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}
