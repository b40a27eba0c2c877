package upkeep

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/server/fleet"
)

func TestAChoreThatThisReleaseDoesNotKnowIsLeftAsItIs(t *testing.T) {
	for _, chore := range []lifecycle.Chore{{Kind: inventory.ChoreRestore, Stage: "defragment"}, {Kind: "rotation"}} {
		f := newFixture(t)
		f.amend("w1", func(state *lifecycle.State) { state.Chore = chore })
		f.Agents.Arrive(&fleet.Call{Name: "w1", Key: "key"})
		f.Reconcile(t.Context(), f.view())
		step, notices := f.Step(t.Context(), f.view(), f.worker()), fmt.Sprint(f.Failures.Notices())
		if got := f.Store.State("w1").Chore; !reflect.DeepEqual(got, chore) || step.Kind != protocol.Idle {
			t.Errorf("%+v has become %+v, with the step %s", chore, got, step.Kind)
		}
		if !strings.Contains(notices, "w1: ") || !strings.Contains(notices, "run the release that began it") {
			t.Errorf("%+v: the notices are %s", chore, notices)
		}
	}
}

func TestEachStageHasATextAndAPlaceOfItsOwn(t *testing.T) {
	for kind, w := range newFixture(t).workflows {
		for i, s := range w.stages {
			if s.id.Text() == string(s.id) || w.index(s.id) != i {
				t.Errorf("%s: the stage %q has no text, or stands twice", kind, s.id)
			}
		}
	}
}

// The release of format 1 wrote this database, with a machine KIND-N at each stage of each chore. It never changes.
func TestAChoreOfFormat1CarriesOnAtItsStage(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/format-1")))
	db, err := store.Open(filepath.Join(dir, "inventory.db"), slog.New(slog.DiscardHandler))
	must(t, err)
	defer db.Close()
	workflows := newFixture(t).workflows
	for kind, stages := range map[inventory.ChoreKind]string{
		inventory.ChoreUpgrade: "replace-agent download upgrade-etcd drain upgrade-kubernetes update-os reboot check-health",
		inventory.ChoreRenew:   "renew check-health",
		inventory.ChoreRepoint: "repoint check-health",
		inventory.ChoreReplace: "drain leave-etcd delete-node",
		inventory.ChoreRestore: "unpack-snapshot stop start restart-kubelet delete-old-nodes check-health",
	} {
		for i, want := range strings.Fields(stages) {
			got := db.State(fmt.Sprintf("%s-%d", kind, i)).Chore
			if string(got.Stage) != want || workflows[kind].index(got.Stage) < 0 || !got.Stepped {
				t.Errorf("the %s at %s has become %+v", kind, want, got)
			}
		}
	}
}
