package push

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/pilotlight/pilotlight/boot/mirror"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/platform/helm"
	"github.com/pilotlight/pilotlight/server/fetch"
	"github.com/pilotlight/pilotlight/server/fleet"
)

// newerDaemon is an offline pusher that does not run, with a cluster of one Node that another build has made.
type newerDaemon struct {
	*Pusher
	t *testing.T
}

func startNewerDaemon(t *testing.T) newerDaemon {
	d, dir, quiet := newerDaemon{t: t}, t.TempDir(), slog.New(slog.DiscardHandler)
	db, err := store.Open(filepath.Join(dir, "inventory.db"), quiet)
	d.must(err)
	t.Cleanup(func() { db.Close() })
	executable := filepath.Join(dir, "pilotlight")
	d.must(os.WriteFile(executable, []byte("a newer build"), 0o600))
	assets, err := mirror.Open(mirror.Options{
		Dir: filepath.Join(dir, "assets"), Executable: executable, Offline: true, Charts: helm.ChartReader(),
	})
	d.must(err)
	d.Pusher = &Pusher{Fetcher: &fetch.Fetcher{Fleet: fleet.New(db, assets, nil, "v2", quiet), Mirror: assets}}
	d.applyValues("")

	endpoint, addr := db.Endpoint()
	d.must(db.UpdateCluster(func(record *lifecycle.Cluster) error {
		record.Endpoint, record.Address, record.InitialisedAt = endpoint, addr, time.Now()
		record.ControllerImage, record.ControllerBuild = "registry.example/pilotlight:earlier", "earlier"
		return nil
	}))
	return d
}

func (d newerDaemon) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d newerDaemon) applyValues(values string) {
	text, err := os.ReadFile("../../deploy/examples/single.yaml")
	path := filepath.Join(d.t.TempDir(), "rack.yaml")
	d.must(errors.Join(err, os.WriteFile(path, fmt.Appendf(text, "platform: {values: {%s}}\n", values), 0o600)))
	file, err := rackfile.Read(path)
	d.must(err)
	_, err = d.Store.Apply(file)
	d.must(err)
}

func (d newerDaemon) expect(what, got string, want bool, part string) {
	d.t.Helper()
	if strings.Contains(got, part) != want {
		d.t.Errorf("%s: contains %q is %t, in %.600s", what, part, !want, got)
	}
}

// startEarlierCluster returns an API server to which a release with Cilium 1.18.9 has pushed its platform.
func (d newerDaemon) startEarlierCluster() *rest.Config {
	etcd, etcdErr := exec.LookPath("etcd")
	server, serverErr := exec.LookPath("kube-apiserver")
	if err := errors.Join(etcdErr, serverErr); err != nil && os.Getenv("CI") == "" {
		d.t.Skipf("%v; `make test` supplies it", err)
	}
	env := &envtest.Environment{
		UseExistingCluster: new(false), ControlPlaneStartTimeout: 3 * time.Minute, ControlPlaneStopTimeout: time.Minute,
		ControlPlane: envtest.ControlPlane{Etcd: &envtest.Etcd{Path: etcd}, APIServer: &envtest.APIServer{Path: server}},
	}
	env.ControlPlane.APIServer.Configure().Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none")
	api, err := env.Start()
	d.must(err)
	d.t.Cleanup(func() { d.must(env.Stop()) })

	record := d.Store.Cluster()
	options := helm.PushOptions{
		Image: record.ControllerImage, APIServer: record.Endpoint.At(record.Address), PodCIDR: d.Store.Rack().Kubernetes.PodCIDR,
	}
	_, err = helm.Push(d.t.Context(), api, options)
	d.must(err)
	options.Charts, err = helm.DeployedCharts(d.t.Context(), api)
	d.must(err)
	sources := options.Charts.Platform
	sources["sources/networking.yaml"] = strings.NewReplacer("version: "+d.ownCilium(), "version: 1.18.9", "rollOutCiliumPods: true",
		"").Replace(sources["sources/networking.yaml"])
	sources["sources/metallb.yaml"] = strings.Replace(sources["sources/metallb.yaml"], "frrk8s: {enabled: false}",
		"frrk8s: {enabled: true}", 1)
	options.Charts.ClusterKeys = slices.DeleteFunc(options.Charts.ClusterKeys, func(key string) bool { return key == "workers" })
	sources["templates/_tolerations.tpl"] = `{{- define "platform.tolerations" }}{{ end }}`
	for name, text := range sources {
		sources[name] = strings.ReplaceAll(text, ".Values._cluster.workers", `""`)
	}
	_, err = helm.Push(d.t.Context(), api, options)
	d.must(err)
	return api
}

func (d newerDaemon) ownCilium() string {
	charts := helm.UpgradeCharts(d.Store.Rack())
	return charts[slices.IndexFunc(charts, func(c inventory.Chart) bool { return c.Name == "cilium" })].Version
}

func TestANewerDaemonMovesTheChartsOnlyInAnUpgrade(t *testing.T) {
	d, ctx := startNewerDaemon(t), t.Context()
	api, own := d.startEarlierCluster(), d.ownCilium()
	get := func(path string) string {
		text, err := kubernetes.NewForConfigOrDie(api).RESTClient().Get().AbsPath(path).DoRaw(ctx)
		d.must(err)
		return string(text)
	}
	const networking = "/apis/cozystack.io/v1alpha1/packagesources/cozystack.networking"
	const operator = "/apis/apps/v1/namespaces/cozy-system/deployments/package-operator"
	sourceBefore, operatorBefore := get(networking), get(operator)

	// The database has no record of the charts.
	d.must(d.push(ctx, d.Store.Rack(), api))
	if source := get(networking); source != sourceBefore {
		t.Errorf("the start has changed Cilium's source to %s", source)
	}
	if get(operator) != operatorBefore {
		t.Error("the start has changed the operator's Deployment")
	}

	d.applyValues("components: {cilium: {values: {cilium: {mtu: 1400}}}}")
	rack := d.Store.Rack()
	d.must(d.push(ctx, rack, api))
	for part, want := range map[string]bool{`"mtu":1400`: true, `"1.18.9"`: true, "rollOutCiliumPods": false} {
		d.expect("after an apply", get(networking), want, part)
	}
	for _, version := range []string{"1.18.9", own} {
		d.expect("the mirror", fmt.Sprint(d.Mirror.Status(rack)), true, "chart cilium "+version)
	}
	plan := fmt.Sprint(d.Changes(rack))
	d.expect("the plan", plan, true, "cilium 1.18.9 → "+own)
	d.expect("the plan", plan, true, "new defaults for metallb")
	d.expect("the plan", plan, false, "cert-manager")
	d.must(helm.CheckChartUpgrade(ctx, api, rack))
	_, blocker := d.Images(rack)
	d.expect("the blocker", fmt.Sprint(blocker), true, "waiting for chart ")

	d.must(d.Store.UpdateCluster(func(record *lifecycle.Cluster) error {
		record.ControllerBuild = d.Target(rack).Build // An upgrade's last act.
		return nil
	}))
	d.must(d.push(ctx, rack, api))
	d.expect("after the upgrade", get(networking), true, `"`+own+`"`)
	d.expect("the mirror", fmt.Sprint(d.Mirror.Status(rack)), false, "1.18.9")
	recorded, err := d.Store.PlatformCharts()
	d.must(err)
	d.expect("the record", recorded.Platform["sources/networking.yaml"], true, own)
}
