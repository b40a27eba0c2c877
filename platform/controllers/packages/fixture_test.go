package packages

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pilotlight/pilotlight/platform/internal/apitest"
	"github.com/pilotlight/pilotlight/platform/internal/charts"
	"github.com/pilotlight/pilotlight/platform/internal/release"
)

// fixture is a cluster with the installer chart, and an operator that has
// only that chart's rights.
type fixture struct {
	api *rest.Config
	client.Client
}

func startOperator(t *testing.T) fixture {
	t.Helper()
	api := apitest.Start(t)
	must(t, ApplySystemNamespace(t.Context(), api))
	installer, err := charts.FromDir(charts.Builtin, "installer")
	must(t, err)
	id := release.ID{Namespace: SystemNamespace, Name: "installer"}
	_, err = release.Apply(t.Context(), api, release.Spec{ID: id, Chart: installer, Values: testCluster.Values()})
	must(t, err)

	apitest.Background(t, Operator{
		API:     apitest.AsServiceAccount(api, SystemNamespace, "package-operator"),
		Library: testLibrary,
		Log:     slog.New(slog.NewTextHandler(t.Output(), nil)),
	}.Run)

	must(t, AwaitAPI(t.Context(), api))
	scheme := newScheme()
	c, err := client.New(api, client.Options{Scheme: scheme, FieldValidation: "Strict"})
	must(t, err)
	return fixture{api, c}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// put applies a Package or a PackageSource, given its spec as YAML.
func (f fixture) put(t *testing.T, kind, name, spec string) {
	t.Helper()
	object := &unstructured.Unstructured{Object: map[string]any{"spec": parse[map[string]any](t, spec)}}
	object.SetGroupVersionKind(groupVersion.WithKind(kind))
	object.SetName(name)
	must(t, f.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("test")))
}

// await waits for the operator to give a reason and a message about the current spec.
func (f fixture) await(t *testing.T, name, reason, message string) {
	t.Helper()
	apitest.Eventually(t, func() error {
		var pkg Package
		must(t, f.Get(t.Context(), client.ObjectKey{Name: name}, &pkg))
		c := meta.FindStatusCondition(pkg.Status.Conditions, conditionReady)
		ready, got := pkg.Ready()
		if c == nil || c.ObservedGeneration != pkg.Generation || c.Reason != reason ||
			!strings.Contains(got, message) || ready != (reason == reasonSucceeded) {
			return fmt.Errorf("generation %d of %s has %v, want %s: %s", pkg.Generation, name, c, reason, message)
		}
		return nil
	})
}

func (f fixture) remove(t *testing.T, name string) {
	t.Helper()
	must(t, f.Delete(t.Context(), &Package{ObjectMeta: metav1.ObjectMeta{Name: name}}))
}

func (f fixture) awaitGone(t *testing.T, name string) {
	t.Helper()
	apitest.Eventually(t, func() error {
		var pkg Package
		if err := f.Get(t.Context(), client.ObjectKey{Name: name}, &pkg); err != nil {
			return client.IgnoreNotFound(err)
		}
		return fmt.Errorf("%s is still there: %v", name, pkg.Status)
	})
}

// awaitEvents waits until what follows marker, in the messages of Events with that reason, is want.
func (f fixture) awaitEvents(t *testing.T, reason, marker, want string) {
	t.Helper()
	apitest.Eventually(t, func() error {
		var events corev1.EventList
		must(t, f.List(t.Context(), &events, client.MatchingFields{"reason": reason}))
		slices.SortFunc(events.Items, func(a, b corev1.Event) int { return a.EventTime.Compare(b.EventTime.Time) })
		var got []string
		for _, event := range events.Items {
			if _, rest, found := strings.Cut(event.Message, marker); found {
				got = append(got, rest)
			}
		}
		if strings.Join(got, " ") != want {
			return fmt.Errorf("%s: got %q, want %q", reason, got, want)
		}
		return nil
	})
}

// setAvailable stands in for the Deployment controller.
func (f fixture) setAvailable(t *testing.T, namespace, name string, available int32) {
	t.Helper()
	var d appsv1.Deployment
	must(t, f.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, &d))
	d.Status = appsv1.DeploymentStatus{
		ObservedGeneration: d.Generation,
		Replicas:           *d.Spec.Replicas,
		UpdatedReplicas:    *d.Spec.Replicas,
		ReadyReplicas:      available,
		AvailableReplicas:  available,
		Conditions: []appsv1.DeploymentCondition{
			{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue},
			{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable"},
		},
	}
	must(t, f.Status().Update(t.Context(), &d))
}

// expect checks a namespace's Deployments and Helm revisions, as in "db db.v1".
func (f fixture) expect(t *testing.T, namespace, want string) {
	t.Helper()
	var deployments appsv1.DeploymentList
	var revisions corev1.SecretList
	must(t, f.List(t.Context(), &deployments, client.InNamespace(namespace)))
	must(t, f.List(t.Context(), &revisions, client.InNamespace(namespace)))
	var names []string
	for _, d := range deployments.Items {
		names = append(names, d.Name)
	}
	for _, r := range revisions.Items {
		names = append(names, strings.TrimPrefix(r.Name, "sh.helm.release.v1."))
	}
	if got := strings.Join(names, " "); got != want {
		t.Fatalf("namespace %s holds %q, want %q", namespace, got, want)
	}
}
