package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/kubectl/pkg/drain"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// cordonKey marks a cordon of ours, so that one that the operator set is never lifted.
const cordonKey = inventory.OwnRegistry + "/cordoned"

// Drain cordons a Node and asks once for each pod's eviction, which the API
// grants as disruption budgets allow. It returns nil when none is left.
func (c *Cluster) Drain(ctx context.Context, node string, force bool) error {
	if err := setCordon(ctx, c.client, node, true); err != nil {
		return err
	}
	helper := drain.Helper{
		Ctx: ctx, Client: c.client, Force: true, IgnoreAllDaemonSets: true, DeleteEmptyDirData: true, Out: io.Discard, ErrOut: io.Discard,
	}
	list, errs := helper.GetPodsForDeletion(node)
	if len(errs) > 0 {
		return errors.Join(errs...)
	}
	for _, pod := range list.Pods() {
		if !force && isBare(pod) {
			return fmt.Errorf("%s/%s: %w", pod.Namespace, pod.Name, lifecycle.ErrUndrainable)
		}
	}
	var held, stopping error
	for _, pod := range list.Pods() {
		stopping = fmt.Errorf("the pod %s/%s has not stopped yet", pod.Namespace, pod.Name)
		if pod.DeletionTimestamp != nil {
			continue
		}
		// Without retries of the client's own, which would wait 10 s for each pod that a budget holds.
		eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name, Namespace: pod.Namespace}}
		err := c.client.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).
			SubResource("eviction").Body(eviction).MaxRetries(0).Do(ctx).Error()
		if err != nil && !apierrors.IsNotFound(err) && held == nil {
			held = fmt.Errorf("the pod %s/%s stays: %w", pod.Namespace, pod.Name, err)
		}
	}
	return cmp.Or(held, stopping)
}

// isBare reports whether evicting the pod would end it for good.
func isBare(pod corev1.Pod) bool { return metav1.GetControllerOf(&pod) == nil && !finished(pod) }

func finished(pod corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Cordon keeps new pods off a Node.
func (c *Cluster) Cordon(ctx context.Context, node string) error {
	return conflictOr(setCordon(ctx, c.client, node, true))
}

// Uncordon lifts the cordon of a [Cluster.Drain] or a [Cluster.Cordon].
func (c *Cluster) Uncordon(ctx context.Context, node string) error {
	return conflictOr(setCordon(ctx, c.client, node, false))
}

func setCordon(ctx context.Context, client kubernetes.Interface, name string, on bool) error {
	node, err := client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil
	case err != nil:
		return err
	case on && !node.Spec.Unschedulable:
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, cordonKey, "true")
	case !on && metav1.HasAnnotation(node.ObjectMeta, cordonKey):
		delete(node.Annotations, cordonKey)
	default:
		return nil
	}
	node.Spec.Unschedulable = on
	_, err = client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
	return err
}
