package kube

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilotlight/pilotlight/platform/internal/apitest"
)

// Each case is two pods on the Node w1. The other Nodes are a control plane, one that
// an admin has cordoned, and w2, which an earlier drain has left cordoned.
func TestADrainIsForecast(t *testing.T) {
	const (
		needsBoth = `{expectedPods: 2, desiredHealthy: 2, currentHealthy: 2}`
		needsOne  = `{expectedPods: 2, desiredHealthy: 1, currentHealthy: 2, disruptionsAllowed: 1}`
		needsNone = `{expectedPods: 2, desiredHealthy: 0, currentHealthy: 2, disruptionsAllowed: 2}`
		noneReady = `{expectedPods: 2, desiredHealthy: 1, currentHealthy: 0}`
		notOnW2   = `nodeSelector: {zone: a}`
		cannot    = "the drain of w1 cannot finish: "
		mayNot    = "the drain of w1 may not finish: "
		stranded  = cannot + "the PodDisruptionBudget default/b0 lets 1 of its pods be down, but 2 have no other Node"
	)
	c := newTestCluster(t)
	cluster := &Cluster{api: c.api, client: c.client}
	for _, node := range []string{
		`metadata: {name: w1, labels: {zone: a}}`,
		`metadata: {name: w2, annotations: {` + cordonKey + `: "true"}}, spec: {unschedulable: true}`,
		`metadata: {name: cordoned, labels: {zone: a}}, spec: {unschedulable: true}`,
		`metadata: {name: cp1, labels: {zone: a}}, spec: {taints: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]}`,
	} {
		c.must(apitest.Apply(t.Context(), c.api, "test", "{apiVersion: v1, kind: Node, "+node+"}"))
	}
	local := parse[corev1.PersistentVolume](t, `{metadata: {name: local}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], local: {path: /data},
  claimRef: {namespace: default, name: data}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [a]}]}]}}}}`)
	pv, err := c.client.CoreV1().PersistentVolumes().Create(t.Context(), &local, metav1.CreateOptions{})
	c.must(err)
	pv.Status.Phase = corev1.VolumeBound
	_, err = c.client.CoreV1().PersistentVolumes().UpdateStatus(t.Context(), pv, metav1.UpdateOptions{})
	c.must(err)

	for name, tc := range map[string]struct {
		owner, spec, status string   // of the pods
		budgets             []string // their statuses
		budgetSpec          string
		want                string
		refused             bool // the API server refuses even the first eviction
	}{
		"no budget":            {spec: notOnW2},
		"room on another Node": {budgets: []string{needsOne}},
		"no other Node":        {budgets: []string{needsOne}, spec: notOnW2, want: stranded},
		"a tolerated taint":    {budgets: []string{needsOne}, spec: notOnW2 + `, tolerations: [{operator: Exists, effect: NoSchedule}]`},
		"a local volume": {budgets: []string{needsOne}, spec: `volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]`,
			want: stranded},
		"all may be down": {budgets: []string{needsNone}, spec: notOnW2},
		"none may be down": {budgets: []string{needsBoth}, refused: true,
			want: cannot + "the PodDisruptionBudget default/b0 requires 2 of 2 pods"},
		"an operator's pods": {budgets: []string{needsBoth}, owner: "db.example.com/v1 Cluster", refused: true,
			want: mayNot + "the PodDisruptionBudget default/b0 requires"},
		"a DaemonSet's pods": {budgets: []string{needsBoth}, owner: "apps/v1 DaemonSet", refused: true},
		"Pending pods":       {budgets: []string{needsBoth}, status: `{phase: Pending}`},
		"two budgets": {budgets: []string{needsNone, needsNone}, refused: true,
			want: cannot + "the PodDisruptionBudgets default/b0 and b1 select the same pods"},
		"unready pods": {budgets: []string{noneReady}, status: `{phase: Running}`, refused: true,
			want: mayNot + "the PodDisruptionBudget default/b0 allows too few evictions while only 0 of its 2"},
		"unready pods may go": {budgets: []string{noneReady}, status: `{phase: Running}`,
			budgetSpec: `unhealthyPodEvictionPolicy: AlwaysAllow`},
		"pods with no controller": {owner: "none", want: cannot + "no controller would recreate the pod default/p0"},
		"finished pods":           {owner: "none", status: `{phase: Succeeded}`},
		"a budget that cannot be computed": {
			budgets: []string{`{conditions: [{type: DisruptionAllowed, status: "False", reason: SyncFailed, message: no scale, lastTransitionTime: "2027-01-01T00:00:00Z"}]}`},
			refused: true, want: cannot + "the PodDisruptionBudget default/b0 cannot be computed (no scale)",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c, ctx := testCluster{t, c.api, c.client}, t.Context()
			pods, budgets := c.client.CoreV1().Pods("default"), c.client.PolicyV1().PodDisruptionBudgets("default")
			c.must(pods.DeleteCollection(ctx, *metav1.NewDeleteOptions(0), metav1.ListOptions{}))
			c.must(budgets.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
			for i := range 2 {
				pod := new(parse[corev1.Pod](t, fmt.Sprintf(`{metadata: {name: p%d}, spec: {nodeName: w1, containers: [{name: c, image: i}], %s}}`, i, tc.spec)))
				if version, kind, owned := strings.Cut(cmp.Or(tc.owner, "apps/v1 ReplicaSet"), " "); owned {
					pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: version, Kind: kind, Name: "web", UID: "1", Controller: new(true)}}
				}
				pod, err := pods.Create(ctx, pod, metav1.CreateOptions{})
				c.must(err)
				pod.Status = parse[corev1.PodStatus](t, cmp.Or(tc.status, `{phase: Running, conditions: [{type: Ready, status: "True"}]}`))
				_, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
				c.must(err)
			}
			for i, status := range tc.budgets {
				budget := new(parse[policyv1.PodDisruptionBudget](t, fmt.Sprintf(`{metadata: {name: b%d}, spec: {selector: {}, %s}}`, i, tc.budgetSpec)))
				budget, err := budgets.Create(ctx, budget, metav1.CreateOptions{})
				c.must(err)
				budget.Status = parse[policyv1.PodDisruptionBudgetStatus](t, status)
				budget.Status.ObservedGeneration = budget.Generation
				_, err = budgets.UpdateStatus(ctx, budget, metav1.UpdateOptions{})
				c.must(err)
			}

			forecast, err := cluster.ForecastDrains(ctx, []string{"cp1", "w1"})
			c.must(err)
			got := strings.Join(append(forecast.Blockers, forecast.Warnings...), "\n")
			if !strings.HasPrefix(got, tc.want) || tc.want == "" && got != "" || (len(forecast.Blockers) > 0) != strings.HasPrefix(tc.want, cannot) {
				t.Errorf("got %+v, want %q", forecast, tc.want)
			}
			eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "p0"}}
			if err := pods.EvictV1(ctx, eviction); (err != nil) != tc.refused {
				t.Errorf("the eviction gives %v", err)
			}
		})
	}
}
