package packages

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pilotlight/pilotlight/platform/internal/apitest"
)

func TestHealthNamesThePodThatHoldsUpTheRest(t *testing.T) {
	const (
		creating      = `containerStatuses: [{name: c, state: {waiting: {reason: ContainerCreating}}}]`
		backingOff    = `containerStatuses: [{name: c, restartCount: 3, state: {waiting: {reason: CrashLoopBackOff, message: back-off 40s}}, lastState: {terminated: {exitCode: 1, message: "starting\nno route\n"}}}]`
		justCrashed   = `containerStatuses: [{name: c, restartCount: 3, state: {terminated: {exitCode: 1, message: "no route"}}}]`
		restarted     = `containerStatuses: [{name: c, restartCount: 4, state: {running: {}}, lastState: {terminated: {exitCode: 1, message: "no route"}}}]`
		noImage       = `containerStatuses: [{name: c, state: {waiting: {reason: ImagePullBackOff}}}]`
		unschedulable = `conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: untolerated taint}]`
		crashes       = "pod controller-0: container c keeps crashing (CrashLoopBackOff), last with exit code 1; see its log"
	)
	api := apitest.Start(t)
	cluster, err := client.New(api, client.Options{})
	must(t, err)
	// Helm sorts a DaemonSet before a Deployment.
	var manifest string
	for _, workload := range [][2]string{{"DaemonSet", "speaker"}, {"Deployment", "controller"}} {
		object := fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {namespace: default, name: %[2]s}, spec: {selector: {matchLabels: {app: %[2]s}},
  template: {metadata: {labels: {app: %[2]s}}, spec: {containers: [{name: c, image: i}]}}}}`, workload[0], workload[1])
		must(t, apitest.Apply(t.Context(), api, "test", object))
		manifest += "---\n" + object + "\n"
	}
	var pods []*corev1.Pod
	for _, name := range []string{"speaker-0", "controller-0", "controller-1"} {
		app, _, _ := strings.Cut(name, "-")
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, Labels: map[string]string{"app": app}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: "i"}}},
		}
		must(t, cluster.Create(t.Context(), pod))
		pods = append(pods, pod)
	}
	for _, tc := range []struct {
		statuses [3]string
		want     string
	}{
		{[3]string{creating, creating, creating}, "pod speaker-0: ContainerCreating"},
		{[3]string{creating, noImage, creating}, "pod controller-0: ImagePullBackOff"},
		{[3]string{noImage, creating, unschedulable}, "pod controller-1: Unschedulable: untolerated taint"},
		{[3]string{creating, restarted, creating}, "pod speaker-0: ContainerCreating"},
		{[3]string{creating, backingOff, creating}, crashes},
		{[3]string{creating, justCrashed, creating}, crashes},
	} {
		for i, pod := range pods {
			pod.Status = parse[corev1.PodStatus](t, tc.statuses[i])
			must(t, cluster.Status().Update(t.Context(), pod))
		}
		got, err := checkHealth(t.Context(), cluster, "default", manifest)
		if must(t, err); !strings.HasSuffix(got.problem, tc.want) {
			t.Errorf("got  %s\nwant %s", got.problem, tc.want)
		}
		var pkg Package
		pkg.Status.Conditions = []metav1.Condition{{Type: conditionReady, Reason: reasonUnhealthy, Message: got.problem}}
		if starting := strings.HasSuffix(tc.want, "ContainerCreating"); pkg.Failing() == starting {
			t.Errorf("with %q, Failing is %t", got.problem, pkg.Failing())
		}
	}
}

func TestADaemonSetDoesWithoutANodeThatIsCordonedAndDown(t *testing.T) {
	api, ctx := apitest.Start(t), t.Context()
	cluster, err := client.New(api, client.Options{})
	must(t, err)
	const manifest = `{apiVersion: apps/v1, kind: DaemonSet, metadata: {namespace: default, name: net}, spec: {selector: {matchLabels: {app: net}},
  template: {metadata: {labels: {app: net}}, spec: {containers: [{name: c, image: i}]}}}}`
	must(t, apitest.Apply(ctx, api, "test", manifest))
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "w1"}}
	must(t, cluster.Create(ctx, node))
	must(t, cluster.Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "net-0", Labels: map[string]string{"app": "net"}},
		Spec:       corev1.PodSpec{NodeName: "w1", Containers: []corev1.Container{{Name: "c", Image: "i"}}},
	}))
	set := &unstructured.Unstructured{}
	set.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind("DaemonSet"))
	set.SetNamespace("default")
	set.SetName("net")
	for _, tc := range []struct {
		cordoned bool
		ready    string
		updated  int
		healthy  bool
	}{{true, "Unknown", 3, true}, {false, "Unknown", 3, false}, {true, "True", 3, false}, {true, "Unknown", 1, false}} {
		patch := func(format string, args ...any) client.Patch {
			return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
		}
		must(t, cluster.Patch(ctx, node, patch(`{"spec": {"unschedulable": %t}}`, tc.cordoned)))
		must(t, cluster.Status().Patch(ctx, node, patch(`{"status": {"conditions": [{"type": "Ready", "status": %q}]}}`, tc.ready)))
		must(t, cluster.Status().Patch(ctx, set, patch(`{"status": {"observedGeneration": 1, "desiredNumberScheduled": 3,
			"currentNumberScheduled": 3, "numberReady": 2, "numberAvailable": 2, "updatedNumberScheduled": %d}}`, tc.updated)))
		if got, err := checkHealth(ctx, cluster, "default", manifest); err != nil || (got.problem == "") != tc.healthy {
			t.Errorf("%+v: got %q and %v", tc, got.problem, err)
		}
	}
}
