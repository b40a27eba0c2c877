package reconcile

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

func TestARestoreDeletesGhostsAndNamesMachinesThatJoinedLater(t *testing.T) {
	if !isolated(t, "etcd", "kube-apiserver") {
		return
	}
	f, ctx := newFixture(t), t.Context()
	client := f.startOpenAPI()
	const rebuilt = "  - {name: rebuilt, macs: ['52:54:00:00:01:01']}\n"
	const vacant = "  - {name: vacant, macs: ['52:54:00:00:01:02']}\n"
	const removed = "  - {name: removed, macs: ['52:54:00:00:01:03']}\n"
	f.apply("machines:\n", "machines:\n"+rebuilt+vacant+removed)
	for _, name := range []string{"rebuilt", "vacant", "removed"} {
		f.amend(name, func(state *lifecycle.State) { *state = f.Store.State("w1") })
	}

	// The snapshot has no Node w1, and that of an earlier install of rebuilt.
	for _, name := range []string{"cp1", "cp2", "rebuilt", "vacant", "removed", "foreign"} {
		registerNode(t, client, name, corev1.ConditionTrue)
	}
	taken := time.Now().UTC()
	f.amend("rebuilt", func(state *lifecycle.State) { state.BootstrapAt = taken.Add(time.Hour) })
	must(t, f.Store.ResetForSuccessor("vacant", lifecycle.Chore{}))
	must(t, f.Store.Retire("removed", "it has left"))
	f.apply("machines:\n", "machines:\n"+rebuilt+vacant)

	f.amend("cp1", func(state *lifecycle.State) {
		state.Chore = lifecycle.Chore{
			Kind: inventory.ChoreRestore, Snapshot: taken.Format("etcd-20060102T150405Z.db"),
			Began: taken.Add(2 * time.Hour), Stage: lifecycle.StageRestartKubelet, Since: taken, Stepped: true,
		}
	})
	f.upkeep.Reconcile(ctx, f.View(ctx, f.Store.Rack()))

	got := slices.Sorted(maps.Keys(f.View(ctx, f.Store.Rack()).Nodes))
	if !slices.Equal(got, []string{"cp1", "cp2", "foreign", "rebuilt"}) {
		t.Errorf("the Nodes are %v", got)
	}
	for name, late := range map[string]bool{"cp1": false, "cp2": false, "vacant": false, "w1": true, "rebuilt": true} {
		state := f.Store.State(name)
		if state.Failed(inventory.ChoreRestore) != late || late && !strings.Contains(state.Setback.Reason, "pilotlight replace "+name) {
			t.Errorf("%s has the setback %+v", name, state.Setback)
		}
	}
}
