package packages

import (
	"net/netip"
	"strings"
	"testing"
	"testing/fstest"

	"sigs.k8s.io/yaml"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/platform/internal/charts"
)

var testCluster = charts.Cluster{
	Image:     "registry.example/pilotlight:test",
	APIServer: inventory.Endpoint{}.At(netip.MustParseAddr("192.0.2.10")),
	PodCIDR:   netip.MustParsePrefix("10.244.0.0/16"),
}

// testCharts holds the chart "app": one Deployment, named after its release.
var testCharts = fstest.MapFS{
	"app/Chart.yaml":         {Data: []byte("{apiVersion: v2, name: app, version: 1.0.0}")},
	"app/values.yaml":        {Data: []byte("replicas: 1")},
	"app/values.schema.json": {Data: []byte(`{"properties": {"replicas": {"type": "integer"}}}`)},
	"app/templates/app.yaml": {Data: []byte(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {app: {{ .Release.Name }}}}
  template:
    metadata: {labels: {app: {{ .Release.Name }}}}
    spec: {containers: [{name: app, image: {{ .Values._cluster.image | quote }}}]}`)},
}

var testLibrary = charts.NewLibrary(testCharts, testCluster)

func parse[T any](t *testing.T, text string) T {
	t.Helper()
	var v T
	if err := yaml.UnmarshalStrict([]byte(text), &v); err != nil {
		t.Fatal(err)
	}
	return v
}

func TestPlan(t *testing.T) {
	for _, test := range []struct {
		name, components, settings string
		want                       string // the releases in order, or the error
	}{
		{
			name: "dependencies first, otherwise as written",
			components: `[{name: web, path: app, install: {namespace: x, dependsOn: [db, cache]}},
			              {name: logs, path: app, install: {namespace: z, releaseName: journal}},
			              {name: cache, path: app, install: {namespace: x, dependsOn: [db]}},
			              {name: db, path: app, install: {namespace: x}}]`,
			want: "x/db x/cache x/web z/journal",
		},
		{
			name:       "disabled",
			components: `[{name: a, path: app, install: {namespace: x}}, {name: b, path: app, install: {namespace: x}}]`,
			settings:   `{a: {enabled: false}, b: {enabled: true}}`,
			want:       "x/b",
		},
		{
			name: "cycle",
			components: `[{name: a, install: {dependsOn: [b]}}, {name: b, install: {dependsOn: [c]}},
			              {name: c, install: {dependsOn: [b]}}]`,
			want: "components depend on each other: b -> c -> b",
		},
		{
			name:       "unknown dependency",
			components: `[{name: a, install: {dependsOn: [ghost]}}]`,
			want:       "component a depends on ghost, which is not in the variant",
		},
		{
			name:       "disabled dependency",
			components: `[{name: a, install: {dependsOn: [b]}}, {name: b}]`,
			settings:   `{b: {enabled: false}}`,
			want:       "component a depends on b, which is disabled",
		},
		{
			name:     "unknown component",
			settings: `{ghost: {values: {replicas: 2}}}`,
			want:     "spec.components.ghost: variant v has no such component",
		},
		{
			name:       "unknown chart",
			components: `[{name: a, path: ../app}]`,
			want:       `component a: no chart is built in at "../app"`,
		},
		{
			name:       "values against the schema",
			components: `[{name: a, path: app}]`,
			settings:   `{a: {values: {replicas: many}}}`,
			want:       "component a: replicas: got string, want integer",
		},
		{
			name:       "values beside the chart's key",
			components: `[{name: a, chart: {name: app}, valuesKey: app}]`,
			settings:   `{a: {values: {replicas: 2}}}`,
			want:       "component a: values.replicas would be ignored; the chart's values go under values.app",
		},
		{
			name:       "one release twice",
			components: `[{name: a, path: app, install: {namespace: x}}, {name: b, path: app, install: {namespace: x, releaseName: a}}]`,
			want:       "components a and b are both release x/a",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			pkg := &Package{Spec: PackageSpec{Components: parse[map[string]ComponentSettings](t, test.settings)}}
			steps, err := plan(t.Context(), pkg, Variant{Name: "v", Components: parse[[]Component](t, test.components)}, testLibrary)
			var got []string
			for _, s := range steps {
				got = append(got, s.release.String())
			}
			if err != nil {
				got = append(got, err.Error())
			}
			if got := strings.Join(got, " "); got != test.want {
				t.Errorf("got  %s\nwant %s", got, test.want)
			}
		})
	}
}
