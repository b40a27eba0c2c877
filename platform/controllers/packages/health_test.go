package packages

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
