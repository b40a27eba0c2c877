package kube

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

func TestADrainLosesNoPodAndLiftsOnlyItsOwnCordon(t *testing.T) {
	c := newTestCluster(t)
	ctx, cluster := t.Context(), &Cluster{api: c.api, client: c.client}
	nodes, pods, budgets := c.client.CoreV1().Nodes(), c.client.CoreV1().Pods("default"), c.client.PolicyV1().PodDisruptionBudgets("default")
	for name, cordoned := range map[string]bool{"w1": false, "w2": true} {
		_, err := nodes.Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{Unschedulable: cordoned}},
			metav1.CreateOptions{})
		c.must(err)
	}
	for name, owner := range map[string]string{"web": "ReplicaSet", "bare": ""} {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": name}},
			Spec: corev1.PodSpec{NodeName: "w1", TerminationGracePeriodSeconds: new(int64(0)),
				Containers: []corev1.Container{{Name: "c", Image: "i"}}},
		}
		if owner != "" {
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: owner, Name: name, UID: "1", Controller: new(true)}}
		}
		pod, err := pods.Create(ctx, pod, metav1.CreateOptions{})
		c.must(err)
		if pod.Status.Phase = corev1.PodRunning; name == "web" {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		}
		_, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
		c.must(err)
	}
	// With no controller to count its pods, it allows no disruption.
	_, err := budgets.Create(ctx, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}},
	}, metav1.CreateOptions{})
	c.must(err)

	err = cluster.Drain(ctx, "w1", false)
	if unready, _ := cluster.UnreadyPods(ctx, "w1"); !errors.Is(err, lifecycle.ErrUndrainable) || fmt.Sprint(unready) != "[{default/bare default/Pod/bare w1 false}]" {
		t.Fatalf("got %v, with %v", err, unready)
	}
	if err := cluster.Drain(ctx, "w1", true); !strings.Contains(fmt.Sprint(err), "default/web stays: Cannot evict pod as it would violate") {
		t.Fatalf("got %v", err)
	}
	c.must(budgets.Delete(ctx, "web", metav1.DeleteOptions{}))
	if err := cluster.Drain(ctx, "w1", false); !strings.Contains(fmt.Sprint(err), "has not stopped yet") {
		t.Fatalf("got %v", err)
	}

	for name, stays := range map[string]bool{"w1": false, "w2": true} {
		c.must(cluster.Drain(ctx, name, false))
		drained, err := nodes.Get(ctx, name, metav1.GetOptions{})
		c.must(errors.Join(err, cluster.Uncordon(ctx, name)))
		after, err := nodes.Get(ctx, name, metav1.GetOptions{})
		if c.must(err); !drained.Spec.Unschedulable || after.Spec.Unschedulable != stays {
			t.Errorf("%s was %+v, and is %+v", name, drained.Spec, after.Spec)
		}
	}
}
