package kube

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/pager"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/klog/v2"
)

// workloads is what a [DrainForecast] or an impact is made from.
type workloads struct {
	nodes   []*corev1.Node
	budgets []*policyv1.PodDisruptionBudget
	// evictable has, by Node, the running pods that a drain asks to evict.
	evictable map[string][]*corev1.Pod
	// volumes has each bound volume by its claim.
	volumes map[types.NamespacedName]*corev1.PersistentVolume
	// allVolumes also has those that no claim holds.
	allVolumes []*corev1.PersistentVolume
}

func readWorkloads(ctx context.Context, client kubernetes.Interface) (workloads, error) {
	w := workloads{evictable: map[string][]*corev1.Pod{}, volumes: map[types.NamespacedName]*corev1.PersistentVolume{}}
	core := client.CoreV1()
	err := errors.Join(
		EachItem(ctx, core.Nodes().List, func(node *corev1.Node) { w.nodes = append(w.nodes, node) }),
		EachItem(ctx, client.PolicyV1().PodDisruptionBudgets("").List, func(budget *policyv1.PodDisruptionBudget) {
			w.budgets = append(w.budgets, budget)
		}),
		EachItem(ctx, core.Pods("").List, func(pod *corev1.Pod) {
			owner := metav1.GetControllerOf(pod)
			stays := metav1.HasAnnotation(pod.ObjectMeta, corev1.MirrorPodAnnotationKey) || owner != nil && owner.Kind == "DaemonSet"
			if !stays && !finished(*pod) {
				w.evictable[pod.Spec.NodeName] = append(w.evictable[pod.Spec.NodeName], pod)
			}
		}),
		EachItem(ctx, core.PersistentVolumes().List, func(pv *corev1.PersistentVolume) {
			w.allVolumes = append(w.allVolumes, pv)
			if claim := pv.Spec.ClaimRef; claim != nil && pv.Status.Phase == corev1.VolumeBound {
				w.volumes[types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}] = pv
			}
		}),
	)
	return w, err
}

// EachItem lists a resource page by page, and visits each of its objects.
func EachItem[List, Item runtime.Object](
	ctx context.Context, list func(context.Context, metav1.ListOptions) (List, error), visit func(Item),
) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	})
	return pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		visit(item.(Item))
		return nil
	})
}

// canMove reports whether another Node's cordon, taints and labels would let the pod's replacement run there.
func (w workloads) canMove(pod *corev1.Pod) bool {
	affinity := nodeaffinity.GetRequiredNodeAffinity(pod)
	return slices.ContainsFunc(w.nodes, func(node *corev1.Node) bool {
		// A cordon of ours is lifted before the next drain begins.
		if node.Name == pod.Spec.NodeName || node.Spec.Unschedulable && !metav1.HasAnnotation(node.ObjectMeta, cordonKey) {
			return false
		}
		_, repelled := scheduling.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, pod.Spec.Tolerations,
			func(taint *corev1.Taint) bool { return repels(*taint) }, true)
		matches, _ := affinity.Match(node) // An affinity that cannot be read matches no Node.
		return !repelled && matches && w.volumesReach(pod, node)
	})
}

func (w workloads) volumesReach(pod *corev1.Pod, node *corev1.Node) bool {
	for _, v := range pod.Spec.Volumes {
		if v.PersistentVolumeClaim == nil {
			continue
		}
		pv := w.volumes[types.NamespacedName{Namespace: pod.Namespace, Name: v.PersistentVolumeClaim.ClaimName}]
		if pv != nil && volume.CheckNodeAffinity(pv, node.Labels) != nil {
			return false
		}
	}
	return true
}
