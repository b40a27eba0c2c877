package securitygroup

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const parallelPatches = 8

// reconcile makes a namespace's labels and policies what its groups say. Labels come first, so
// that a policy finds its members when it arrives, and has none when its finalizer lets it go.
func (c *controller) reconcile(ctx context.Context, namespace string) error {
	if !c.pods.Known() || !c.namespaces.Known() {
		return errNotListed
	}
	if namespace == everyNamespace {
		return c.queueAll()
	}
	s, err := c.scopeOf(namespace)
	if err != nil {
		return err
	}
	if err := c.guard(ctx, namespace, len(s.attached)+len(s.unreadable) > 0); err != nil {
		return err
	}
	pods, err := c.podsOf(ctx, namespace, s)
	if err != nil {
		return err
	}
	// A pod that cannot be patched holds up deletions, and nothing else.
	labelErr := errors.Join(c.stampLate(ctx, pods), c.relabel(ctx, pods, s))
	if labelErr != nil {
		delete(c.swept, namespace)
	}
	errs := []error{labelErr, c.releaseUnmarked(ctx, namespace, s)}
	for _, group := range s.groups {
		if group.DeletionTimestamp == nil || labelErr == nil {
			errs = append(errs, c.reconcileGroup(ctx, group, s, pods))
		}
	}
	for name, p := range s.policies {
		hasGroup := slices.ContainsFunc(s.groups, func(g *securityGroup) bool { return g.Name == name })
		if (!hasGroup || s.othersOwn(name)) && (p.DeletionTimestamp == nil || labelErr == nil) {
			errs = append(errs, c.reconcileLonePolicy(ctx, p))
		}
	}
	return errors.Join(errs...)
}

func (c *controller) queueAll() error {
	groups, groupsErr := c.groups.List("")
	policies, policiesErr := c.policies.List("")
	namespaces, err := c.namespaces.List("")
	for _, group := range groups {
		c.queue.Add(group.Namespace)
	}
	for _, p := range policies {
		c.queue.Add(p.Namespace)
	}
	for _, namespace := range namespaces {
		c.queue.Add(namespace.Name)
	}
	clear(c.swept)
	c.queue.AddAfter(everyNamespace, resync)
	return errors.Join(groupsErr, policiesErr, err)
}

func (c *controller) guard(ctx context.Context, namespace string, wanted bool) error {
	guarded, err := c.namespaces.List("")
	if err != nil || wanted == slices.ContainsFunc(guarded, func(n *metav1.PartialObjectMetadata) bool { return n.Name == namespace }) {
		return err
	}
	var value *string
	if wanted {
		value = new("true")
	}
	// The API server takes a moment to act on the label, and may let a pod through until then.
	c.queue.AddAfter(everyNamespace, guardDelay)
	return patchLabels(ctx, c.metadata.Resource(namespacesResource), namespace, map[string]*string{guardedLabel: value})
}

const guardDelay = 15 * time.Second

// podsOf returns the cached pods or, when the groups have changed, asks for all of them.
// That finds those from before the webhook, and those that the cache has yet to hear of.
func (c *controller) podsOf(ctx context.Context, namespace string, s scope) ([]*metav1.PartialObjectMetadata, error) {
	groups := fmt.Sprint(s.attached, slices.Sorted(maps.Keys(s.unreadable)))
	if len(s.groups)+len(s.policies) == 0 || exempt(namespace, c.Namespace) {
		delete(c.swept, namespace)
		return c.pods.List(namespace)
	} else if c.swept[namespace] == groups {
		return c.pods.List(namespace)
	}
	for name, err := range s.unreadable {
		c.Log.Warn("a marked policy's members are left as they are", "namespace", namespace, "policy", name, "error", err)
	}
	list, err := c.podsIn(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	c.swept[namespace] = groups
	pods := make([]*metav1.PartialObjectMetadata, len(list.Items))
	for i := range list.Items {
		pods[i] = &list.Items[i]
	}
	return pods, nil
}

func (c *controller) podsIn(namespace string) metadata.ResourceInterface {
	return c.metadata.Resource(podsResource).Namespace(namespace)
}

// exempt names the namespaces that the chart keeps from the webhook, since it depends on what runs there.
func exempt(namespace, own string) bool {
	return slices.Contains([]string{own, metav1.NamespaceSystem, "cozy-system", "cozy-cilium", "cozy-bridge"}, namespace)
}

// stampLate gives their lineage to the pods that lack one, none of which is the cache's.
func (c *controller) stampLate(ctx context.Context, pods []*metav1.PartialObjectMetadata) error {
	var stamping errgroup.Group
	stamping.SetLimit(parallelPatches)
	for _, pod := range pods {
		if pod.Labels[managedLabel] == "true" {
			continue
		}
		stamping.Go(func() error {
			stamps, err := lineage(ctx, c.metadata, pod.Namespace, &pod.ObjectMeta)
			stamped := labels.Merge(pod.Labels, stamps)
			if err := cmp.Or(err, c.keepsItsOwner(ctx, pod.Namespace, &pod.ObjectMeta, stamped)); err != nil {
				return err
			}
			changes := map[string]*string{}
			for key, value := range stamps {
				changes[key] = &value
			}
			if err = patchLabels(ctx, c.podsIn(pod.Namespace), pod.Name, changes); err == nil {
				pod.Labels = stamped
			}
			return err
		})
	}
	return stamping.Wait()
}

func (c *controller) relabel(ctx context.Context, pods []*metav1.PartialObjectMetadata, s scope) error {
	var patching errgroup.Group
	patching.SetLimit(parallelPatches)
	for _, pod := range pods {
		changes := s.corrections(pod.Labels)
		patching.Go(func() (err error) {
			// A pod that moves between groups joins first, and so is never without a policy.
			for _, joining := range []bool{true, false} {
				for key, value := range changes {
					if err == nil && joining == (value != nil) {
						c.metrics.patches.Inc()
						err = patchLabels(ctx, c.podsIn(pod.Namespace), pod.Name, map[string]*string{key: value})
					}
				}
			}
			return err
		})
	}
	return patching.Wait()
}

// patchLabels sets labels, and removes those that are nil. It touches nothing else.
func patchLabels(ctx context.Context, resource metadata.ResourceInterface, name string, changes map[string]*string) error {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"labels": changes}})
	if err == nil {
		_, err = resource.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return client.IgnoreNotFound(err)
}
