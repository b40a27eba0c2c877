package helm

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pilotlight/pilotlight/platform/controllers/packages"
	"github.com/pilotlight/pilotlight/platform/internal/release"
	"github.com/pilotlight/pilotlight/platform/kube"
)

// podTemplates returns those of an upstream chart's workloads and hooks, by their names.
func (c pushTarget) podTemplates(p packages.Planned) map[string]corev1.PodTemplateSpec {
	p.Chart = c.upstreamChart(*p.From)
	templates := map[string]corev1.PodTemplateSpec{}
	for _, object := range c.render(p.Spec) {
		if fields, found, _ := unstructured.NestedMap(object.Object, "spec", "template"); found {
			var template corev1.PodTemplateSpec
			c.must(runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &template))
			templates[object.GetName()] = template
		}
	}
	if len(templates) == 0 {
		c.Fatalf("%s has no pods", p.Name)
	}
	return templates
}

func TestUpstreamPodsRunOnControlPlanesWhenThereIsNoWorker(t *testing.T) {
	for _, p := range thirdPartyReleases(t, kube.NoWorkers) {
		for name, template := range (pushTarget{T: t}).podTemplates(p) {
			if !slices.ContainsFunc(template.Spec.Tolerations, func(toleration corev1.Toleration) bool {
				return toleration.Operator == corev1.TolerationOpExists &&
					(toleration.Key == "" || toleration.Key == "node-role.kubernetes.io/control-plane")
			}) {
				t.Errorf("%s would stay Pending", name)
			}
		}
	}
}

func TestUpstreamCiliumRestartsWhenItsConfigurationChanges(t *testing.T) {
	c := pushTarget{T: t}
	const hubble = `components: {cilium: {values: {cilium: {hubble: {enabled: true, relay: {enabled: true}, ui: {enabled: true}}}}}}`
	// None of these shows anywhere but in a ConfigMap.
	const change = `components: {cilium: {values: {cilium: {MTU: 1400, envoy: {connectTimeoutSeconds: 7}, hubble: {relay: {retryTimeout: 7s}, ui: {baseUrl: /x/}}}}}}`
	before := c.podTemplates(thirdPartyReleases(t, kube.SeveralWorkers, hubble)["cilium"])
	again := c.podTemplates(thirdPartyReleases(t, kube.SeveralWorkers, hubble)["cilium"])
	after := c.podTemplates(thirdPartyReleases(t, kube.SeveralWorkers, hubble, change)["cilium"])
	if diff := cmp.Diff(before, again); diff != "" {
		t.Errorf("the same values restart pods:\n%s", diff)
	}
	for name := range before {
		if cmp.Equal(before[name], after[name]) {
			t.Errorf("%s keeps its old configuration", name)
		}
	}
}

func TestUpstreamIngressBudgetLetsTheOnlyWorkerDrain(t *testing.T) {
	corpusCharts(t)
	c := newPushTarget(t)
	c.must(packages.ApplySystemNamespace(t.Context(), c.api))
	// Each is an upgrade of the release before, and the API refuses a budget that is left with both fields.
	for _, workers := range []kube.Workers{kube.SeveralWorkers, kube.OneWorker, kube.SeveralWorkers} {
		// The webhook's hooks are Jobs, which never end here.
		p := thirdPartyReleases(t, workers, `components: {ingress-nginx: {values: {ingress-nginx: {controller: {admissionWebhooks: {enabled: false}}}}}}`)["ingress-nginx"]
		p.Chart, p.Namespace = c.upstreamChart(*p.From), packages.SystemNamespace
		_, err := release.Apply(t.Context(), c.api, p.Spec)
		c.must(err)
		budget, err := c.client.PolicyV1().PodDisruptionBudgets(p.Namespace).Get(t.Context(), "ingress-nginx-controller", metav1.GetOptions{})
		c.must(err)
		want := policyv1.PodDisruptionBudgetSpec{Selector: budget.Spec.Selector, MinAvailable: new(intstr.FromInt32(1)),
			UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow)}
		if workers == kube.OneWorker {
			want.MinAvailable, want.MaxUnavailable = nil, new(intstr.FromString("100%"))
		}
		if diff := cmp.Diff(want, budget.Spec); diff != "" {
			t.Errorf("with the workers %q (-want +got):\n%s", workers, diff)
		}
	}
}
