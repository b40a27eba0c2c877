package release

import (
	"context"
	"fmt"
	"strings"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// Protect makes any Helm client keep a release's CRDs and namespaces, such as an operator that
// has not been upgraded yet. An upgrade looks for the policy on the object, and an uninstall in
// the stored manifest. No revision is added, and one that is being written is left alone.
func Protect(ctx context.Context, api *rest.Config, id ID) error {
	cluster, err := dynamic.NewForConfig(unthrottled(api))
	if err != nil {
		return err
	}
	return withHelm(ctx, api, id, func(helm *action.Configuration) error {
		last, err := lastRevision(helm, id.Name)
		if last == nil || last.Info.Status.IsPending() || !last.Info.Deleted.IsZero() {
			return err
		}
		documents := strings.Split(last.Manifest, documentSeparator)
		for i, document := range documents {
			if documents[i], err = protectObject(ctx, cluster, document); err != nil {
				return err
			}
		}
		manifest := strings.Join(documents, documentSeparator)
		if manifest == last.Manifest {
			return nil
		}
		last.Manifest = manifest
		return helm.Releases.Update(last)
	})
}

// protectObject annotates a document's object, if it is of a kept kind, and returns the document with the same annotation.
func protectObject(ctx context.Context, cluster dynamic.Interface, document string) (string, error) {
	objects, err := Objects(document)
	if len(objects) != 1 {
		return document, err
	}
	object := objects[0]
	resource, kept := keptResource(object)
	if !kept || object.GetAnnotations()[kube.ResourcePolicyAnno] == kube.KeepPolicy {
		return document, nil
	}
	// Under a field manager of its own, the annotation outlives the release's next revision.
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %q}}}`, kube.ResourcePolicyAnno, kube.KeepPolicy)
	_, err = cluster.Resource(resource).Patch(ctx, object.GetName(), types.MergePatchType, patch,
		metav1.PatchOptions{FieldManager: fieldManager + "-keep"})
	if client.IgnoreNotFound(err) != nil {
		return "", err
	}
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{kube.ResourcePolicyAnno: kube.KeepPolicy}))
	text, err := yaml.Marshal(object.Object)
	return string(text), err
}
