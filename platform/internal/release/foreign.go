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
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

var (
	definitions = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	apiServices = schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}
)

// refuseForeignAPIs fails if a manifest defines an API that something else owns.
// Helm would overwrite a CRD under crds/, and does not look for an aggregated server.
func refuseForeignAPIs(ctx context.Context, api *rest.Config, id ID, manifest string) error {
	objects, err := Objects(manifest)
	if err != nil {
		return err
	}
	client, err := dynamic.NewForConfig(unthrottled(api))
	if err != nil {
		return err
	}
	leftovers := NewLeftovers(api)
	for _, object := range objects {
		if object.GetKind() != crdKind.Kind {
			continue
		}
		switch existing, err := client.Resource(definitions).Get(ctx, object.GetName(), metav1.GetOptions{}); {
		case apierrors.IsNotFound(err):
			if err := refuseAggregated(ctx, client, object); err != nil {
				return err
			}
		case err != nil:
			return err
		default:
			other := foreignOwner(existing, id)
			if other == "" {
				continue
			}
			// Without the right to read the other release, the CRD counts as still that release's.
			if leftover, _ := leftovers.Has(ctx, existing); !leftover {
				return fmt.Errorf("the CRD %s belongs to %s, and is left as it is", object.GetName(), other)
			}
		}
	}
	return nil
}

// foreignOwner is empty for a CRD that the release may write.
func foreignOwner(crd *unstructured.Unstructured, id ID) string {
	switch owner := Of(crd); {
	case owner == id:
		return ""
	case owner != ID{}:
		return "the Helm release " + owner.String()
	}
	managers := managersOf(crd)
	if slices.Contains(managers, fieldManager) { // Helm does not annotate what is under crds/.
		return ""
	}
	return fmt.Sprintf("something else (written by %s)", strings.Join(managers, ", "))
}

func managersOf(object *unstructured.Unstructured) (managers []string) {
	for _, entry := range object.GetManagedFields() {
		if entry.Subresource == "" {
			managers = append(managers, entry.Manager)
		}
	}
	return managers
}

func refuseAggregated(ctx context.Context, client dynamic.Interface, crd *unstructured.Unstructured) error {
	list, err := client.Resource(apiServices).List(ctx, metav1.ListOptions{})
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
