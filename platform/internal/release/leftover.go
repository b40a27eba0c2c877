package release

import (
	"context"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/release/common"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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
		var err error
		if objects, err = currentObjects(ctx, l.api, owner); err != nil {
			return false, err
		}
		l.objects[owner] = objects
	}
	return !slices.ContainsFunc(objects, func(o *unstructured.Unstructured) bool {
		return o.GetKind() == object.GetKind() && o.GetName() == object.GetName()
	}), nil
}

// currentObjects lists those of the deployed revision, and of any later one that has failed or is under way.
func currentObjects(ctx context.Context, api *rest.Config, id ID) ([]*unstructured.Unstructured, error) {
	revisions, err := readHistory(ctx, api, id)
	if err != nil {
		return nil, err
	}
	var manifests []string
	for _, r := range slices.Backward(revisions) {
		manifests = append(manifests, r.Manifest)
		if r.Info.Status == common.StatusDeployed {
			break
		}
	}
	return Objects(strings.Join(manifests, documentSeparator))
}
