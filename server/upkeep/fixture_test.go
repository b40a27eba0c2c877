package upkeep

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/plan"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/server/fleet"
	"github.com/pilotlight/pilotlight/server/snapshots"
)

const testRack = `
apiVersion: pilotlight/v1
kind: Rack
name: demo
network:
  dhcp: server
  subnets: [{cidr: 192.0.2.0/24, gateway: 192.0.2.254, dns: [192.0.2.253], pool: 192.0.2.100-192.0.2.199}]
os: {channel: stable, version: 4593.2.5}
kubernetes: {version: 1.34.3, endpoint: 192.0.2.10}
machines:
  - {name: cp1, macs: ["52:54:00:00:00:01"], roles: [control-plane], address: 192.0.2.11}
  - {name: w1, macs: ["52:54:00:00:00:03"], address: 192.0.2.21}
`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture stops an upgrade at points that no call from outside can reach. Its machines are ready, and have agents of
// an old build. It has only those parts of the outside that these tests need; server/simulation has them all.
type fixture struct {
	*Upkeep
	t   *testing.T
	dir string
	// snapshotArrives is closed to let etcd send its data.
	snapshotArrives chan struct{}
}

type assets struct{ fleet.Assets }

func (assets) Agent(inventory.Arch) (inventory.Asset, error) {
	return inventory.Asset{SHA256: "new"}, nil
}
func (assets) EtcdVersion(*inventory.Rack) string                    { return "3.6.5" }
func (assets) OwnImage() (string, error)                             { return "controllers", nil }
func (assets) ChartImages() []string                                 { return nil }
func (assets) CheckSysexts(*inventory.Rack, inventory.Machine) error { return nil }
func (assets) RequireEtcd(*inventory.Rack, string) error             { return nil }

type platform struct{ fleet.Platform }

func (platform) Images(*inventory.Rack) ([]string, error) { return []string{"cilium"}, nil }
func (platform) Changes(*inventory.Rack) []string         { return nil }

type slowEtcd struct {
	fleet.EtcdAPI
	arrives chan struct{}
}

func (slowEtcd) Members(context.Context, []netip.Addr) ([]lifecycle.EtcdMember, error) {
	return nil, nil
}

func (e slowEtcd) Snapshot(_ context.Context, _ netip.Addr, out io.Writer) error {
	<-e.arrives
	_, err := fmt.Fprintf(out, "data%s", sha256.Sum256([]byte("data")))
	return err
}

type deadAPI struct{ fleet.Kubernetes }

func (deadAPI) Nodes(context.Context) (map[string]lifecycle.Node, error) {
	return nil, errors.New("no answer")
}

func newFixture(t *testing.T) *fixture {
	f, quiet := &fixture{t: t, dir: t.TempDir(), snapshotArrives: make(chan struct{})}, slog.New(slog.DiscardHandler)
	db, err := store.Open(filepath.Join(f.dir, "inventory.db"), quiet)
	must(t, err)
	t.Cleanup(func() { db.Close() })
	open := func() (*fleet.Cluster, error) {
		return &fleet.Cluster{Kubernetes: deadAPI{}, Etcd: slowEtcd{arrives: f.snapshotArrives}}, nil
	}
	f.Upkeep = New(fleet.New(db, assets{}, open, "v2", quiet), platform{}, nil, snapshots.Store{Dir: filepath.Join(f.dir, "snapshots")})
	f.apply()

	rack := db.Rack()
	for _, m := range rack.Machines {
		f.amend(m.Name, func(state *lifecycle.State) {
			state.Phase, state.AgentKey, state.InCluster, state.InstalledAt = inventory.PhaseReady, "key", true, time.Now()
			state.Installation = plan.InstallationOf(rack, m, inventory.Disk{Path: "/dev/sda"}, m.Address, m.MACs[0], f.Store.Snippets)
			state.Running = inventory.Running{OS: rack.OS.Version, Agent: "old"}
		})
	}
	must(t, db.UpdateCluster(func(record *lifecycle.Cluster) error {
		record.Endpoint, record.Address = db.Endpoint()
		record.Founders, record.BeganAt, record.InitialisedAt = []string{"cp1"}, time.Now(), time.Now()
		return nil
	}))
	return f
}

func (f *fixture) apply(oldNew ...string) {
	f.t.Helper()
	path := filepath.Join(f.dir, "rack.yaml")
	must(f.t, os.WriteFile(path, []byte(strings.NewReplacer(oldNew...).Replace(testRack)), 0o600))
	file, err := rackfile.Read(path)
	must(f.t, err)
	_, err = f.Store.Apply(file)
	must(f.t, err)
}

func (f *fixture) amend(name string, change func(*lifecycle.State)) {
	must(f.t, f.Store.Amend(name, func(state *lifecycle.State) error {
		change(state)
		return nil
	}))
}

func (f *fixture) worker() inventory.Machine { return f.Store.Rack().Machines[1] }

func (f *fixture) view() *fleet.View {
	return &fleet.View{Rack: f.Store.Rack(), Cluster: &fleet.Cluster{}}
}

func (f *fixture) anyChore() error {
	return f.ChoreUnderWay(f.Store.Rack(), func(inventory.Machine) bool { return true })
}

func (f *fixture) storeUpgrade(state inventory.UpgradeState) inventory.UpgradeRecord {
	must(f.t, f.Store.UpdateUpgrade(func(record *inventory.UpgradeRecord) error {
		record.State, record.Target, record.StartedAt = state, f.Target(f.Store.Rack()), time.Now().UTC()
		return nil
	}))
	return f.upgrade()
}

func (f *fixture) upgrade() inventory.UpgradeRecord { return f.Store.Upgrade() }

// openGate returns a view in which an upgrade can go on. Half-upgraded machines are not asked for their health.
func (f *fixture) openGate() *fleet.View {
	for _, m := range f.Store.Rack().Machines {
		f.amend(m.Name, func(state *lifecycle.State) { state.HalfUpgraded = true })
	}
	f.healthySince[""] = time.Now().Add(-settleTime)
	return f.view()
}
