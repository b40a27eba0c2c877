package kube

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/pilotlight/pilotlight/platform/internal/apitest"
)

func TestSummariesHaveTheStatusAndNoUsersSecret(t *testing.T) {
	c, ctx := newTestCluster(t), t.Context()
	unlimited := rest.CopyConfig(c.api)
	unlimited.QPS = -1
	cluster, core := &Cluster{api: c.api, client: c.client}, kubernetes.NewForConfigOrDie(unlimited).CoreV1()
	c.must(cluster.CheckReachable(ctx))
	if _, err := cluster.PackageSummaries(ctx); err == nil {
		t.Error("Packages were listed without their CRD")
	}

	meta := metav1.ObjectMeta{Name: "one", Annotations: map[string]string{"note": "s3cret"}}
	_, err := core.Nodes().Create(ctx, &corev1.Node{ObjectMeta: meta, Spec: corev1.NodeSpec{Unschedulable: true}}, metav1.CreateOptions{})
	c.must(err)
	pod, err := core.Pods("default").Create(ctx, &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{NodeName: "one", Containers: []corev1.Container{{
		Name: "app", Image: "app", Command: []string{"s3cret"}, Args: []string{"s3cret"}, Env: []corev1.EnvVar{{Name: "A", Value: "s3cret"}},
	}}}}, metav1.CreateOptions{})
	c.must(err)
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
		Name: "app", RestartCount: 7, State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}},
		LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "OOMKilled", Message: "s3cret"}},
	}}
	_, err = core.Pods("default").UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	c.must(err)
	crd := strings.NewReplacer("Namespaced", "Cluster", "name: v1,", "name: v1alpha1,").Replace(apitest.CRD("cozystack.io", "Package", "packages"))
	c.must(apitest.Apply(ctx, c.api, "test", crd))
	apitest.Eventually(t, func() error {
		return apitest.Apply(ctx, c.api, "test", `{apiVersion: cozystack.io/v1alpha1, kind: Package, metadata: {name: one},
  spec: {variant: bridge, components: {a: {values: {password: s3cret}}}}}`)
	})
	// The Events fill more than a page, and their names run against their times.
	now, recent := time.Now().Truncate(time.Second), summaryPageSize+1
	for i := range recent + 2 {
		_, err := core.Events("default").Create(ctx, &corev1.Event{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("e%03d", i)}, Message: fmt.Sprint(i), Reason: "Planted",
			InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: "default", Name: "one"},
			LastTimestamp:  metav1.NewTime(now.Add(time.Duration(recent-i) * time.Hour)),
		}, metav1.CreateOptions{})
		c.must(err)
	}

	events, err := cluster.EventSummaries(ctx, now.Add(time.Hour))
	c.must(err)
	if len(events.Items) != recent || events.Items[recent-1].Message != "0" || events.Items[0].Object != "Pod/one" {
		t.Errorf("got %d Events: %+v", len(events.Items), events.Items)
	}
	wantJSON := func(summaries any, err error) func(...string) {
		c.must(err)
		text, _ := json.Marshal(summaries)
		return func(parts ...string) {
			for _, part := range parts {
				if !strings.Contains(string(text), part) || strings.Contains(string(text), "s3cret") {
					t.Errorf("want %s and no secret in %s", part, text)
				}
			}
		}
	}
	wantJSON(cluster.NodeSummaries(ctx))(`"name":"one"`, `"unschedulable":true`)
	wantJSON(cluster.PodSummaries(ctx))(`"node":"one"`, `"restartCount":7`, "CrashLoopBackOff", "OOMKilled")
	wantJSON(cluster.PackageSummaries(ctx))(`"variant":"bridge"`)
}
