package release_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/pilotlight/pilotlight/platform/internal/apitest"
	"github.com/pilotlight/pilotlight/platform/internal/charts"
	"github.com/pilotlight/pilotlight/platform/internal/release"
)

const twoConfigMaps = `
{{- range list "a" "b" }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: "{{ $.Release.Name }}-{{ . }}", labels: {release: "{{ $.Release.Name }}"}}
data: {word: {{ $.Values.word | quote }}}
{{- end }}`

// spec is a release whose ConfigMaps hold word, or "default" if that is empty.
func spec(name, word string) release.Spec {
	s := withFiles(name, "templates/maps.yaml", twoConfigMaps)
	if word != "" {
		s.Values = map[string]any{"word": word}
	}
	return s
}

func withFiles(name, path, text string) release.Spec {
	chart, err := charts.FromDir(fstest.MapFS{
		"Chart.yaml":  {Data: []byte("{apiVersion: v2, name: words, version: 1.0.0}")},
		"values.yaml": {Data: []byte("word: default")},
		path:          {Data: []byte(text)},
	}, ".")
	if err != nil {
		panic(err)
	}
	return release.Spec{ID: release.ID{Namespace: "kube-public", Name: name}, Chart: chart}
}

type cluster struct{ api *rest.Config }

func (c cluster) apply(t *testing.T, s release.Spec) (changed bool) {
	t.Helper()
	result, err := release.Apply(t.Context(), c.api, s)
	if err != nil {
		t.Fatal(err)
	}
	return result.Changed
}

// expect checks the words in a release's ConfigMaps, and that it has one
// deployed revision if it has words, and no revision at all if not.
func (c cluster) expect(t *testing.T, name string, words ...string) {
	t.Helper()
	client := corev1client.NewForConfigOrDie(c.api)
	maps, err := client.ConfigMaps("kube-public").List(t.Context(), metav1.ListOptions{LabelSelector: "release=" + name})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, m := range maps.Items {
		got = append(got, m.Data["word"])
	}
	if diff := cmp.Diff(words, got); diff != "" {
		t.Errorf("release %s (-want +got):\n%s", name, diff)
	}
	selector, want := "name="+name, 0
	if len(words) > 0 {
		selector, want = selector+",status=deployed", 1
	}
	revisions, err := client.Secrets("kube-public").List(t.Context(), metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		t.Fatal(err)
	}
	if len(revisions.Items) != want {
		t.Errorf("%d revisions match %s, want %d", len(revisions.Items), selector, want)
	}
}

func TestReleases(t *testing.T) {
	c := cluster{apitest.Start(t)}
	t.Run("a revision only for a change", c.testRevisions)
	t.Run("a crash at every write", c.testCrashes)
	t.Run("ownership", c.testOwnership)
	t.Run("patches", c.testPatches)
	t.Run("other people's APIs", c.testForeignAPIs)
	t.Run("a kind that has gone", c.testLostKind)
	t.Run("install hooks after a crash", c.testHooks)
	t.Run("finalizers", c.testFinalizers)
}

func (c cluster) testRevisions(t *testing.T) {
	newChart := func() release.Spec {
		return withFiles("life", "templates/maps.yaml", strings.Replace(twoConfigMaps, `"a" "b"`, `"a"`, 1))
	}
	forced := newChart()
	forced.Force = true

	for _, step := range []struct {
		what    string
		spec    release.Spec
		changed bool
		words   []string
	}{
		{"install", spec("life", "one"), true, []string{"one", "one"}},
		{"the same", spec("life", "one"), false, []string{"one", "one"}},
		{"new values", spec("life", "two"), true, []string{"two", "two"}},
		{"values taken away", spec("life", ""), true, []string{"default", "default"}},
		{"a new chart of the same version", newChart(), true, []string{"default"}},
		{"the same, without values", newChart(), false, []string{"default"}},
		{"forced", forced, true, []string{"default"}},
	} {
		if changed := c.apply(t, step.spec); changed != step.changed {
			t.Errorf("%s: changed is %t", step.what, changed)
		}
		c.expect(t, "life", step.words...)
	}
	for range 2 {
		if err := release.Uninstall(t.Context(), c.api, forced.ID); err != nil {
			t.Fatal(err)
		}
		c.expect(t, "life")
	}
}

func (c cluster) testCrashes(t *testing.T) {
	apply := func(api *rest.Config, name string) error {
		_, err := release.Apply(t.Context(), api, spec(name, "new"))
		return err
	}
	uninstall := func(api *rest.Config, name string) error {
		return release.Uninstall(t.Context(), api, spec(name, "").ID)
	}
	for _, test := range []struct {
		name         string
		installed    bool
		crash, after func(*rest.Config, string) error
		words        []string
	}{
		{"install", false, apply, apply, []string{"new", "new"}},
		{"upgrade", true, apply, apply, []string{"new", "new"}},
		{"uninstall", true, uninstall, uninstall, nil},
		{"reinstall", true, uninstall, apply, []string{"new", "new"}},
	} {
		for writes := 0; ; writes++ {
			name := fmt.Sprintf("%s-%d", test.name, writes)
			if test.installed {
				c.apply(t, spec(name, "old"))
			}
			finished := test.crash(apitest.CrashAfter(c.api, writes), name) == nil
			if err := test.after(c.api, name); err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			c.expect(t, name, test.words...)
			if finished && writes < 4 { // the revision twice, and each ConfigMap
				t.Errorf("%s reported success after %d writes", test.name, writes)
			}
			if finished || t.Failed() {
				break
			}
		}
	}
}

func (c cluster) testOwnership(t *testing.T) {
	owned := func(name, word, pkg string) release.Spec {
		s := spec(name, word)
		s.Package = pkg
		return s
	}
	c.apply(t, owned("aardvark", "one", "mine"))
	c.apply(t, owned("stray", "one", ""))
	for name, want := range map[string]string{"aardvark": "belongs to Package mine", "stray": "belongs to no Package"} {
		_, err := release.Apply(t.Context(), c.api, owned(name, "taken", "yours"))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("taking over %s: got %v, want %q", name, err, want)
		}
		c.expect(t, name, "one", "one")
	}
}

func (c cluster) refuse(t *testing.T, s release.Spec, want string) {
	t.Helper()
	if _, err := release.Apply(t.Context(), c.api, s); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func (c cluster) testPatches(t *testing.T) {
	patched := func(patches ...release.Patch) release.Spec {
		s := spec("patched", "one")
		s.Patches = patches
		return s
	}
	merge := release.Patch{Patch: "{apiVersion: v1, kind: ConfigMap, metadata: {name: patched-a}, data: {word: merged}}"}
	const replace = "[{op: replace, path: /data/word, value: replaced}]"
	c.apply(t, patched(merge))
	c.expect(t, "patched", "merged", "one")
	c.apply(t, patched(merge, release.Patch{Patch: replace, Target: &release.Target{Kind: "ConfigMap", Name: ".*-b"}}))
	c.expect(t, "patched", "merged", "replaced")

	c.refuse(t, patched(merge, release.Patch{Patch: replace, Target: &release.Target{Kind: "Secret"}}),
		"patch 2: the target matches none of the chart's objects")
	c.refuse(t, patched(release.Patch{Patch: strings.Replace(merge.Patch, "-a", "-z", 1)}), "patched-z")
	c.refuse(t, patched(release.Patch{Patch: "/etc/hostname"}), "patch 1: ")
	c.expect(t, "patched", "merged", "replaced")
	c.apply(t, patched())
	c.expect(t, "patched", "one", "one")
}

func (c cluster) testForeignAPIs(t *testing.T) {
	theirs := apitest.CRD("example.com", "Widget", "widgets")
	const aggregated = `{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.served.example.com},
  spec: {group: served.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: default, name: their-server}}}`
	for _, manifest := range []string{theirs, aggregated} {
		if err := apitest.Apply(t.Context(), c.api, "their-operator", manifest); err != nil {
			t.Fatal(err)
		}
	}
	for _, dir := range []string{"crds", "templates"} {
		c.refuse(t, withFiles("apis", dir+"/crd.yaml", theirs),
			"the CRD widgets.example.com belongs to something else (written by their-operator)")
		c.refuse(t, withFiles("apis", dir+"/crd.yaml", apitest.CRD("served.example.com", "Gadget", "gadgets")),
			"belongs to the aggregated server their-server")
		c.expect(t, "apis")

		// Its own, which an uninstall may leave behind, are no obstacle.
		own := withFiles("own-"+dir, dir+"/crd.yaml", apitest.CRD(dir+".example.com", "Gizmo", "gizmos"))
		c.apply(t, own)
		if err := release.Uninstall(t.Context(), c.api, own.ID); err != nil {
			t.Fatal(err)
		}
		c.apply(t, own)
	}
	c.refuse(t, withFiles("apis", "crds/crd.yaml", apitest.CRD("templates.example.com", "Gizmo", "gizmos")),
		"belongs to the Helm release kube-public/own-templates")
}

func (c cluster) testHooks(t *testing.T) {
	const hook = `
---
apiVersion: v1
kind: ConfigMap
metadata: {name: "{{ .Release.Name }}-c", labels: {release: "{{ .Release.Name }}"}, annotations: {helm.sh/hook: post-install}}
data: {word: hook}`
	for writes := range 4 {
		name := fmt.Sprint("hooked-", writes)
		s := withFiles(name, "templates/all.yaml", twoConfigMaps+hook)
		if _, err := release.Apply(t.Context(), apitest.CrashAfter(c.api, writes), s); err == nil {
			t.Fatalf("%s outlived its crash", name)
		}
		c.apply(t, s)
		c.expect(t, name, "default", "default", "hook")
	}
}

func (c cluster) testFinalizers(t *testing.T) {
	s := withFiles("held", "templates/map.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: held, finalizers: [example.com/hold]}}")
	c.apply(t, s)
	maps := corev1client.NewForConfigOrDie(c.api).ConfigMaps("kube-public")
	for range 2 { // The second try must not take the first for done.
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		if err := release.Uninstall(ctx, c.api, s.ID); err == nil {
			t.Error("uninstalled, while its object is still there")
		}
		cancel()
	}
	if _, err := maps.Patch(t.Context(), "held", types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`), metav1.PatchOptions{}); err != nil {
		t.Fatal(err)
	}
	if err := release.Uninstall(t.Context(), c.api, s.ID); err != nil {
		t.Fatal(err)
	}
	c.expect(t, "held")
}

func (c cluster) testLostKind(t *testing.T) {
	kind := withFiles("kind", "templates/crd.yaml", apitest.CRD("lost.example.com", "Relic", "relics"))
	user := withFiles("user", "templates/all.yaml", "{apiVersion: lost.example.com/v1, kind: Relic, metadata: {name: old}}\n"+twoConfigMaps)
	c.apply(t, kind)
	apitest.Eventually(t, func() error {
		_, err := release.Apply(t.Context(), c.api, user)
		return err
	})
	const crd = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/relics.lost.example.com"
	client := corev1client.NewForConfigOrDie(c.api).RESTClient()
	if err := client.Delete().AbsPath(crd).Do(t.Context()).Error(); err != nil {
		t.Fatal(err)
	}
	c.uninstall(t, kind)
	apitest.Eventually(t, func() error {
		if client.Get().AbsPath(crd).Do(t.Context()).Error() == nil {
			return errors.New("the CRD is still there")
		}
		return nil
	})
	apitest.Eventually(t, func() error { return release.Uninstall(t.Context(), c.api, user.ID) })
	c.expect(t, "user")
}

func TestApplyStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	}))
	defer silent.Close()

	_, err := release.Apply(ctx, &rest.Config{Host: silent.URL}, spec("hung", ""))
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want a cancellation", err)
	}
}
