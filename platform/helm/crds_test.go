package helm

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/platform/controllers/packages"
	"github.com/pilotlight/pilotlight/platform/internal/apitest"
	"github.com/pilotlight/pilotlight/platform/internal/charts"
	"github.com/pilotlight/pilotlight/platform/internal/release"
)

func (c pushTarget) awaitKept(want ...inventory.KeptCRD) {
	c.Helper()
	apitest.Eventually(c, func() error {
		got, err := KeptCRDs(c.Context(), c.api)
		if diff := cmp.Diff(append([]inventory.KeptCRD{}, want...), got); err == nil && diff != "" {
			return fmt.Errorf("kept CRDs (-want +got):\n%s", diff)
		}
		return err
	})
}

func TestACRDOutlivesItsPackageUntilItIsNamed(t *testing.T) {
	c, ctx, o := newPushTarget(t), t.Context(), pushOptions()
	o.Values = values(onlyBridge, "networking: {variant: noop}")
	c.push(o, true)
	c.runOperator()
	const name, id = "pools.lb.example.com", "lb/lb"
	chart, _ := apitest.ServeChart(t, "lb", apitest.Archive(t, "lb", map[string]string{"templates/crd.yaml": apitest.CRD("lb.example.com", "Pool", "pools")}))
	c.must(apitest.Apply(ctx, c.api, "test", fmt.Sprintf(`{apiVersion: cozystack.io/v1alpha1, kind: PackageSource, metadata: {name: team.lb},
  spec: {variants: [{name: default, components: [{name: lb, install: {namespace: lb}, chart: {repository: %q, name: lb, version: 1.0.0}}]}]}}`, chart.Repository)))
	enable := func(on bool) {
		c.must(apitest.Apply(ctx, c.api, "test", fmt.Sprintf(`{apiVersion: cozystack.io/v1alpha1, kind: Package, metadata: {name: team.lb}, spec: {components: {lb: {enabled: %t}}}}`, on)))
		c.awaitPackages(fmt.Sprintf("networking: .*\nteam.lb: .*%s.*", map[bool]string{true: "healthy", false: "nothing to install"}[on]))
	}
	enable(true)
	c.must(packages.CheckApplied(ctx, c.api))
	for _, pool := range []string{"a", "b"} {
		apitest.Eventually(t, func() error {
			return apitest.Apply(ctx, c.api, "user", "{apiVersion: lb.example.com/v1, kind: Pool, metadata: {namespace: default, name: "+pool+"}}")
		})
	}
	c.must(apitest.Apply(ctx, c.api, "user", apitest.CRD("theirs.example.com", "Thing", "things")))
	c.awaitKept()
	for crd, want := range map[string]error{name: ErrCRDInUse, "things.theirs.example.com": ErrCRDInUse, "packages.cozystack.io": ErrCRDInUse, "absent": ErrNoSuchCRD} {
		if _, err := DeleteCRD(ctx, c.api, crd, 100); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", crd, err, want)
		}
	}

	kept := inventory.KeptCRD{Name: name, Release: id, Objects: 2}
	enable(false)
	c.awaitKept(kept)
	enable(true)
	c.awaitKept()

	// An operator that has not been upgraded goes by Helm's own annotation, which a daemon adds when it starts.
	var err error
	o.Charts, err = DeployedCharts(ctx, c.api)
	c.must(err)
	c.push(o, true)
	c.push(o, false)
	stored, err := release.Apply(ctx, c.api, release.Spec{ID: release.ID{Namespace: "lb", Name: "lb"}, Package: "team.lb", Chart: charts.NewLibrary(charts.Builtin, o.cluster()).Remote(chart)})
	c.must(err)
	live, err := c.client.RESTClient().Get().AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/" + name).DoRaw(ctx)
	if c.must(err); stored.Changed || !strings.Contains(stored.Manifest, "helm.sh/resource-policy: keep") || !strings.Contains(string(live), `"helm.sh/resource-policy":"keep"`) {
		t.Errorf("the CRD is not marked: %+v, %s", stored, live)
	}

	c.must(packages.Remove(ctx, c.api, "team.lb"))
	c.awaitPackages("networking: .*")
	c.awaitKept(kept)
	_, err = DeleteCRD(ctx, c.api, name, 1)
	c.refused(err, "is 2, and the request allows 1")
	c.awaitKept(kept)
	deleted, err := DeleteCRD(ctx, c.api, name, 2)
	if err != nil || deleted.Objects != 2 {
		t.Errorf("got %+v, %v", deleted, err)
	}
	c.awaitKept()
}
