package packages

import (
	"errors"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pilotlight/pilotlight/platform/internal/apitest"
	"github.com/pilotlight/pilotlight/platform/internal/release"
)

func TestOperator(t *testing.T) {
	f := startOperator(t)
	t.Run("a Package's life", f.testLife)
	t.Run("dependencies", f.testDependencies)
	t.Run("a cycle", f.testCycle)
	t.Run("a chart from a repository", f.testRemote)
	t.Run("mistakes", f.testMistakes)
	t.Run("a pod's failure", f.testBlame)
	t.Run("repairs", f.testRepairs)
	t.Run("a shared namespace", f.testSharedNamespace)
	t.Run("the CRDs hold every field", f.testFields)
	t.Run("leader election", f.testLease)
}

// oneApp is a PackageSource's spec with one component, "app".
func oneApp(install string) string {
	return fmt.Sprintf(`variants: [{name: default, components: [{name: app, path: app, install: {%s}}]}]`, install)
}

func (f fixture) testLife(t *testing.T) {
	f.put(t, "PackageSource", "shop", `
variants:
  - name: default
    components:
      - {name: web, path: app, install: {namespace: shop, dependsOn: [db]}}
      - {name: db, path: app, install: {namespace: shop}}`)
	f.put(t, "Package", "shop", `{}`)

	f.await(t, "shop", reasonUnhealthy, "component db: Deployment db is not ready")
	f.expect(t, "shop", "db db.v1")
	f.setAvailable(t, "shop", "db", 1)
	f.await(t, "shop", reasonUnhealthy, "component web: Deployment web is not ready")
	f.setAvailable(t, "shop", "web", 1)
	f.await(t, "shop", reasonSucceeded, "")

	f.setAvailable(t, "shop", "db", 0)
	f.await(t, "shop", reasonUnhealthy, "Deployment db is not ready (Available: 0/1)")
	f.setAvailable(t, "shop", "db", 1)
	f.await(t, "shop", reasonSucceeded, "")
	f.expect(t, "shop", "db web db.v1 web.v1") // all those passes wrote no revision

	f.put(t, "Package", "shop", `components: {web: {values: {replicas: 3}}}`)
	f.await(t, "shop", reasonUnhealthy, "Deployment web")
	f.setAvailable(t, "shop", "web", 2)
	f.await(t, "shop", reasonUnhealthy, "Available: 2/3")
	f.expect(t, "shop", "db web db.v1 web.v1 web.v2")

	f.put(t, "Package", "shop", `components: {web: {enabled: false}}`)
	f.await(t, "shop", reasonSucceeded, "")
	f.expect(t, "shop", "db db.v1")

	// Uninstalling needs no PackageSource.
	name := metav1.ObjectMeta{Name: "shop"}
	must(t, f.Delete(t.Context(), &PackageSource{ObjectMeta: name}))
	f.remove(t, "shop")
	f.awaitGone(t, "shop")
	f.expect(t, "shop", "")
}

func (f fixture) testDependencies(t *testing.T) {
	f.put(t, "PackageSource", "site", `
variants:
  - name: default
    dependsOn: [base, absent]
    components:
      - {name: web, path: app, install: {namespace: stack, dependsOn: [db]}}
      - {name: db, path: app, install: {namespace: stack}}`)
	f.put(t, "Package", "site", `{}`)
	f.await(t, "site", reasonDependencies, "waiting for base, which does not exist, and for absent, which does not exist")
	f.put(t, "Package", "site", `ignoreDependencies: [absent]`)
	f.put(t, "PackageSource", "base", oneApp("namespace: stack"))
	f.put(t, "Package", "base", `{}`)
	f.await(t, "base", reasonUnhealthy, "")
	f.await(t, "site", reasonDependencies, "waiting for base, which is not Ready")
	f.expect(t, "stack", "app app.v1")

	for _, next := range [][2]string{{"app", "component db"}, {"db", "component web"}} {
		f.setAvailable(t, "stack", next[0], 1)
		f.await(t, "site", reasonUnhealthy, next[1])
	}
	f.setAvailable(t, "stack", "web", 1)
	f.await(t, "site", reasonSucceeded, "")
	var site Package
	must(t, f.Get(t.Context(), client.ObjectKey{Name: "site"}, &site))
	if s := site.Status; s.ObservedGeneration != site.Generation || !cmp.Equal(s.Dependencies, map[string]DependencyStatus{"base": {Ready: true}}) {
		t.Errorf("generation %d has the status %+v", site.Generation, s)
	}

	// A dependency's failure holds up changes, and is not passed off as the dependent's own.
	f.setAvailable(t, "stack", "app", 0)
	f.await(t, "base", reasonUnhealthy, "")
	f.put(t, "Package", "site", `{ignoreDependencies: [absent], components: {web: {enabled: false}}}`)
	f.await(t, "site", reasonDependencies, "base")
	f.put(t, "Package", "site", `ignoreDependencies: [absent]`)
	f.await(t, "site", reasonSucceeded, "")

	f.remove(t, "base")
	f.await(t, "base", reasonDependents, "that depend on it: site")
	f.expect(t, "stack", "app db web app.v1 db.v1 web.v1")
	f.remove(t, "site")
	f.awaitGone(t, "base")
	f.expect(t, "stack", "")
	f.awaitEvents(t, "Uninstalled", "release stack/", "web db app")
	f.awaitEvents(t, "Applied", "release stack/", "app db web")
}

func (f fixture) testCycle(t *testing.T) {
	for name, next := range map[string]string{"hen": "egg", "egg": "hen"} {
		f.put(t, "PackageSource", name, `variants: [{name: default, dependsOn: [`+next+`]}]`)
		f.put(t, "Package", name, `{}`)
	}
	f.await(t, "hen", reasonInvalid, "Packages depend on each other: hen -> egg -> hen")
	f.await(t, "egg", reasonInvalid, "egg -> hen -> egg")
	f.remove(t, "hen")
	f.remove(t, "egg")
	f.awaitGone(t, "hen")
	f.awaitGone(t, "egg")
}

func (f fixture) testRemote(t *testing.T) {
	chart, _ := apitest.ServeChart(t, "words", apitest.Archive(t, "words", map[string]string{
		"values.yaml":        "{a: chart, b: chart, c: chart}",
		"templates/map.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: words}, data: {{ toJson .Values }} }",
	}))
	f.put(t, "PackageSource", "remote", fmt.Sprintf(`
variants:
  - name: default
    components:
      - name: words
        chart: {repository: %[1]q, name: words, version: 1.0.0}
        install: {namespace: remote}
        valuesKey: words
        values: {words: {b: source, c: source}}
  - name: mispatched
    components: [{name: app, path: app, install: {namespace: remote}, patches: [{target: {kind: Secret}, patch: "[]"}]}]
  - name: absent
    components: [{name: other, chart: {repository: %[1]q, name: other, version: 1.0.0}, install: {namespace: remote}}]`, chart.Repository))
	f.put(t, "Package", "remote", `
components:
  words:
    values: {words: {c: package}}
    patches: [{target: {kind: ConfigMap}, patch: "[{op: add, path: /data/d, value: patch}]"}]`)
	f.await(t, "remote", reasonSucceeded, "")
	var words corev1.ConfigMap
	must(t, f.Get(t.Context(), client.ObjectKey{Namespace: "remote", Name: "words"}, &words))
	if got := fmt.Sprint(words.Data); got != "map[a:chart b:source c:package d:patch]" {
		t.Errorf("got %s", got)
	}

	f.put(t, "Package", "remote", `variant: absent`)
	f.await(t, "remote", reasonReleaseFailed, "does not list chart other 1.0.0")
	f.put(t, "Package", "remote", `variant: mispatched`)
	f.await(t, "remote", reasonReleaseFailed, "the target matches none")
	f.expect(t, "remote", "words.v1") // nothing is removed for what cannot be installed
}

func (f fixture) testMistakes(t *testing.T) {
	f.put(t, "Package", "typo", `{}`)
	f.await(t, "typo", reasonSourceNotFound, "no PackageSource named typo")
	f.put(t, "PackageSource", "typo", oneApp("namespace: typo"))
	f.await(t, "typo", reasonUnhealthy, "")

	f.put(t, "Package", "typo", `variant: other`)
	f.await(t, "typo", reasonVariantNotFound, `no variant "other"; the variants are: default`)
	f.put(t, "Package", "typo", `components: {ap: {enabled: false}}`)
	f.await(t, "typo", reasonInvalid, "spec.components.ap")
	f.expect(t, "typo", "app app.v1") // a mistake removes nothing

	f.put(t, "Package", "typo", `components: {app: {values: {replicas: -1}}}`)
	f.await(t, "typo", reasonReleaseFailed, "must be greater than or equal to 0")
	f.put(t, "Package", "typo", `{}`)
	f.await(t, "typo", reasonUnhealthy, "Deployment app")
	f.setAvailable(t, "typo", "app", 1)
	f.await(t, "typo", reasonSucceeded, "")
}

func (f fixture) testBlame(t *testing.T) {
	f.put(t, "PackageSource", "stuck", oneApp("namespace: stuck"))
	f.put(t, "Package", "stuck", `{}`)
	f.await(t, "stuck", reasonUnhealthy, "")

	pod := parse[corev1.Pod](t, `
metadata: {namespace: stuck, name: app-1, labels: {app: app}}
spec: {nodeName: w1, containers: [{name: app, image: absent}]}`)
	must(t, f.Create(t.Context(), &pod))
	pod.Status = parse[corev1.PodStatus](t, `containerStatuses: [{name: app, state: {waiting: {reason: ErrImagePull, message: not found}}}]`)
	must(t, f.Status().Update(t.Context(), &pod))
	f.setAvailable(t, "stuck", "app", 0)
	f.await(t, "stuck", reasonUnhealthy, "(Available: 0/1): pod app-1 on w1: ErrImagePull: not found")
}

func (f fixture) testRepairs(t *testing.T) {
	// An earlier operator died with the revision written and nothing else.
	must(t, f.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "hurt"}}))
	component := Component{Name: "app", Path: "app", Install: Install{Namespace: "hurt"}}
	spec, err := releaseFor(t.Context(), &Package{ObjectMeta: metav1.ObjectMeta{Name: "hurt"}}, component, testLibrary)
	must(t, err)
	if _, err := release.Apply(t.Context(), apitest.CrashAfter(f.api, 1), spec); err == nil {
		t.Fatal("the install outlived its crash")
	}
	f.expect(t, "hurt", "app.v1")

	f.put(t, "PackageSource", "hurt", oneApp("namespace: hurt"))
	f.put(t, "Package", "hurt", `{}`)
	f.await(t, "hurt", reasonUnhealthy, "Deployment app is not ready")
	f.setAvailable(t, "hurt", "app", 1)
	f.await(t, "hurt", reasonSucceeded, "")
	f.expect(t, "hurt", "app app.v1 app.v2")

	must(t, f.Delete(t.Context(), &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "hurt", Name: "app"}}))
	f.await(t, "hurt", reasonUnhealthy, "Deployment app is not ready")
	f.expect(t, "hurt", "app app.v1 app.v2 app.v3")
}

func (f fixture) testSharedNamespace(t *testing.T) {
	for _, step := range []struct{ pkg, install, reason, enforce string }{
		{"first", "releaseName: a", reasonUnhealthy, ""},
		{"second", "releaseName: b, privileged: true", reasonUnhealthy, "privileged"},
		{"third", "releaseName: c", reasonUnhealthy, "privileged"},
		{"fourth", "releaseName: a", reasonReleaseFailed, "privileged"},
	} {
		f.put(t, "PackageSource", step.pkg, oneApp("namespace: shared, "+step.install))
		f.put(t, "Package", step.pkg, `{}`)
		f.await(t, step.pkg, step.reason, "")

		var ns corev1.Namespace
		must(t, f.Get(t.Context(), client.ObjectKey{Name: "shared"}, &ns))
		if ns.Labels["cozystack.io/system"] != "true" || ns.Labels["pod-security.kubernetes.io/enforce"] != step.enforce {
			t.Errorf("after Package %s the labels are %v", step.pkg, ns.Labels)
		}
	}
	f.await(t, "fourth", reasonReleaseFailed, "release shared/a: the release exists already, and belongs to Package first")
	f.remove(t, "fourth")
	f.awaitGone(t, "fourth")
	f.expect(t, "shared", "a b c a.v1 b.v1 c.v1")
}

// testFields leans on the client's strict validation, which refuses a field
// that the CRD would drop.
func (f fixture) testFields(t *testing.T) {
	source := parse[PackageSource](t, `
metadata: {name: fields}
spec:
  variants:
    - name: v
      dependsOn: [p]
      dependsOnIfPresent: [q]
      components:
        - {name: c, path: p, install: {namespace: ns, releaseName: r, privileged: true, takeOwnership: true, dependsOn: [d]}}
        - name: d
          chart: {repository: "oci://example.com", name: chart, version: 1.0.0}
          install: {namespace: ns}
          valuesKey: k
          values: {any: [text]}
          patches: [{patch: p, target: {group: g, version: v, kind: k, name: a, namespace: b, labelSelector: l, annotationSelector: a}}]`)
	pkg := parse[Package](t, `
metadata: {name: fields}
spec: {variant: v, ignoreDependencies: [p], components: {c: {enabled: true, patches: [{patch: p}], values: {any: {depth: [text]}}}}}`)
	sent, sentSource := clone(&pkg), clone(&source)
	must(t, f.Create(t.Context(), &pkg, client.DryRunAll))
	must(t, f.Create(t.Context(), &source, client.DryRunAll))
	if diff := cmp.Diff(sent.Spec, pkg.Spec) + cmp.Diff(sentSource.Spec, source.Spec); diff != "" {
		t.Errorf("(-sent +stored):\n%s", diff)
	}
}

func (f fixture) testLease(t *testing.T) {
	leases := coordinationv1.NewForConfigOrDie(f.api).Leases(SystemNamespace)
	apitest.Eventually(t, func() error {
		lease, err := leases.Get(t.Context(), "package-operator", metav1.GetOptions{})
		if err == nil && *lease.Spec.HolderIdentity == "" {
			return errors.New("nobody holds the lease")
		}
		return err
	})
}
