package release

import (
	"helm.sh/helm/v4/pkg/kube"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// CRDs is the resource of CustomResourceDefinitions.
var CRDs = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// keptKinds are never deleted with a release, since the user's own objects would go with them.
var keptKinds = map[schema.GroupKind]schema.GroupVersionResource{
	{Group: CRDs.Group, Kind: "CustomResourceDefinition"}: CRDs,
	{Kind: "Namespace"}: {Version: "v1", Resource: "namespaces"},
}

func keptResource(object runtime.Object) (resource schema.GroupVersionResource, kept bool) {
	resource, kept = keptKinds[object.GetObjectKind().GroupVersionKind().GroupKind()]
	return resource, kept
}

// keepingClient is Helm's client, less the power to delete the kept kinds. Unlike an annotation
// in the manifest, it covers hooks, and the revisions that are stored already.
type keepingClient struct{ *kube.Client }

func (c keepingClient) Delete(objects kube.ResourceList, policy metav1.DeletionPropagation) (*kube.Result, []error) {
	objects = withoutKept(objects, nil)
	if len(objects) == 0 { // Helm takes an empty list for an error.
		return &kube.Result{}, nil
	}
	return c.Client.Delete(objects, policy)
}

// Update deletes what only the original has, so the kept kinds are left out of that.
func (c keepingClient) Update(original, target kube.ResourceList, options ...kube.ClientUpdateOption) (*kube.Result, error) {
	return c.Client.Update(withoutKept(original, target), target, options...)
}

// withoutKept drops the objects of the kept kinds, except for those that are also in target.
func withoutKept(objects, target kube.ResourceList) (rest kube.ResourceList) {
	for _, object := range objects {
		if _, kept := keptKinds[object.Mapping.GroupVersionKind.GroupKind()]; !kept || target.Contains(object) {
			rest = append(rest, object)
		}
	}
	return rest
}
