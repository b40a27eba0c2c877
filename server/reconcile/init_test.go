package reconcile

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/plan"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/server/fleet"
)

var threePlanes = []string{"cp1", "cp2", "cp3"}

// tokenSteps puts etcd's token in place of kubeadm's configuration.
type tokenSteps struct{ fleet.Keys }

func (tokenSteps) InitStep(_ *inventory.Rack, _ inventory.Machine, _ netip.Addr, _ string, f lifecycle.Founding) (protocol.KubeadmStep, error) {
	return protocol.KubeadmStep{Config: f.Token}, nil
}

// newUnbuilt has three control planes that have just been installed, and no cluster.
func newUnbuilt(t *testing.T) *fixture {
	f := newFixture(t)
	f.apply("machines:\n", "machines:\n  - {name: cp3, macs: ['52:54:00:00:00:04'], roles: [control-plane], address: 192.0.2.13}\n")
	must(t, f.Store.UpdateCluster(func(record *lifecycle.Cluster) error {
		*record = lifecycle.Cluster{}
		return nil
	}))
	rack := f.Store.Rack()
	for _, m := range rack.Machines {
		f.amend(m.Name, func(state *lifecycle.State) {
			*state = lifecycle.State{
				Phase: inventory.PhaseInstalled, AgentKey: "key", Approved: true, InstalledAt: time.Now(), DiskBootAt: time.Now(),
				Installation: plan.InstallationOf(rack, m, inventory.Disk{Path: "/dev/sda"}, m.Address, m.MACs[0], f.Store.Snippets),
			}
		})
	}
	f.Assets, f.CheckUnused = allImages{f.Assets}, func(context.Context, inventory.Endpoint) error { return nil }
	f.Open = func() (*fleet.Cluster, error) { return &fleet.Cluster{Keys: tokenSteps{}}, nil }
	f.latest.Store(&pass{view: &fleet.View{Rack: rack}, index: f.Store.Index()})
	return f
}

// next has the machine's agent call, and returns its step.
func (f *fixture) next(name string) protocol.Step {
	call := &Call{Planner: f.Planner, Call: fleet.Call{Name: name, Key: "key"}}
	f.Agents.Arrive(&call.Call)
	step, err := call.Next(f.t.Context())
	must(f.t, err)
	return step
}

func TestAControlPlaneWaitsBrieflyForOthersThatAreBooting(t *testing.T) {
	f := newUnbuilt(t)
	if first, second := f.next("cp1"), f.next("cp2"); first.Kind != protocol.Idle || second.Kind != protocol.Idle {
		t.Fatalf("with cp3 booting, the steps are %s and %s", first.Kind, second.Kind)
	}
	// Two would need each other, so one goes alone.
	f.amend("cp1", func(state *lifecycle.State) { state.DiskBootAt = time.Now().Add(-gatherTimeout) })
	if step := f.next("cp1"); step.Kind != protocol.Init || !slices.Equal(f.Store.Cluster().Founders, []string{"cp1"}) {
		t.Errorf("the step is %s, with %+v", step.Kind, f.Store.Cluster())
	}
	if step := f.next("cp3"); step.Kind != protocol.Idle {
		t.Errorf("a latecomer gets %s", step.Kind)
	}
}

func TestNobodyWaitsForAControlPlaneThatIsNotApproved(t *testing.T) {
	f := newUnbuilt(t)
	f.amend("cp3", func(state *lifecycle.State) { state.Approved = false })
	if step := f.next("cp1"); step.Kind != protocol.Init {
		t.Errorf("the step is %s", step.Kind)
	}
}

func TestFoundersBeginAgainOnlyWhenEachHasFailed(t *testing.T) {
	f := newUnbuilt(t)
	tokens := func() (all []string) {
		for _, name := range threePlanes {
			if step := f.next(name); step.Kind == protocol.Init {
				all = append(all, step.Kubeadm.Config)
			}
		}
		return all
	}
	for _, name := range threePlanes {
		f.call(name)
	}
	if got := tokens(); !slices.Equal(got, slices.Repeat([]string{"pilotlight-1"}, 3)) {
		t.Fatalf("the first attempt has the tokens %q", got)
	}
	f.call("cp1")
	if step := f.next("cp2"); step.Kind != protocol.Idle || !strings.Contains(f.Store.State("cp2").Message, "install cp3 --erase") {
		t.Fatalf("with cp3 silent, the step is %s: %s", step.Kind, f.Store.State("cp2").Message)
	}
	f.call("cp3")
	if got := tokens(); !slices.Equal(got, slices.Repeat([]string{"pilotlight-2"}, 3)) {
		t.Errorf("the second attempt has the tokens %q", got)
	}
}
