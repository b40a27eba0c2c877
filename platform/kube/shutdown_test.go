package kube

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAStaticPodThatAShutdownStoppedIsStillAwaited(t *testing.T) {
	c := newTestCluster(t)
	ctx, cluster := t.Context(), &Cluster{api: c.api, client: c.client}
	pods := c.client.CoreV1().Pods("default")
	for name, owner := range map[string]string{"etcd": "Node", "web": "ReplicaSet"} {
		pod, err := pods.Create(ctx, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name, OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: owner, Name: name, UID: "1", Controller: new(true)}}},
			Spec:       corev1.PodSpec{NodeName: "cp1", Containers: []corev1.Container{{Name: "c", Image: "i"}}},
		}, metav1.CreateOptions{})
		c.must(err)
		pod.Status.Phase = corev1.PodFailed
		_, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
		c.must(err)
	}
	if unready, err := cluster.UnreadyPods(ctx, "cp1"); err != nil || len(unready) != 1 || !unready[0].Static {
		t.Errorf("got %v, and %v", unready, err)
	}
}
