package release

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var apiServices = schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}

// checkOwners fails if a manifest defines an API that something else owns: Helm would overwrite a CRD under crds/, and
// does not look for an aggregated server. It returns the manifest's CRDs and namespaces that other releases have left behind.
func (r revision) checkOwners(ctx context.Context, manifest []byte) (adoptable []*unstructured.Unstructured, err error) {
	objects, err := Objects(string(manifest))
	if err != nil {
		return nil, err
	}
	leftovers := NewLeftovers(r.api)
	for _, object := range objects {
		resource, kept := keptResource(object)
		if !kept {
			continue
		}
		existing, err := r.cluster.Resource(resource).Get(ctx, object.GetName(), metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err) && resource == CRDs:
			err = refuseAggregated(ctx, r.cluster, object)
		case err != nil || Of(existing) == r.ID:
			err = client.IgnoreNotFound(err)
		default:
			// Without the right to read the other release, the object counts as still that release's.
			if leftover, _ := leftovers.Has(ctx, existing); leftover {
				adoptable = append(adoptable, existing)
			} else if resource == CRDs { // Helm itself names a namespace's owner, unless it is told to take it over.
				err = refuseForeignCRD(existing)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return adoptable, nil
}

// adopt hands the release objects that others have left behind, unless they have changed since they were read.
func (r revision) adopt(ctx context.Context, objects []*unstructured.Unstructured) error {
	for _, object := range objects {
		resource, _ := keptResource(object)
		patch := fmt.Appendf(nil, `{"metadata": {"resourceVersion": %q, "annotations": {%q: %q, %q: %q}}}`,
			object.GetResourceVersion(), namespaceAnnotation, r.Namespace, nameAnnotation, r.Name)
		options := metav1.PatchOptions{FieldManager: fieldManager}
		if _, err := r.cluster.Resource(resource).Patch(ctx, object.GetName(), types.MergePatchType, patch, options); err != nil {
			return fmt.Errorf("adopt the %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}

// refuseForeignCRD is for a CRD that is not marked as the release's own.
func refuseForeignCRD(crd *unstructured.Unstructured) error {
	managers := managersOf(crd)
	owner := fmt.Sprintf("something else (written by %s)", strings.Join(managers, ", "))
	if Of(crd) != (ID{}) {
		owner = "the Helm release " + Of(crd).String()
	} else if slices.Contains(managers, fieldManager) { // Helm does not annotate what is under crds/.
		return nil
	}
	return fmt.Errorf("the CRD %s belongs to %s, and is left as it is", crd.GetName(), owner)
}

func managersOf(object *unstructured.Unstructured) (managers []string) {
	for _, entry := range object.GetManagedFields() {
		if entry.Subresource == "" {
			managers = append(managers, entry.Manager)
		}
	}
	return managers
}

func refuseAggregated(ctx context.Context, cluster dynamic.Interface, crd *unstructured.Unstructured) error {
	list, err := cluster.Resource(apiServices).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	_, group, _ := strings.Cut(crd.GetName(), ".")
	for _, served := range list.Items {
		service, _, _ := unstructured.NestedString(served.Object, "spec", "service", "name")
		if _, itsGroup, _ := strings.Cut(served.GetName(), "."); itsGroup == group && service != "" {
			return fmt.Errorf("the API %s belongs to the aggregated server %s, and is left as it is", served.GetName(), service)
		}
	}
	return nil
}
