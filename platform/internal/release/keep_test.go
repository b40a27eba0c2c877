package release_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"

	"github.com/pilotlight/pilotlight/platform/internal/apitest"
	"github.com/pilotlight/pilotlight/platform/internal/release"
)

// withPools is a release that has the CRD pools.GROUP.example.com and the namespace GROUP, unless its word is "off".
func withPools(name, group, more string) release.Spec {
	return withFiles(name, "templates/all.yaml", fmt.Sprintf(`{{ if ne .Values.word "off" }}%s
---
{apiVersion: v1, kind: Namespace, metadata: {name: %s}}
{{ end }}%s%s`, apitest.CRD(group+".example.com", "Pool", "pools"), group, twoConfigMaps, more))
}

func (c cluster) addPool(t *testing.T, group string) {
	t.Helper()
	pool := fmt.Sprintf("{apiVersion: %s.example.com/v1, kind: Pool, metadata: {name: mine, namespace: %[1]s}}", group)
	apitest.Eventually(t, func() error { return apitest.Apply(t.Context(), c.api, "user", pool) })
}

// expectPool checks that the user's Pool, its CRD and its namespace exist, and that the last two belong to a release.
func (c cluster) expectPool(t *testing.T, group, owner string) {
	t.Helper()
	for _, path := range []string{
		"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/pools.%s.example.com",
		"/api/v1/namespaces/%s",
		"/apis/%s.example.com/v1/namespaces/%[1]s/pools/mine",
	} {
		path, object := fmt.Sprintf(path, group), &unstructured.Unstructured{}
		text, err := kubernetes.NewForConfigOrDie(c.api).RESTClient().Get().AbsPath(path).DoRaw(t.Context())
		if err == nil {
			err = object.UnmarshalJSON(text)
		}
		if err != nil || object.GetDeletionTimestamp() != (*metav1.Time)(nil) {
			t.Errorf("%s has been deleted: %v", path, err)
		} else if got := release.Of(object).Name; got != owner && !strings.HasSuffix(path, "/mine") {
			t.Errorf("%s belongs to %q, want %q", path, got, owner)
		}
	}
}

func (c cluster) uninstall(t *testing.T, s release.Spec) {
	t.Helper()
	if err := release.Uninstall(t.Context(), c.api, s.ID); err != nil {
		t.Fatal(err)
	}
	c.expect(t, s.Name)
}

func TestCRDsAndNamespacesAreKept(t *testing.T) {
	c := cluster{apitest.Start(t)}
	t.Run("by an uninstall, and a reinstall adopts them", func(t *testing.T) {
		s := withPools("removed", "removed", "")
		c.apply(t, s)
		c.addPool(t, "removed")
		c.uninstall(t, s)
		c.expectPool(t, "removed", "removed")
		c.apply(t, s)
		c.expectPool(t, "removed", "removed")
	})
	t.Run("by values that drop them", func(t *testing.T) {
		s := withPools("values", "values", "")
		c.apply(t, s)
		c.addPool(t, "values")
		for _, word := range []string{"off", "on"} {
			s.Values = map[string]any{"word": word}
			c.apply(t, s)
			c.expect(t, "values", word, word)
			c.expectPool(t, "values", "values")
		}
	})
	t.Run("by a chart that drops them, and another release adopts them", func(t *testing.T) {
		c.apply(t, withPools("before", "moved", ""))
		c.addPool(t, "moved")
		c.refuse(t, withPools("after", "moved", ""), "belongs to the Helm release kube-public/before")
		c.apply(t, spec("before", ""))
		c.expectPool(t, "moved", "before")
		c.apply(t, withPools("after", "moved", ""))
		c.expectPool(t, "moved", "after")
	})
	t.Run("for a release of another name", func(t *testing.T) {
		s := withPools("old-name", "renamed", "")
		c.apply(t, s)
		c.addPool(t, "renamed")
		c.uninstall(t, s)
		c.apply(t, withPools("new-name", "renamed", ""))
		c.expectPool(t, "renamed", "new-name")
	})
	t.Run("after a first install that failed", func(t *testing.T) {
		s := withPools("failed", "failed", "\n---\n{apiVersion: v1, kind: Service, metadata: {name: no-ports}}")
		c.refuse(t, s, "spec.ports")
		c.addPool(t, "failed")
		c.uninstall(t, s)
		c.expectPool(t, "failed", "failed")
	})
}
