package securitygroup

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"

	"gomodules.xyz/jsonpatch/v2"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var errTaken = errors.New("another CiliumNetworkPolicy has this name, and is left as it is; rename the SecurityGroup or that policy")

// patch replaces whole fields of an object, unless that has changed since it was read.
// Unlike an update, it cannot drop what our types do not hold.
func (c *controller) patch(
	ctx context.Context, resource schema.GroupVersionResource, read *metav1.ObjectMeta, fields ...jsonpatch.Operation,
) error {
	body, err := json.Marshal(append(fields, set("/metadata/resourceVersion", read.ResourceVersion)))
	if err == nil {
		objects := c.dynamic.Resource(resource).Namespace(read.Namespace)
		_, err = objects.Patch(ctx, read.Name, types.JSONPatchType, body, metav1.PatchOptions{})
	}
	return client.IgnoreNotFound(err)
}

func set(path string, value any) jsonpatch.Operation {
	return jsonpatch.NewOperation("add", path, value)
}

// setFinalizer puts our finalizer on an object, or takes it off.
func (c *controller) setFinalizer(ctx context.Context, resource schema.GroupVersionResource, object *metav1.ObjectMeta, wanted bool) error {
	if slices.Contains(object.Finalizers, finalizer) == wanted {
		return nil
	}
	finalizers := slices.DeleteFunc(slices.Clone(object.Finalizers), func(f string) bool { return f == finalizer })
	if wanted {
		finalizers = append(finalizers, finalizer)
	}
	return c.patch(ctx, resource, object, set("/metadata/finalizers", finalizers))
}

// reconcileLonePolicy looks after a marked policy that has no SecurityGroup.
func (c *controller) reconcileLonePolicy(ctx context.Context, p *policy) error {
	if backsAGroup(p) && p.DeletionTimestamp == nil {
		return nil // Its group is gone, or not cached yet. The garbage collector knows which.
	}
	return c.setFinalizer(ctx, policiesResource, &p.ObjectMeta, p.DeletionTimestamp == nil)
}

// releaseUnmarked takes the finalizer off policies that have left the cache by losing their marker.
func (c *controller) releaseUnmarked(ctx context.Context, namespace string, s scope) error {
	for _, name := range c.marked[namespace] {
		if s.policies[name] != nil {
			continue
		}
		left, err := c.metadata.Resource(policiesResource).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
		if err == nil && left.Labels[markerLabel] != "true" {
			err = c.setFinalizer(ctx, policiesResource, &left.ObjectMeta, false)
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	if c.marked[namespace] = slices.Collect(maps.Keys(s.policies)); len(s.policies) == 0 {
		delete(c.marked, namespace)
	}
	return nil
}

func (c *controller) deletePolicy(ctx context.Context, p *policy) error {
	if p == nil || !backsAGroup(p) {
		return nil
	}
	if err := c.setFinalizer(ctx, policiesResource, &p.ObjectMeta, false); err != nil {
		return err
	}
	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &p.UID}}
	return client.IgnoreNotFound(c.dynamic.Resource(policiesResource).Namespace(p.Namespace).Delete(ctx, p.Name, options))
}

// putPolicy gives a group its policy. stored is nil if the cache has none.
func (c *controller) putPolicy(ctx context.Context, group *securityGroup, attached []application, spec *policySpec, stored *policy) error {
	attachments, attachmentsErr := json.Marshal(attached)
	wanted, err := runtime.DefaultUnstructuredConverter.ToUnstructured(spec)
	if err := errors.Join(attachmentsErr, err); err != nil {
		return err
	}
	owner := metav1.OwnerReference{
		APIVersion: groupsResource.GroupVersion().String(), Kind: "SecurityGroup", Name: group.Name, UID: group.UID, Controller: new(true),
	}
	metadata := metav1.ObjectMeta{Name: group.Name, Labels: map[string]string{markerLabel: "true"}, Finalizers: []string{finalizer}}
	if stored != nil {
		metadata = *stored.DeepCopy()
	}
	metadata.OwnerReferences = []metav1.OwnerReference{owner}
	if metav1.SetMetaDataAnnotation(&metadata, attachmentsAnnotation, string(attachments)); len(attached) == 0 {
		delete(metadata.Annotations, attachmentsAnnotation)
	}
	switch {
	case stored == nil:
		return c.createPolicy(ctx, group.Namespace, metadata, spec)
	case stored.DeletionTimestamp != nil: // It is made again once it has gone.
		return c.setFinalizer(ctx, policiesResource, &stored.ObjectMeta, false)
	case reflect.DeepEqual(stored.Spec, wanted) && apiequality.Semantic.DeepEqual(stored.ObjectMeta, metadata):
		return c.setFinalizer(ctx, policiesResource, &stored.ObjectMeta, true)
	}
	return c.patch(ctx, policiesResource, &stored.ObjectMeta,
		set("/spec", spec), set("/metadata/annotations", metadata.Annotations), set("/metadata/ownerReferences", metadata.OwnerReferences))
}

func (c *controller) createPolicy(ctx context.Context, namespace string, metadata metav1.ObjectMeta, spec *policySpec) error {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     *policySpec       `json:"spec"`
	}{metadata, spec})
	if err != nil {
		return err
	}
	object := &unstructured.Unstructured{Object: content}
	object.SetGroupVersionKind(policiesResource.GroupVersion().WithKind("CiliumNetworkPolicy"))
	policies := c.dynamic.Resource(policiesResource).Namespace(namespace)
	_, err = policies.Create(ctx, object, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
	if !apierrors.IsAlreadyExists(err) {
		return err
	}
	existing, err := policies.Get(ctx, metadata.Name, metav1.GetOptions{})
	if err != nil || existing.GetLabels()[markerLabel] == "true" {
		return err // The cache is about to hear of it.
	}
	if owner := metav1.GetControllerOf(existing); owner == nil || owner.UID != metadata.OwnerReferences[0].UID {
		return errTaken
	}
	read := &metav1.ObjectMeta{Namespace: namespace, Name: metadata.Name, ResourceVersion: existing.GetResourceVersion()}
	return c.patch(ctx, policiesResource, read, set("/metadata/labels", labels.Merge(existing.GetLabels(), metadata.Labels)))
}
