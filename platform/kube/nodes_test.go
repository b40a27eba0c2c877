package kube

import (
	"context"
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilotlight/pilotlight/inventory"
)

func TestANodeFollowsItsMachineAndKeepsWhatOthersGaveIt(t *testing.T) {
	c := newTestCluster(t)
	cluster := &Cluster{api: c.api, client: c.client}
	_, err := c.client.CoreV1().Nodes().Create(t.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "w1", Labels: map[string]string{"theirs": "x"}},
		Spec:       corev1.NodeSpec{Taints: []corev1.Taint{{Key: "theirs", Effect: "NoSchedule"}}},
	}, metav1.CreateOptions{})
	c.must(err)

	full := inventory.Settings{
		Labels:      map[string]string{"a": "1", "node-role.kubernetes.io/storage": ""},
		Annotations: map[string]string{"note": "x\ny"},
		Taints:      []inventory.Taint{{Key: "ours", Value: "1", Effect: "NoExecute"}},
	}
	for _, tc := range []struct {
		settings inventory.Settings
		changed  bool
		want     string
	}{
		{inventory.Settings{}, false, `map[theirs:x] "" [theirs=]`},
		{full, true, `map[a:1 node-role.kubernetes.io/storage: theirs:x] "x\ny" [theirs= ours=1]`},
		{full, false, `map[a:1 node-role.kubernetes.io/storage: theirs:x] "x\ny" [theirs= ours=1]`},
		{inventory.Settings{Labels: map[string]string{"a": "2"}}, true, `map[a:2 theirs:x] "" [theirs=]`},
	} {
		_, err := cluster.Nodes(t.Context())
		c.must(err)
		changed, err := cluster.Label(t.Context(), &inventory.Rack{}, inventory.Machine{Name: "w1", Settings: tc.settings})
		c.must(err)
		node, err := c.client.CoreV1().Nodes().Get(t.Context(), "w1", metav1.GetOptions{})
		c.must(err)
		var taints []string
		for _, taint := range node.Spec.Taints {
			if taint.Key != corev1.TaintNodeNotReady {
				taints = append(taints, taint.Key+"="+taint.Value)
			}
		}
		if got := fmt.Sprintf("%v %q %v", node.Labels, node.Annotations["note"], taints); got != tc.want || changed != tc.changed {
			t.Errorf("got %s (changed: %v), want %s", got, changed, tc.want)
		}
	}
}

func TestAControlPlaneThatRunsWorkloadsIsNotExcludedFromLoadBalancers(t *testing.T) {
	c := newTestCluster(t)
	cluster := &Cluster{api: c.api, client: c.client}
	for name, tc := range map[string]struct {
		machines []string // the first is the Node's
		label    string
		excluded bool
	}{
		"single":              {[]string{bothRoles}, "", false},
		"both-beside-worker":  {[]string{bothRoles, worker}, "", false},
		"no-worker":           {[]string{controlPlane}, "", false},
		"only-tainted-worker": {[]string{controlPlane, taintedWorker}, "", false},
		"dedicated":           {[]string{controlPlane, worker}, "", true},
		"set-with-kubectl":    {[]string{bothRoles}, "true", true},
		"set-on-a-worker":     {[]string{worker}, "", true},
		"set-in-rack-file":    {[]string{`{roles: [control-plane, worker], labels: {` + corev1.LabelNodeExcludeBalancers + `: ""}}`}, "", true},
	} {
		_, err := c.client.CoreV1().Nodes().Create(t.Context(), &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelNodeExcludeBalancers: tc.label}},
		}, metav1.CreateOptions{})
		c.must(err)
		rack := rackOf(t, tc.machines...)
		c.must(label(t.Context(), cluster, name, rack))
		node, err := c.client.CoreV1().Nodes().Get(t.Context(), name, metav1.GetOptions{})
		c.must(err)
		if metav1.HasLabel(node.ObjectMeta, corev1.LabelNodeExcludeBalancers) != tc.excluded {
			t.Errorf("%s has the labels %v", name, node.Labels)
		}
	}
}

func TestAControlPlaneIsExcludedAgainOnceThereAreWorkers(t *testing.T) {
	c := newTestCluster(t)
	cluster := &Cluster{api: c.api, client: c.client}
	node, err := c.client.CoreV1().Nodes().Create(t.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "cp1", Labels: map[string]string{corev1.LabelNodeExcludeBalancers: ""}},
	}, metav1.CreateOptions{})
	c.must(err)
	expect := func(excluded bool, machines ...string) {
		t.Helper()
		rack := rackOf(t, machines...)
		c.must(label(t.Context(), cluster, "cp1", rack))
		node, err = c.client.CoreV1().Nodes().Get(t.Context(), "cp1", metav1.GetOptions{})
		c.must(err)
		if metav1.HasLabel(node.ObjectMeta, corev1.LabelNodeExcludeBalancers) != excluded {
			t.Errorf("with the machines %v, it has the labels %v", machines, node.Labels)
		}
	}
	expect(false, controlPlane)
	expect(false, controlPlane)
	expect(true, controlPlane, worker)

	// What an admin removes stays removed.
	delete(node.Labels, corev1.LabelNodeExcludeBalancers)
	node, err = c.client.CoreV1().Nodes().Update(t.Context(), node, metav1.UpdateOptions{})
	c.must(err)
	expect(false, controlPlane, worker)
}

// label makes the named Node that of the rack's first machine.
func label(ctx context.Context, cluster *Cluster, name string, rack *inventory.Rack) error {
	m := rack.Machines[0]
	m.Name = name
	_, listErr := cluster.Nodes(ctx)
	_, err := cluster.Label(ctx, rack, m)
	return errors.Join(listErr, err)
}
