package packages

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pilotlight/pilotlight/platform/internal/staticpod"
)

// lacksOnlyParkedNodes reports whether the object is a DaemonSet that is rolled out everywhere but on Nodes that are
// both cordoned and down. Someone has taken those out of service on purpose, and nothing there needs its pods.
func lacksOnlyParkedNodes(ctx context.Context, cluster client.Reader, object *unstructured.Unstructured) bool {
	var set appsv1.DaemonSet
	if object.GetKind() != "DaemonSet" || runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &set) != nil ||
		set.Spec.Selector == nil || set.Status.ObservedGeneration != set.Generation {
		return false
	}
	var pods corev1.PodList
	if cluster.List(ctx, &pods, client.InNamespace(set.Namespace), client.MatchingLabels(set.Spec.Selector.MatchLabels)) != nil {
		return false
	}
	var parked int32
	for _, pod := range pods.Items {
		if staticpod.IsReady(&pod) {
			continue
		}
		var node corev1.Node
		if cluster.Get(ctx, client.ObjectKey{Name: pod.Spec.NodeName}, &node) != nil || !isParked(node) {
			return false
		}
		parked++
	}
	return parked > 0 && min(set.Status.NumberAvailable, set.Status.UpdatedNumberScheduled)+parked >= set.Status.DesiredNumberScheduled
}

func isParked(node corev1.Node) bool {
	return node.Spec.Unschedulable && !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}
