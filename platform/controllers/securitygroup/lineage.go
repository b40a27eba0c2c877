package securitygroup

import (
	"cmp"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// workloads are the owners that we may read. Any other ends the climb.
var workloads = map[schema.GroupKind]string{
	{Group: "apps", Kind: "DaemonSet"}:   "daemonsets",
	{Group: "apps", Kind: "Deployment"}:  "deployments",
	{Group: "apps", Kind: "ReplicaSet"}:  "replicasets",
	{Group: "apps", Kind: "StatefulSet"}: "statefulsets",
	{Group: "batch", Kind: "CronJob"}:    "cronjobs",
	{Group: "batch", Kind: "Job"}:        "jobs",
}

// maxOwners ends a chain that is a loop.
const maxOwners = 8

// lineage returns the labels that say which application a pod belongs to.
func lineage(ctx context.Context, cluster metadata.Interface, namespace string, pod *metav1.ObjectMeta) (map[string]string, error) {
	app, err := topOwner(ctx, cluster, namespace, pod)
	stamps := app.labels()
	for key, value := range stamps {
		if len(validation.IsValidLabelValue(value)) > 0 {
			stamps[key] = "" // No attachment could name it, and the pod must still start.
		}
	}
	stamps[managedLabel] = "true"
	return stamps, err
}

func topOwner(ctx context.Context, cluster metadata.Interface, namespace string, object *metav1.ObjectMeta) (application, error) {
	app := application{"core", "Pod", object.Name}
	for range maxOwners {
		owner := metav1.GetControllerOfNoCopy(object)
		if owner == nil {
			break
		}
		resource, readable := resourceOf(owner)
		app = application{cmp.Or(resource.Group, "core"), owner.Kind, owner.Name}
		if !readable {
			return app, nil
		}
		parent, err := cluster.Resource(resource).Namespace(namespace).Get(ctx, owner.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return app, nil
		} else if err != nil {
			return app, fmt.Errorf("read %s %s: %w", owner.Kind, owner.Name, err)
		}
		object = &parent.ObjectMeta
	}
	if named := applicationOf(object.Labels); app.Kind != "Pod" && named.APIGroup != "" && named.Kind != "" && named.Name != "" {
		return named, nil
	}
	if release := object.Annotations["meta.helm.sh/release-name"]; release != "" {
		return application{"helm.sh", "Release", release}, nil
	}
	return app, nil
}

// keepsItsOwner fails if new labels would take a pod out of its workload's
// selector. That would let it go and make another, without end.
func (c *controller) keepsItsOwner(ctx context.Context, namespace string, pod *metav1.ObjectMeta, stamped map[string]string) error {
	owner, overwritten := metav1.GetControllerOfNoCopy(pod), false
	for key, value := range pod.Labels {
		now, kept := stamped[key]
		overwritten = overwritten || !kept || now != value
	}
	if owner == nil || !overwritten {
		return nil
	}
	resource, readable := resourceOf(owner)
	if !readable {
		return nil
	}
	object, err := c.dynamic.Resource(resource).Namespace(namespace).Get(ctx, owner.Name, metav1.GetOptions{})
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	var workload struct {
		Spec struct {
			Selector *metav1.LabelSelector `json:"selector"`
		} `json:"spec"`
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &workload); err != nil {
		return err
	}
	selector, err := metav1.LabelSelectorAsSelector(workload.Spec.Selector)
	if err == nil && selector.Matches(labels.Set(pod.Labels)) && !selector.Matches(labels.Set(stamped)) {
		return fmt.Errorf("%s %s selects its pods by labels that the SecurityGroup controller sets; take those out of its selector",
			owner.Kind, owner.Name)
	}
	return err
}

func resourceOf(owner *metav1.OwnerReference) (_ schema.GroupVersionResource, readable bool) {
	kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()
	return schema.GroupVersionResource{Group: kind.Group, Version: "v1", Resource: workloads[kind]}, workloads[kind] != ""
}
