package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/platform/internal/staticpod"
)

// ForecastDrains judges a [Cluster.Drain] of each Node, one at a time, and changes nothing.
// It does not know whether the other Nodes have room for more pods.
func (c *Cluster) ForecastDrains(ctx context.Context, nodes []string) (forecast lifecycle.DrainForecast, err error) {
	if len(nodes) == 0 {
		return forecast, nil
	}
	cluster, err := readWorkloads(ctx, c.client)
	if err != nil {
		return forecast, fmt.Errorf("cannot tell whether the drains can finish: %w", err)
	}
	// A budget usually holds several Nodes, and is reported once.
	var obstacles []drainObstacle
	nodesOf := map[drainObstacle][]string{}
	for _, node := range nodes {
		for _, obstacle := range cluster.obstaclesOn(node) {
			if nodesOf[obstacle] == nil {
				obstacles = append(obstacles, obstacle)
			}
			if !slices.Contains(nodesOf[obstacle], node) {
				nodesOf[obstacle] = append(nodesOf[obstacle], node)
			}
		}
	}
	for _, obstacle := range obstacles {
		held := strings.Join(nodesOf[obstacle], ", ")
		if obstacle.mayPass {
			forecast.Warnings = append(forecast.Warnings, fmt.Sprintf("the drain of %s may not finish: %s", held, obstacle.reason))
		} else {
			forecast.Blockers = append(forecast.Blockers, fmt.Sprintf("the drain of %s cannot finish: %s", held, obstacle.reason))
		}
	}
	return forecast, nil
}

type drainObstacle struct {
	reason  string
	mayPass bool
}

// obstaclesOn follows the rules of the API server's eviction subresource.
func (w workloads) obstaclesOn(node string) (obstacles []drainObstacle) {
	guarded := map[*policyv1.PodDisruptionBudget][]*corev1.Pod{}
	for _, pod := range w.evictable[node] {
		if isBare(*pod) {
			reason := fmt.Sprintf("no controller would recreate the pod %s/%s; delete it, or add --force", pod.Namespace, pod.Name)
			obstacles = append(obstacles, drainObstacle{reason: reason})
		}
		if pod.Status.Phase == corev1.PodPending || pod.DeletionTimestamp != nil {
			continue // No budget protects it.
		}
		switch budgets := w.budgetsOf(pod); {
		case len(budgets) == 1:
			guarded[budgets[0]] = append(guarded[budgets[0]], pod)
		case len(budgets) > 1:
			reason := fmt.Sprintf(
				"the PodDisruptionBudgets %s/%s and %s select the same pods, and Kubernetes evicts no such pod; delete one, or narrow its selector",
				pod.Namespace, budgets[0].Name, budgets[1].Name)
			obstacles = append(obstacles, drainObstacle{reason: reason})
		}
	}
	for _, budget := range w.budgets {
		obstacle := w.judgeBudget(budget, guarded[budget])
		if obstacle.reason == "" {
			continue
		}
		obstacle.reason = fmt.Sprintf("the PodDisruptionBudget %s/%s %s", budget.Namespace, budget.Name, obstacle.reason)
		if !obstacle.mayPass && hasOperator(budget, guarded[budget]) {
			obstacle.mayPass = true
			obstacle.reason += ", unless its operator does so when the Node is cordoned"
		}
		obstacles = append(obstacles, obstacle)
	}
	return obstacles
}

func (w workloads) budgetsOf(pod *corev1.Pod) []*policyv1.PodDisruptionBudget {
	return collect.Filter(w.budgets, func(budget *policyv1.PodDisruptionBudget) bool {
		if budget.Namespace != pod.Namespace {
			return false
		}
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		return err == nil && selector.Matches(labels.Set(pod.Labels))
	})
}

// judgeBudget is given the budget's pods on one Node. It returns the zero value if they can all be evicted.
func (w workloads) judgeBudget(budget *policyv1.PodDisruptionBudget, pods []*corev1.Pod) drainObstacle {
	status, policy := budget.Status, budget.Spec.UnhealthyPodEvictionPolicy
	evictsUnready := policy != nil && *policy == policyv1.AlwaysAllow ||
		status.DesiredHealthy > 0 && status.CurrentHealthy >= status.DesiredHealthy
	var counted, stranded int32
	for _, pod := range pods {
		if staticpod.IsReady(pod) || !evictsUnready {
			counted++
		}
		if staticpod.IsReady(pod) && !w.canMove(pod) {
			stranded++
		}
	}
	spare := status.ExpectedPods - status.DesiredHealthy
	switch allowed := meta.FindStatusCondition(status.Conditions, policyv1.DisruptionAllowedCondition); {
	case counted == 0:
		return drainObstacle{}
	case allowed != nil && allowed.Reason == policyv1.SyncFailedReason:
		return drainObstacle{reason: fmt.Sprintf("cannot be computed (%s); give it a whole number as minAvailable", allowed.Message)}
	case status.ObservedGeneration < budget.Generation:
		return drainObstacle{reason: "has changed, and its status is not up to date yet", mayPass: true}
	case spare <= 0:
		return drainObstacle{
			reason: fmt.Sprintf("requires %d of %d pods, so it never allows an eviction; add a replica or relax the budget",
				status.DesiredHealthy, status.ExpectedPods),
		}
	case stranded > spare:
		return drainObstacle{
			reason: fmt.Sprintf("lets %d of its pods be down, but %d have no other Node to run on; add a Node for them or relax the budget",
				spare, stranded),
		}
	case status.DisruptionsAllowed == 0 || stranded > status.DisruptionsAllowed:
		return drainObstacle{
			reason: fmt.Sprintf("allows too few evictions while only %d of its %d pods are Ready",
				status.CurrentHealthy, status.ExpectedPods),
			mayPass: true,
		}
	}
	return drainObstacle{}
}

// hasOperator reports whether a budget or its pods belong to a custom controller. Those of
// databases and storage forbid every eviction on purpose, and move their pods when they see a cordon.
func hasOperator(budget *policyv1.PodDisruptionBudget, pods []*corev1.Pod) bool {
	return len(budget.OwnerReferences) > 0 || slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		owner := metav1.GetControllerOf(pod)
		return owner != nil && !slices.Contains([]string{"v1", appsv1.SchemeGroupVersion.String(), "batch/v1"}, owner.APIVersion)
	})
}
