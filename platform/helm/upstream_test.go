package helm

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/platform/controllers/packages"
	"github.com/pilotlight/pilotlight/platform/internal/apitest"
	"github.com/pilotlight/pilotlight/platform/internal/charts"
	"github.com/pilotlight/pilotlight/platform/internal/release"
	"github.com/pilotlight/pilotlight/platform/kube"
)

// TestUpstreamCharts holds our values to other people's charts, which are not
// in this repository. It wants each as $PILOTLIGHT_CORPUS/charts/NAME-VERSION.tgz.
func TestUpstreamCharts(t *testing.T) {
	corpusCharts(t)
	c, cluster := newPushTarget(t), anyCluster
	cluster.NoKubeProxy, cluster.Workers = true, string(kube.NoWorkers)
	c.must(packages.ApplySystemNamespace(t.Context(), c.api))
	everything := `{bundles: {enabledPackages: [cozystack.ingress-nginx]}, metallb: {addresses: [192.0.2.240/28]}}`
	var planned []packages.Planned
	for _, variant := range []string{"default", "haproxy"} {
		more, err := preview(t.Context(), builtinCharts, cluster,
			values(everything, withCustomizer, withProxyProtocol, "ingress: {variant: "+variant+"}"))
		c.must(err)
		planned = append(planned, more...)
	}
	// Ours come last, since they use the others' kinds.
	slices.SortStableFunc(planned, func(a, b packages.Planned) int {
		return strings.Compare(fmt.Sprint(a.From == nil, a.ID), fmt.Sprint(b.From == nil, b.ID))
	})
	for _, p := range slices.CompactFunc(planned, func(a, b packages.Planned) bool { return a.ID == b.ID }) {
		t.Run(p.Name, func(t *testing.T) {
			c := pushTarget{t, c.api, c.client}
			if p.From != nil {
				p.Chart = c.upstreamChart(*p.From)
				c.expectConsumed(p.Spec, p.Values, "")
			}
			c.expectAccepted(p.Spec)
		})
	}
}

func TestUpstreamIngressesDemandTheHeaderWhereOuroborosSendsIt(t *testing.T) {
	c := pushTarget{T: t}
	for variant, setting := range map[string]string{"default": "use-proxy-protocol:true", "haproxy": "proxy-protocol:0.0.0.0/0"} {
		planned, err := preview(t.Context(), builtinCharts, anyCluster, values(onlyBridge, withProxyProtocol, "ingress: {variant: "+variant+"}"))
		c.must(err)
		ingress, proxy := planned[0], planned[len(planned)-1]
		ingress.Chart = c.upstreamChart(*ingress.From)
		found := map[string]string{}
		for _, object := range c.render(ingress.Spec) {
			found[object.GetKind()] += fmt.Sprint(object.Object["data"])
			if object.GetKind() == "Service" {
				found[fmt.Sprintf("map[namespace:%s serviceName:%s]", ingress.Namespace, object.GetName())] = fmt.Sprint(object.Object["spec"])
			}
		}
		target, _, _ := unstructured.NestedMap(proxy.Values, "proxy", "target")
		service := found[fmt.Sprint(target)]
		if !strings.Contains(found["ConfigMap"], setting) || !strings.Contains(service, "nodePort:30080 port:80 ") ||
			!strings.Contains(service, "nodePort:30443 port:443 ") {
			t.Errorf("%s has the settings %s, and at %v the Service %q", variant, found["ConfigMap"], target, service)
		}
	}
}

func (c pushTarget) upstreamChart(chart inventory.Chart) charts.Source {
	archive, err := os.ReadFile(filepath.Join(corpusCharts(c.T), chart.Name+"-"+chart.Version+".tgz"))
	c.must(err)
	return charts.FromArchive(archive)
}

func corpusCharts(t *testing.T) string {
	dir := filepath.Join(os.Getenv("PILOTLIGHT_CORPUS"), "charts")
	if _, err := os.Stat(dir); err != nil {
		t.Skip("PILOTLIGHT_CORPUS has no charts")
	}
	return dir
}

func (c pushTarget) render(spec release.Spec) []*unstructured.Unstructured {
	c.Helper()
	spec.Values = runtime.DeepCopyJSON(spec.Values)
	objects, err := release.Render(c.Context(), spec, "1.34.3")
	c.must(err)
	for _, object := range objects {
		if object.GetKind() == "Secret" {
			object.Object["data"] = map[string]any{"tls.crt": "", "tls.key": ""} // They differ every time.
		}
	}
	return objects
}

// expectConsumed checks that the chart renders something else without any one of the values.
func (c pushTarget) expectConsumed(spec release.Spec, within map[string]any, path string) {
	whole := c.render(spec)
	if !cmp.Equal(whole, c.render(spec)) {
		c.Fatal("it never renders the same twice, so no difference would prove anything")
	}
	for _, key := range slices.Sorted(maps.Keys(within)) {
		value := within[key]
		if inner, isMap := value.(map[string]any); isMap {
			c.expectConsumed(spec, inner, path+key+".")
			continue
		}
		if strings.HasPrefix(path, "hubble.") && key == "rollOutPods" {
			continue // They are for users who turn Hubble on, and have a test of their own.
		}
		delete(within, key)
		if cmp.Equal(whole, c.render(spec)) {
			c.Errorf("%s%s changes nothing", path, key)
		}
		within[key] = value
	}
}

// expectAccepted has the server validate every object, and admit every pod. Only what others need is stored.
func (c pushTarget) expectAccepted(spec release.Spec) {
	level := "baseline"
	if slices.Contains([]string{"cozy-cilium", "cozy-metallb", "cozy-system"}, spec.Namespace) {
		level = "privileged"
	}
	namespace := fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {pod-security.kubernetes.io/enforce: %s}}}",
		spec.Namespace, level)
	c.must(apitest.Apply(c.Context(), c.api, "test", namespace))
	var images []string
	objects := c.render(spec)
	for _, object := range objects {
		if object.GetNamespace() == "" {
			object.SetNamespace(spec.Namespace)
		}
		var options []client.ApplyOption
		if !slices.Contains([]string{"Namespace", "CustomResourceDefinition", "ServiceAccount"}, object.GetKind()) {
			options = append(options, client.DryRunAll)
		}
		manifest, err := json.Marshal(object)
		c.must(err)
		if err := apitest.Apply(c.Context(), c.api, "test", string(manifest), options...); err != nil {
			c.Errorf("%s %s: %v", object.GetKind(), object.GetName(), err)
		}
		if template, found, _ := unstructured.NestedMap(object.Object, "spec", "template", "spec"); found {
			var pod corev1.PodSpec
			c.must(runtime.DefaultUnstructuredConverter.FromUnstructured(template, &pod))
			c.admit(spec.Namespace, pod)
		}
		images = kube.AppendImages(images, object.Object)
	}
	slices.Sort(images)
	c.Logf("%d objects, with the images %s", len(objects), slices.Compact(images))
}
