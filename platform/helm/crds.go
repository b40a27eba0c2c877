package helm

import (
	"context"
	"errors"
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/platform/internal/release"
	"github.com/pilotlight/pilotlight/platform/kube"
)

// Why [DeleteCRD] refuses.
var (
	ErrNoSuchCRD = errors.New("there is no such CRD")
	ErrCRDInUse  = errors.New("the CRD is not deleted")
)

// KeptCRDs lists the CRDs that uninstalled or changed releases have left behind, in order of name.
func KeptCRDs(ctx context.Context, api *rest.Config) ([]inventory.KeptCRD, error) {
	client, err := dynamic.NewForConfig(api)
	if err != nil {
		return nil, err
	}
	list, err := client.Resource(release.CRDs).List(ctx, metav1.ListOptions{LabelSelector: "app.kubernetes.io/managed-by=Helm"})
	if err != nil {
		return nil, err
	}
	kept, leftovers := []inventory.KeptCRD{}, release.NewLeftovers(api)
	for _, crd := range list.Items {
		leftover, err := leftovers.Has(ctx, &crd)
		if err != nil {
			return nil, err
		}
		if leftover {
			kept = append(kept, describeCRD(ctx, api, &crd))
		}
	}
	return kept, nil
}

// DeleteCRD deletes a kept CRD and every object of its kind, unless there are more than maxObjects.
func DeleteCRD(ctx context.Context, api *rest.Config, name string, maxObjects int) (none inventory.KeptCRD, err error) {
	client, err := dynamic.NewForConfig(api)
	if err != nil {
		return none, err
	}
	crd, err := client.Resource(release.CRDs).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return none, fmt.Errorf("%w: %s", ErrNoSuchCRD, name)
	} else if err != nil {
		return none, err
	}
	leftover, err := release.NewLeftovers(api).Has(ctx, crd)
	if err != nil {
		return none, err
	} else if !leftover {
		return none, fmt.Errorf("%w: %s is still part of a release, or no Package installed it; "+
			"`pilotlight platform crds` lists the CRDs that can be deleted", ErrCRDInUse, name)
	}
	kept := describeCRD(ctx, api, crd)
	switch {
	case kept.Error != "":
		return none, fmt.Errorf("%w: cannot count the objects of %s: %s; to delete it anyway, use kubectl", ErrCRDInUse, name, kept.Error)
	case kept.Objects > maxObjects:
		return none, fmt.Errorf("%w: the number of objects that would go with %s is %d, and the request allows %d",
			ErrCRDInUse, name, kept.Objects, maxObjects)
	}
	// The precondition fails if another release has adopted the CRD meanwhile.
	unchanged := metav1.NewRVDeletionPrecondition(crd.GetResourceVersion())
	kept.Deleting = true
	return kept, client.Resource(release.CRDs).Delete(ctx, name, *unchanged)
}

func describeCRD(ctx context.Context, api *rest.Config, crd *unstructured.Unstructured) inventory.KeptCRD {
	kept := inventory.KeptCRD{Name: crd.GetName(), Release: release.Of(crd).String(), Deleting: crd.GetDeletionTimestamp() != nil}
	var err error
	if kept.Objects, err = countObjects(ctx, api, crd); err != nil {
		kept.Error = err.Error()
	}
	return kept
}

func countObjects(ctx context.Context, api *rest.Config, crd *unstructured.Unstructured) (count int, err error) {
	var definition apiextensionsv1.CustomResourceDefinition
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(crd.Object, &definition); err != nil {
		return 0, err
	}
	// The stored version needs no conversion webhook, which has gone with its release.
	resource := schema.ParseGroupResource(crd.GetName()).WithVersion("")
	for _, version := range definition.Spec.Versions {
		if version.Served && (version.Storage || resource.Version == "") {
			resource.Version = version.Name
		}
	}
	if resource.Version == "" {
		return 0, errors.New("no version of the CRD is served")
	}
	client, err := metadata.NewForConfig(api)
	if err != nil {
		return 0, err
	}
	err = kube.EachItem(ctx, client.Resource(resource).List, func(runtime.Object) { count++ })
	return count, err
}
