package helm

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/platform/controllers/packages"
	"github.com/pilotlight/pilotlight/platform/internal/apitest"
	"github.com/pilotlight/pilotlight/platform/internal/charts"
	"github.com/pilotlight/pilotlight/platform/internal/release"
)

func pushOptions() PushOptions {
	return PushOptions{
		Image:     "registry.example/pilotlight:test",
		APIServer: inventory.Endpoint{}.At(netip.MustParseAddr("192.0.2.10")),
		PodCIDR:   netip.MustParsePrefix("10.244.0.0/16"),
		MirrorCA:  "two\nlines",
		Values:    values(onlyBridge),
	}
}

// onlyBridge turns all the rest off.
const onlyBridge = `
networking: {variant: bridge}
bundles: {disabledPackages: [cozystack.metallb, cozystack.cert-manager, cozystack.fluxcd, cozystack.securitygroup-controller]}
`

// values lays YAML documents over each other.
func values(texts ...string) (merged map[string]any) {
	for _, text := range texts {
		var one map[string]any
		if err := yaml.Unmarshal([]byte(text), &one); err != nil {
			panic(err)
		}
		merged = loader.MergeMaps(merged, one)
	}
	return merged
}

// pushTarget is a cluster that starts out empty.
type pushTarget struct {
	*testing.T
	api    *rest.Config
	client *kubernetes.Clientset
}

func newPushTarget(t *testing.T) pushTarget {
	t.Helper()
	api := apitest.Start(t)
	return pushTarget{t, api, kubernetes.NewForConfigOrDie(api)}
}

func (c pushTarget) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c pushTarget) push(o PushOptions, wantChanged bool) {
	c.Helper()
	changed, err := Push(c.Context(), c.api, o)
	c.must(err)
	if changed != wantChanged {
		c.Errorf("changed is %t", changed)
	}
}

func (c pushTarget) expectRevisions(want ...string) {
	c.Helper()
	secrets, err := c.client.CoreV1().Secrets("cozy-system").List(c.Context(), metav1.ListOptions{})
	c.must(err)
	var got []string
	for _, s := range secrets.Items {
		got = append(got, s.Labels["name"]+" "+s.Labels["version"]+" "+s.Labels["status"])
	}
	if diff := cmp.Diff(want, got); diff != "" {
		c.Errorf("revisions (-want +got):\n%s", diff)
	}
}

func (c pushTarget) awaitNetworking(variant string, ready bool, message string) {
	c.Helper()
	want := []inventory.PackageStatus{{Name: "cozystack.networking", Variant: variant, Ready: ready, Message: message}}
	apitest.Eventually(c, func() error {
		got, err := Packages(c.Context(), c.api)
		if diff := cmp.Diff(want, got); err == nil && diff != "" {
			return fmt.Errorf("packages (-want +got):\n%s", diff)
		}
		return err
	})
}

// runOperator runs the operator as its Deployment would, until stop is called.
func (c pushTarget) runOperator() (stop func()) {
	c.Helper()
	deployment, err := c.client.AppsV1().Deployments("cozy-system").Get(c.Context(), "package-operator", metav1.GetOptions{})
	c.must(err)
	pod := deployment.Spec.Template.Spec
	c.admit("cozy-system", pod)
	cluster, err := charts.ClusterFromEnv(apitest.Getenv(pod, "cp1"))
	c.must(err)
	if cluster != pushOptions().cluster() {
		c.Errorf("the operator is told %+v", cluster)
	}

	ctx, cancel := context.WithCancel(c.Context())
	stopped := make(chan struct{})
	apitest.Background(c, func(context.Context) error {
		defer close(stopped)
		return packages.Operator{
			API:     apitest.AsServiceAccount(c.api, "cozy-system", pod.ServiceAccountName),
			Library: charts.NewLibrary(charts.Builtin, cluster),
			Log:     slog.New(slog.NewTextHandler(c.Output(), nil)),
		}.Run(ctx)
	})
	return func() {
		cancel()
		<-stopped
	}
}

// admit asks whether the pod would be let into the namespace.
func (c pushTarget) admit(namespace string, spec corev1.PodSpec) {
	c.Helper()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "trial"}, Spec: spec}
	_, err := c.client.CoreV1().Pods(namespace).Create(c.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	c.must(err)
}

func TestPushToReady(t *testing.T) {
	c, ctx, o := newPushTarget(t), t.Context(), pushOptions()
	if got, err := Packages(ctx, c.api); len(got) != 0 || err != nil {
		t.Errorf("before the first push: got %v, %v", got, err)
	}

	c.push(o, true)
	c.awaitNetworking("bridge", false, "waiting for the Package operator")

	namespaces := c.client.CoreV1().Namespaces()
	damage := `{"metadata": {"labels": {"cozystack.io/system": null, "pod-security.kubernetes.io/enforce": "restricted", "team": "ops"}}}`
	_, err := namespaces.Patch(ctx, "cozy-system", types.MergePatchType, []byte(damage), metav1.PatchOptions{})
	c.must(err)
	c.push(o, false)
	c.expectRevisions("installer 1 deployed", "platform 1 deployed")
	namespace, err := namespaces.Get(ctx, "cozy-system", metav1.GetOptions{})
	c.must(err)
	if diff := cmp.Diff(map[string]string{
		"cozystack.io/system":                "true",
		"platform.cozystack.io/no-delete":    "true",
		"pod-security.kubernetes.io/enforce": "privileged",
		"kubernetes.io/metadata.name":        "cozy-system",
		"team":                               "ops",
	}, namespace.Labels); diff != "" {
		t.Errorf("labels (-want +got):\n%s", diff)
	}

	stop := c.runOperator()
	daemonSets := c.client.AppsV1().DaemonSets("cozy-bridge")
	setReady := func(n int32) {
		apitest.Eventually(t, func() error {
			ds, err := daemonSets.Get(ctx, "bridge", metav1.GetOptions{})
			if err != nil {
				return err
			}
			c.admit("cozy-bridge", ds.Spec.Template.Spec)
			ds.Status = appsv1.DaemonSetStatus{
				ObservedGeneration: ds.Generation, DesiredNumberScheduled: 2, CurrentNumberScheduled: 2,
				UpdatedNumberScheduled: 2, NumberAvailable: n, NumberReady: n,
			}
			_, err = daemonSets.UpdateStatus(ctx, ds, metav1.UpdateOptions{})
			return err
		})
	}
	setReady(1)
	c.awaitNetworking("bridge", false, "component bridge: DaemonSet bridge is not ready (Available: 1/2)")
	setReady(2)
	c.awaitNetworking("bridge", true, "every component is healthy")

	// With no operator, the old verdict must not pass for one on the new variant.
	stop()
	o.Values = values(onlyBridge, `networking: {variant: noop}`)
	c.push(o, true)
	c.expectRevisions("installer 1 deployed", "platform 1 superseded", "platform 2 deployed")
	c.awaitNetworking("noop", false, "waiting for the Package operator to act on a change")
	c.runOperator()
	c.awaitNetworking("noop", true, "nothing to install")
	if _, err := daemonSets.Get(ctx, "bridge", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("the bridge is still there: %v", err)
	}

	o.Image += "2"
	c.push(o, true)
	c.expectRevisions("installer 1 superseded", "installer 2 deployed", "platform 1 superseded", "platform 2 superseded",
		"platform 3 deployed")
}

func TestPushResumes(t *testing.T) {
	c := newPushTarget(t)
	// Each attempt inherits the wreck of the one before, and gets one write further.
	for writes := 0; ; writes++ {
		_, err := Push(t.Context(), apitest.CrashAfter(c.api, writes), pushOptions())
		if err == nil {
			break
		}
		if writes == 60 {
			t.Fatal(err)
		}
	}
	c.push(pushOptions(), false)
	c.awaitNetworking("bridge", false, "waiting for the Package operator")
	_, err := c.client.AppsV1().Deployments("cozy-system").Get(t.Context(), "package-operator", metav1.GetOptions{})
	c.must(err)
}

func TestPushChecksOptionsFirst(t *testing.T) {
	unused := &rest.Config{Host: "http://127.0.0.1", Dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("the cluster was contacted")
	}}
	for want, spoil := range map[string]func(*PushOptions){
		"no image is given for the controllers":            func(o *PushOptions) { o.Image = "" },
		"no address and port are given for the API server": func(o *PushOptions) { o.APIServer = inventory.Endpoint{} },
		"the bridge needs the cluster's pod range":         func(o *PushOptions) { o.PodCIDR = netip.Prefix{} },
		"platform values: x: unknown key":                  func(o *PushOptions) { o.Values = map[string]any{"x": 1} },
	} {
		o := pushOptions()
		spoil(&o)
		if _, err := Push(t.Context(), unused, o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func (c pushTarget) awaitPackages(want string) {
	c.Helper()
	apitest.Eventually(c, func() error {
		statuses, err := Packages(c.Context(), c.api)
		var got []string
		for _, s := range statuses {
			got = append(got, strings.TrimPrefix(s.Name, "cozystack.")+": "+s.Summary())
		}
		if got := strings.Join(got, "\n"); err == nil && !regexp.MustCompile("^"+want+"$").MatchString(got) {
			return fmt.Errorf("got\n%s\nwant\n%s", got, want)
		}
		return err
	})
}

func (c pushTarget) refused(err error, want string) {
	c.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		c.Errorf("got %v, want %q", err, want)
	}
}

// Nothing here is tried twice: a cold install, a rerun, an uninstall and a reinstall must each work at once.
func TestInstallRemoveAndReinstall(t *testing.T) {
	c, ctx, o := newPushTarget(t), t.Context(), pushOptions()
	const installed = "networking: component bridge: DaemonSet bridge is not ready .*"
	c.push(o, true)
	stop := c.runOperator()
	c.awaitPackages(installed)
	c.push(o, false)
	c.refused(packages.Remove(ctx, c.api, "cozystack.networking"), "bundles.disabledPackages")
	c.refused(packages.Remove(ctx, c.api, "networking"), "no such Package")

	off := o
	off.Values = values(onlyBridge, `bundles: {disabledPackages: [cozystack.networking, cozystack.metallb, cozystack.cert-manager, cozystack.securitygroup-controller]}`)
	for _, step := range []struct {
		options PushOptions
		want    string
	}{{off, "networking: orphaned, .*DaemonSet bridge.*"}, {o, installed}, {off, "networking: orphaned, .*"}} {
		c.push(step.options, true)
		c.awaitPackages(step.want)
	}
	// The source of a Package that is off still says what that needs.
	c.must(apitest.Apply(ctx, c.api, "test", `{apiVersion: cozystack.io/v1alpha1, kind: Package, metadata: {name: cozystack.metallb}}`))
	c.awaitPackages("metallb: waiting for cozystack.networking, which is not Ready\nnetworking: .*")
	c.refused(packages.Remove(ctx, c.api, "cozystack.networking"), "depend on cozystack.networking: cozystack.metallb")
	c.must(packages.Remove(ctx, c.api, "cozystack.metallb"))
	c.must(packages.Remove(ctx, c.api, "cozystack.networking"))
	c.awaitPackages("")
	if _, err := c.client.AppsV1().DaemonSets("cozy-bridge").Get(ctx, "bridge", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("the bridge is still there: %v", err)
	}
	c.push(off, false)

	stop()
	for _, name := range []string{"platform", "installer"} {
		c.must(release.Uninstall(ctx, c.api, release.ID{Namespace: "cozy-system", Name: name}))
	}
	c.expectRevisions()
	c.push(o, true)
	c.runOperator()
	c.awaitPackages(installed)

	c.must(c.client.RESTClient().Delete().AbsPath("/apis/cozystack.io/v1alpha1/packages/cozystack.networking").Do(ctx).Error())
	c.awaitPackages("")
	c.push(o, true)
	c.awaitPackages(installed)

	o.Chart = apitest.Archive(t, "cozy-installer", nil)
	_, err := Push(ctx, c.api, o)
	c.refused(err, "the cluster has Pilotlight's Package operator")
}

func TestAnOrphanedOuroborosStopsSendingTheHeaderWithItsIngress(t *testing.T) {
	c, o := newPushTarget(t), pushOptions()
	for _, header := range []bool{true, false} {
		o.Values = values(onlyBridge, fmt.Sprintf("publishing: {proxyProtocol: %t}", header))
		c.push(o, true)
		for name, marker := range map[string]string{"ouroboros": `"header":true`, "ingress-nginx": "use-proxy-protocol"} {
			source, err := c.client.RESTClient().Get().AbsPath(packagesPath + "packagesources/cozystack." + name).DoRaw(t.Context())
			if c.must(err); strings.Contains(string(source), marker) != header {
				t.Errorf("with the flag %t: %s", header, source)
			}
		}
	}
	c.awaitPackages("ingress-nginx: orphaned.*\nnetworking: waiting.*\nouroboros: orphaned.*")
}

func TestAnotherChartTakesThePlaceOfBoth(t *testing.T) {
	c := newPushTarget(t)
	o := PushOptions{Values: values(`group: cozystack.io`), Chart: apitest.Archive(t, "cozy-installer", map[string]string{
		"templates/crd.yaml": apitest.CRD("{{ .Values.group }}", "Package", "packages"),
	})}
	c.push(o, true)
	c.push(o, false)
	_, err := Push(t.Context(), c.api, pushOptions())
	c.refused(err, "the CRD packages.cozystack.io belongs to the Helm release cozy-system/cozy-installer")
	c.expectRevisions("cozy-installer 1 deployed")
}

func TestSurveyKeepsThePodNetwork(t *testing.T) {
	c, ctx := newPushTarget(t), t.Context()
	expect := func(given, want string) {
		t.Helper()
		o, err := Survey(ctx, c.api, PushOptions{APIServer: pushOptions().APIServer, Values: values(given)},
			inventory.Consent{ReplacePodNetwork: true})
		if diff := cmp.Diff(values(want), o.Values); err != nil || diff != "" {
			t.Errorf("got %v (-want +got):\n%s", err, diff)
		}
	}
	expect(``, ``)
	ready := corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}}
	_, err := c.client.CoreV1().Nodes().Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "w1"}, Status: ready},
		metav1.CreateOptions{})
	c.must(err)
	expect(``, `networking: {variant: noop}`)
	expect(`networking: {variant: cilium}`, `networking: {variant: cilium}`)
	c.push(pushOptions(), true)
	expect(``, `networking: {variant: bridge}`)
	_, err = Survey(ctx, c.api, PushOptions{Values: values(`networking: {variant: cilium}`)}, inventory.Consent{})
	c.refused(err, "from bridge to cilium")

	// No node could use the loopback address that this server has.
	_, err = Survey(ctx, c.api, PushOptions{}, inventory.Consent{})
	c.refused(err, "give --api-server")
	c.must(apitest.Apply(ctx, c.api, "test", `{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {namespace: default, name: kubernetes},
  addressType: IPv4, endpoints: [{addresses: [192.0.2.11]}], ports: [{port: 6444}]}`))
	if o, err := Survey(ctx, c.api, PushOptions{}, inventory.Consent{}); err != nil || o.APIServer.String() != "192.0.2.11:6444" {
		t.Errorf("got %v, %v", o.APIServer, err)
	}
}
