package securitygroup

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pilotlight/pilotlight/platform/internal/apitest"
	"github.com/pilotlight/pilotlight/platform/internal/charts"
	"github.com/pilotlight/pilotlight/platform/internal/release"
)

const ownNamespace = "cozy-securitygroup-controller"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is a cluster with the chart, whose webhook is at a port of the test's.
type fixture struct {
	testing.TB
	api     *rest.Config
	dynamic dynamic.Interface
	address string
	keys    *tls.Config
}

func install(t testing.TB) fixture {
	t.Helper()
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	api := apitest.Start(t)
	f := fixture{t, api, dynamic.NewForConfigOrDie(api), donor.Listener.Addr().String(), &tls.Config{Certificates: donor.TLS.Certificates}}
	f.namespace(ownNamespace)
	chart, err := charts.FromDir(charts.Builtin, "system/securitygroup-controller")
	must(t, err)
	ca := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}))
	spec := release.Spec{ID: release.ID{Namespace: ownNamespace, Name: "groups"}, Chart: chart,
		Values: charts.Cluster{Image: "image"}.Values()}
	for i := range 2 {
		spec.Patches = append(spec.Patches, release.Patch{
			Target: &release.Target{Kind: "MutatingWebhookConfiguration"},
			Patch:  fmt.Sprintf(`[{op: replace, path: /webhooks/%d/clientConfig, value: {url: "https://%s", caBundle: %s}}]`, i, f.address, ca),
		})
	}
	_, err = release.Apply(t.Context(), api, spec)
	must(t, err)
	return f
}

// installCilium adds Cilium's own CRD, if PILOTLIGHT_CORPUS has it, and else one that takes anything.
func (f fixture) installCilium() {
	crd, err := os.ReadFile(filepath.Join(os.Getenv("PILOTLIGHT_CORPUS"), "ciliumnetworkpolicies.yaml"))
	if err != nil {
		f.Log("PILOTLIGHT_CORPUS lacks Cilium's CRD, so no policy is held to its schema")
		crd = []byte(strings.Replace(apitest.CRD("cilium.io", "CiliumNetworkPolicy", "ciliumnetworkpolicies"), "name: v1", "name: v2, subresources: {status: {}}", 1))
	}
	f.apply(string(crd))
}

// run starts the controller with the chart's rights.
func (f fixture) run() (stop func()) {
	webhook, err := tls.Listen("tcp", f.address, f.keys)
	must(f, err)
	probes, err := net.Listen("tcp", "127.0.0.1:0")
	must(f, err)
	ctx, cancel := context.WithCancel(f.Context())
	var running sync.WaitGroup
	running.Go(func() {
		api := apitest.AsServiceAccount(f.api, ownNamespace, "securitygroup-controller")
		options := Options{api, ownNamespace, "test", webhook, probes, slog.New(slog.NewTextHandler(f.Output(), nil))}
		if err := Run(ctx, options); err != nil {
			f.Error(err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	f.Cleanup(stop)
	return stop
}

// apply waits for a kind that has only just been defined, or a webhook that has only just started.
func (f fixture) apply(manifest string) {
	f.Helper()
	apitest.Eventually(f, func() error { return f.try(manifest) })
}

func (f fixture) try(manifest string, options ...client.ApplyOption) error {
	return apitest.Apply(f.Context(), f.api, "test", manifest, options...)
}

func (f fixture) namespace(name string) {
	f.apply("{apiVersion: v1, kind: Namespace, metadata: {name: " + name + "}}")
}

func group(namespace, name, spec string) string {
	return fmt.Sprintf("{apiVersion: sdn.cozystack.io/v1alpha1, kind: SecurityGroup, metadata: {namespace: %s, name: %s}, spec: {%s}}",
		namespace, name, spec)
}

// pod is one whose controller is owner, given as "apiVersion kind name".
func pod(namespace, name, owner, labels string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {namespace: %s, name: %s, labels: {%s}%s}, spec: {containers: [{name: app, image: app}]}}",
		namespace, name, labels, ownedBy(owner))
}

func ownedBy(owner string) string {
	parts := strings.Fields(owner)
	if len(parts) == 0 {
		return ""
	}
	return fmt.Sprintf(", ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: any, controller: true}]", parts[0], parts[1], parts[2])
}

// workload makes a Deployment and its ReplicaSet, NAME-1, as the controller manager would.
func (f fixture) workload(namespace, name, metadata string) {
	const spec = "spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: app, " +
		"image: app}]}}}"
	f.apply(fmt.Sprintf("{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: %s, name: %s, %s}, %s}", namespace, name, metadata, spec))
	f.apply(fmt.Sprintf("{apiVersion: apps/v1, kind: ReplicaSet, metadata: {namespace: %s, name: %s-1%s}, %s}", namespace, name, ownedBy("apps/v1 Deployment "+name), spec))
}

// memberships lists a namespace's pods, as in "web:a,b db:".
func (f fixture) memberships(namespace string) string {
	pods, err := f.dynamic.Resource(podsResource).Namespace(namespace).List(f.Context(), metav1.ListOptions{})
	must(f, err)
	var all []string
	for _, p := range pods.Items {
		var groups []string
		for key := range p.GetLabels() {
			if name, isMembership := strings.CutPrefix(key, "securitygroup.sdn.cozystack.io/"); isMembership {
				groups = append(groups, name)
			}
		}
		slices.Sort(groups)
		all = append(all, p.GetName()+":"+strings.Join(groups, ","))
	}
	return strings.Join(all, " ")
}

func (f fixture) await(want string, get func() string) {
	f.Helper()
	apitest.Eventually(f, func() error {
		if got := get(); got != want {
			return fmt.Errorf("got %q, want %q", got, want)
		}
		return nil
	})
}

func (f fixture) awaitMembers(namespace, want string) {
	f.Helper()
	f.await(want, func() string { return f.memberships(namespace) })
}

// awaitField waits for a JSONPath template's output, which of an object that does not exist is "gone".
func (f fixture) awaitField(resource schema.GroupVersionResource, namespace, name, template, want string) {
	f.Helper()
	path := jsonpath.New(name).AllowMissingKeys(true)
	must(f, path.Parse(template))
	f.await(want, func() string {
		object, err := f.dynamic.Resource(resource).Namespace(namespace).Get(f.Context(), name, metav1.GetOptions{})
		if must(f, client.IgnoreNotFound(err)); err != nil {
			return "gone"
		}
		var text strings.Builder
		must(f, path.Execute(&text, object.Object))
		return text.String()
	})
}

// remove deletes from the namespace "a".
func (f fixture) remove(resource schema.GroupVersionResource, name string) {
	f.Helper()
	must(f, f.dynamic.Resource(resource).Namespace("a").Delete(f.Context(), name, metav1.DeleteOptions{}))
}

func (f fixture) awaitRefusal(want string, do func() error) {
	f.Helper()
	apitest.Eventually(f, func() error {
		if err := do(); err == nil || !strings.Contains(err.Error(), want) {
			return errors.Join(fmt.Errorf("want %q", want), err)
		}
		return nil
	})
}
