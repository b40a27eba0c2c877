package reconcile

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// startOpenAPI is startAPI, with every right for the loop.
func (f *fixture) startOpenAPI() *kubernetes.Clientset {
	root := f.startAPI()
	_, err := root.RbacV1().ClusterRoleBindings().Create(f.t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "everyone"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: "system:authenticated"}},
	}, metav1.CreateOptions{})
	must(f.t, err)
	eventually(f.t, func() error { return f.View(f.t.Context(), f.Store.Rack()).Unreachable })
	return root
}

func registerNode(t *testing.T, client *kubernetes.Clientset, name string, ready corev1.ConditionStatus) {
	t.Helper()
	_, err := client.CoreV1().Nodes().Create(t.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}},
	}, metav1.CreateOptions{})
	must(t, err)
}

func TestAnUndrainedMachineIsPoweredOffBeforeItsNodeIsDeleted(t *testing.T) {
	if !isolated(t, "etcd", "kube-apiserver") {
		return
	}
	f, ctx := newFixture(t), t.Context()
	client := f.startOpenAPI()
	cases := []struct {
		name                                      string
		ready, force, alive, deadBMC, newHardware bool
		wantPowerOff, wantStays                   bool
		wantFencing                               inventory.Fencing
	}{
		{name: "not-ready", wantPowerOff: true, wantFencing: inventory.FenceByBMC},
		{name: "forced", ready: true, force: true, wantPowerOff: true, wantFencing: inventory.FenceByBMC},
		{name: "drained", ready: true, wantFencing: inventory.FenceByBMC},
		{name: "agent-alive", force: true, alive: true},
		{name: "dead-bmc", deadBMC: true, wantPowerOff: true, wantStays: true, wantFencing: inventory.FenceByBMC},
		{name: "dead-bmc-forced", deadBMC: true, force: true, wantPowerOff: true, wantFencing: inventory.FenceByBMC},
		{name: "new-hardware", newHardware: true, wantFencing: inventory.FenceByHand},
	}
	entries := "machines:\n"
	for i, tc := range cases {
		entries += fmt.Sprintf("  - {name: %s, macs: ['52:54:00:00:01:0%d'], address: 192.0.2.3%[2]d, bmc: {address: "+
			"'ipmi://192.0.2.4%[2]d', username: a, password: b}}\n", tc.name, i)
	}
	f.apply("machines:\n", entries)

	for _, tc := range cases {
		m := f.machine(tc.name)
		f.amend(m.Name, func(state *lifecycle.State) {
			*state = f.Store.State("w1")
			state.BootMAC = m.MACs[0]
			if tc.newHardware {
				state.BootMAC = f.machine("w1").MACs[0]
			}
		})
		registerNode(t, client, m.Name, map[bool]corev1.ConditionStatus{true: corev1.ConditionTrue,
			false: corev1.ConditionUnknown}[tc.ready])
		hasNode := func() bool {
			_, err := client.CoreV1().Nodes().Get(ctx, m.Name, metav1.GetOptions{})
			return err == nil
		}
		var poweredOff atomic.Bool
		f.powerOff = func() error {
			poweredOff.Store(hasNode())
			if tc.deadBMC {
				return errors.New("the BMC does not answer")
			}
			return nil
		}
		if tc.alive {
			f.call(m.Name)
		}

		if impact := f.upkeep.Departures.Impact(ctx, m); impact.Fencing != tc.wantFencing {
			t.Errorf("%s: the prompt is told %q", tc.name, impact.Fencing)
		}
		must(t, f.upkeep.Departures.Begin(ctx, m, lifecycle.Chore{Kind: inventory.ChoreRemove, Force: tc.force, SkipDrain: tc.force}))
		eventually(t, func() error {
			f.upkeep.Reconcile(ctx, f.View(ctx, f.Store.Rack()))
			return f.ChoreUnderWay(f.Store.Rack(), func(inventory.Machine) bool { return true })
		})
		state := f.Store.State(m.Name)
		if poweredOff.Load() != tc.wantPowerOff || hasNode() != tc.wantStays || state.InCluster != tc.wantStays {
			t.Errorf("%s: powered off before its Node was deleted: %t; has a Node: %t; %s", tc.name, poweredOff.Load(), hasNode(),
				state.Message)
		}
		if tc.wantStays && !strings.Contains(state.Message, "--force") {
			t.Errorf("%s: no next step in %q", tc.name, state.Message)
		}
	}
}
