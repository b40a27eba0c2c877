package kube

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/pilotlight/pilotlight/inventory"
)

// Impact lists the pods on a Node, and the volumes whose data lies on that machine alone.
func (c *Cluster) Impact(ctx context.Context, node string) (impact inventory.Impact, err error) {
	w, err := readWorkloads(ctx, c.client)
	if err != nil {
		return impact, err
	}

	claimed := map[string]bool{}
	for _, pod := range w.evictable[node] {
		name, owner := pod.Namespace+"/"+pod.Name, cmp.Or(metav1.GetControllerOf(pod), new(metav1.OwnerReference))
		impact.Pods = append(impact.Pods, inventory.PodImpact{Name: name, Owner: owner.Kind})
		for _, v := range pod.Spec.Volumes {
			switch {
			case v.PersistentVolumeClaim != nil:
				claimed[pod.Namespace+"/"+v.PersistentVolumeClaim.ClaimName] = true
			case v.HostPath != nil:
				impact.Volumes = append(impact.Volumes,
					inventory.LocalVolume{Kind: "hostPath", Name: v.Name, User: name, Path: v.HostPath.Path})
			case v.EmptyDir != nil && v.EmptyDir.Medium == corev1.StorageMediumDefault:
				impact.Volumes = append(impact.Volumes, inventory.LocalVolume{Kind: "emptyDir", Name: v.Name, User: name})
			}
		}
	}

	var persistent []inventory.LocalVolume
	for _, pv := range w.allVolumes {
		local := inventory.LocalVolume{Kind: "PersistentVolume", Name: pv.Name, Size: pv.Spec.Capacity.Storage().String(), Path: pathOf(pv)}
		if claim := pv.Spec.ClaimRef; claim != nil {
			local.User = claim.Namespace + "/" + claim.Name
		}
		// A hostPath volume needs no affinity, and its data is wherever its pod runs.
		if w.pinnedTo(pv, node) || pv.Spec.HostPath != nil && claimed[local.User] {
			persistent = append(persistent, local)
		}
	}
	impact.Volumes = append(persistent, impact.Volumes...)
	return impact, nil
}

func pathOf(pv *corev1.PersistentVolume) string {
	switch {
	case pv.Spec.Local != nil:
		return pv.Spec.Local.Path
	case pv.Spec.HostPath != nil:
		return pv.Spec.HostPath.Path
	}
	return ""
}

// pinnedTo reports whether a volume's affinity ties its data to the Node, which need not be registered.
// A driver's volume that other Nodes reach too, as one of a zone, is not on this one.
func (w workloads) pinnedTo(pv *corev1.PersistentVolume, name string) bool {
	if pv.Spec.NodeAffinity == nil {
		return false
	}
	reaches := func(labels map[string]string) bool { return volume.CheckNodeAffinity(pv, labels) == nil }
	own := map[string]string{corev1.LabelHostname: name}
	if i := slices.IndexFunc(w.nodes, func(node *corev1.Node) bool { return node.Name == name }); i >= 0 {
		own = w.nodes[i].Labels
	}
	shared := slices.ContainsFunc(w.nodes, func(node *corev1.Node) bool { return node.Name != name && reaches(node.Labels) })
	return reaches(own) && (pathOf(pv) != "" || !shared)
}
