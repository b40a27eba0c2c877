package helm

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/platform/controllers/packages"
	"github.com/pilotlight/pilotlight/platform/internal/apitest"
	"github.com/pilotlight/pilotlight/platform/kube"
)

func TestSurveyCountsWorkers(t *testing.T) {
	c := newPushTarget(t)
	// The API server taints each new Node as not ready.
	for i, tc := range []struct {
		taints string
		want   kube.Workers
	}{{`{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}`, kube.NoWorkers}, {``, kube.OneWorker}, {``, kube.SeveralWorkers}} {
		c.must(apitest.Apply(t.Context(), c.api, "test", fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: n%d}, spec: {taints: [%s]}}`, i, tc.taints)))
		if o, err := Survey(t.Context(), c.api, pushOptions(), inventory.Consent{ReplacePodNetwork: true}); err != nil || o.Workers != tc.want {
			t.Errorf("with %d Nodes: got %q, %v; want %q", i+1, o.Workers, err, tc.want)
		}
	}
}

// thirdPartyReleases returns, by component, the release of every chart that is not ours.
func thirdPartyReleases(t *testing.T, workers kube.Workers, more ...string) map[string]packages.Planned {
	t.Helper()
	cluster, releases := anyCluster, map[string]packages.Planned{}
	cluster.Workers = string(workers)
	for _, variant := range []string{"default", "haproxy"} {
		all := []string{`bundles: {enabledPackages: [cozystack.ingress-nginx, cozystack.fluxcd]}`, "ingress: {variant: " + variant + "}"}
		planned, err := preview(t.Context(), builtinCharts, cluster, values(append(all, more...)...))
		pushTarget{T: t}.must(err)
		for _, p := range planned {
			if p.From != nil {
				releases[p.Name] = p
			}
		}
	}
	return releases
}

// The tests of the upstream charts show what these values do.
func TestDefaultsFollowTheNumberOfWorkers(t *testing.T) {
	for _, workers := range []kube.Workers{kube.NoWorkers, kube.OneWorker, kube.SeveralWorkers} {
		for name, p := range thirdPartyReleases(t, workers) {
			got := fmt.Sprint(p.Values)
			// Cilium's chart has the toleration by itself.
			if tolerates := strings.Contains(got, "node-role.kubernetes.io/control-plane"); tolerates != (workers == kube.NoWorkers && name != "cilium") {
				t.Errorf("%s with the workers %q has %s", name, workers, got)
			}
			if yields := strings.Contains(got, "maxUnavailable:100%"); yields != (workers == kube.OneWorker && name == "ingress-nginx") {
				t.Errorf("%s with the workers %q has %s", name, workers, got)
			}
		}
	}
}

func parse[T any](t *testing.T, text string) (parsed T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &parsed); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return parsed
}
