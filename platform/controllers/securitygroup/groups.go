package securitygroup

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	apiequality "k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pilotlight/pilotlight/inventory/collect"
)

// reconcileGroup keeps a group's policy and status. Its pods' labels are right already.
func (c *controller) reconcileGroup(ctx context.Context, group *securityGroup, s scope, pods []*metav1.PartialObjectMetadata) error {
	if group.DeletionTimestamp != nil {
		if err := c.deletePolicy(ctx, s.policies[group.Name]); err != nil {
			return err
		}
		return c.setFinalizer(ctx, groupsResource, &group.ObjectMeta, false)
	}
	if err := c.setFinalizer(ctx, groupsResource, &group.ObjectMeta, true); err != nil {
		return err
	}
	enforced, err := c.enforce(ctx, group, s)
	if apierrors.IsConflict(err) {
		return err
	}
	enforced.Type, enforced.ObservedGeneration = "Enforced", group.Generation
	var status groupStatus
	if !s.othersOwn(group.Name) {
		status = countMembers(s.attached[group.Name], pods)
	}
	status.ObservedGeneration, status.Conditions = group.Generation, slices.Clone(group.Status.Conditions)
	meta.SetStatusCondition(&status.Conditions, enforced)
	if apiequality.Semantic.DeepEqual(status, group.Status) {
		return err
	}
	return errors.Join(err, c.putStatus(ctx, group, status))
}

func (c *controller) enforce(ctx context.Context, group *securityGroup, s scope) (metav1.Condition, error) {
	not := func(reason, message string) metav1.Condition {
		return metav1.Condition{Status: metav1.ConditionFalse, Reason: reason, Message: message}
	}
	spec, stored := translate(group), s.policies[group.Name]
	switch {
	case c.policies.Missing():
		return not("CiliumNotInstalled", "not enforced, since the cluster has no CiliumNetworkPolicy API"), nil
	case s.othersOwn(group.Name):
		return not("PolicyConflict", errTaken.Error()), nil
	case spec == nil:
		return not("NoRules", "the group has no rules, so it denies nothing and serves only as a peer"), c.deletePolicy(ctx, stored)
	}
	switch err := c.putPolicy(ctx, group, s.attached[group.Name], spec, stored); {
	case errors.Is(err, errTaken):
		return not("PolicyConflict", err.Error()), err
	case err != nil:
		return not("PolicyNotWritten", err.Error()), err
	}
	// Cilium's CRD outlives Cilium, so only its operator's verdict shows that it is there.
	var valid *metav1.Condition
	if stored != nil {
		valid = meta.FindStatusCondition(stored.Status.Conditions, "Valid")
	}
	switch {
	case valid == nil:
		return not("AwaitingCilium", "the policy is written, and Cilium has not acknowledged it"), nil
	case valid.Status != metav1.ConditionTrue:
		return not("PolicyRefused", "Cilium refuses the policy: "+valid.Message), nil
	}
	return metav1.Condition{Status: metav1.ConditionTrue, Reason: "PolicyAccepted", Message: "Cilium has accepted the policy"}, nil
}

func countMembers(attached []application, pods []*metav1.PartialObjectMetadata) (status groupStatus) {
	found := map[application]bool{}
	for _, pod := range pods {
		if app := applicationOf(pod.Labels); slices.Contains(attached, app) {
			found[app] = true
			status.Members++
		}
	}
	status.UnresolvedAttachments = collect.Filter(attached, func(app application) bool { return !found[app] })
	return status
}

func (c *controller) putStatus(ctx context.Context, group *securityGroup, status groupStatus) error {
	patch, err := json.Marshal(map[string]any{"status": status})
	if err == nil {
		_, err = c.dynamic.Resource(groupsResource).Namespace(group.Namespace).Patch(ctx, group.Name, types.MergePatchType, patch,
			metav1.PatchOptions{}, "status")
	}
	return client.IgnoreNotFound(err)
}
