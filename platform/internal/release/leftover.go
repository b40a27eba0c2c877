package release

import (
	"context"
	"fmt"
	"slices"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/release/common"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// Leftovers finds the objects that our releases wrote and no longer have. It reads each release once.
type Leftovers struct {
	api     *rest.Config
	objects map[ID][]*unstructured.Unstructured
}

// NewLeftovers returns a view that is good for one operation.
func NewLeftovers(api *rest.Config) Leftovers {
	return Leftovers{api, map[ID][]*unstructured.Unstructured{}}
}

// Has reports whether a cluster-scoped object is left over.
func (l Leftovers) Has(ctx context.Context, object *unstructured.Unstructured) (bool, error) {
	owner := Of(object)
	if owner.Name == "" || owner.Namespace == "" || !slices.Contains(managersOf(object), fieldManager) {
		return false, nil
	}
	objects, read := l.objects[owner]
	if !read {
		err := withHelm(ctx, l.api, owner, func(helm *action.Configuration) (err error) {
			objects, err = currentObjects(helm, owner.Name)
			return err
		})
		if err != nil {
			return false, err
		}
		l.objects[owner] = objects
	}
	return !slices.ContainsFunc(objects, func(o *unstructured.Unstructured) bool {
		return o.GetKind() == object.GetKind() && o.GetName() == object.GetName()
	}), nil
}

// currentObjects lists those of the deployed revision, and of any later one that has failed or is under way.
func currentObjects(helm *action.Configuration, name string) (all []*unstructured.Unstructured, err error) {
	revisions, err := history(helm, name)
	if err != nil {
		return nil, err
	}
	for _, r := range slices.Backward(revisions) {
		objects, err := Objects(r.Manifest)
		if err != nil {
			return nil, err
		}
		all = append(all, objects...)
		if r.Info.Status == common.StatusDeployed {
			break
		}
	}
	return all, nil
}

// adoptLeftovers hands a release the CRDs and namespaces in its manifest that another has left behind.
func adoptLeftovers(ctx context.Context, api *rest.Config, id ID, manifest string) error {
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
		resource, kept := keptKinds[object.GroupVersionKind().GroupKind()]
		if !kept {
			continue
		}
		existing, err := client.Resource(resource).Get(ctx, object.GetName(), metav1.GetOptions{})
		if apierrors.IsNotFound(err) || err == nil && Of(existing) == id {
			continue
		} else if err != nil {
			return err
		}
		if leftover, _ := leftovers.Has(ctx, existing); !leftover {
			continue // Helm names the owner, unless it is told to take the object over.
		}
		patch := fmt.Appendf(nil, `{"metadata": {"resourceVersion": %q, "annotations": {%q: %q, %q: %q}}}`,
			existing.GetResourceVersion(), namespaceAnnotation, id.Namespace, nameAnnotation, id.Name)
		_, err = client.Resource(resource).Patch(ctx, object.GetName(), types.MergePatchType, patch,
			metav1.PatchOptions{FieldManager: fieldManager})
		if err != nil {
			return fmt.Errorf("adopt the %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}
