// Package fleet is what the daemon knows of its machines and their cluster at this moment: the stored facts, the
// agents that are waiting, and what the cluster answers. The planner and upkeep both decide from it.
package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/inventory/store"
)

// APITimeout bounds one task's calls to the cluster.
const APITimeout = 10 * time.Second

// Fleet is safe for concurrent use.
type Fleet struct {
	Store  *store.Store
	Assets Assets
	Log    *slog.Logger
	// Version is the daemon's.
	Version string
	// Open returns a cluster whose creation has begun, whether or not it runs yet. The first call makes its keys.
	Open func() (*Cluster, error)

	// Describe returns the system that an installed machine would get if it were installed now.
	Describe func(*inventory.Rack, inventory.Machine, lifecycle.State) (protocol.InstallStep, error)

	Schedule *Schedule
	Agents   Agents
	Failures Failures
}

// New returns a fleet in which no agent has called yet.
func New(db *store.Store, assets Assets, open func() (*Cluster, error), version string, log *slog.Logger) *Fleet {
	return &Fleet{
		Store: db, Assets: assets, Log: log, Version: version, Open: open, Schedule: newSchedule(),
		Agents:   Agents{waiting: map[string]*Call{}, lastSeen: map[string]time.Time{}},
		Failures: Failures{store: db, log: log, byTask: map[task]failure{}},
	}
}

// Cluster returns the rack's cluster, or [lifecycle.ErrNoCluster] until kubeadm init has succeeded.
func (f *Fleet) Cluster() (*Cluster, error) {
	if !f.Store.Cluster().Initialised() {
		return nil, lifecycle.ErrNoCluster
	}
	return f.Open()
}

// A View is the rack and its cluster, as of one moment.
type View struct {
	Rack *inventory.Rack
	// Cluster is nil until its keys have been made. Nodes is nil while the API is unreachable, and Unreachable says why.
	Cluster     *Cluster
	Nodes       map[string]lifecycle.Node
	Unreachable error
}

// NoCluster reports whether the API is unreachable because there is none yet.
func (v *View) NoCluster() bool { return errors.Is(v.Unreachable, lifecycle.ErrNoCluster) }

// View lists the cluster's Nodes.
func (f *Fleet) View(ctx context.Context, rack *inventory.Rack) *View {
	view := &View{Rack: rack, Unreachable: lifecycle.ErrNoCluster}
	record := f.Store.Cluster()
	if !record.Started() {
		return view
	}
	cluster, err := f.Open()
	view.Cluster, view.Unreachable = cluster, cmp.Or(err, view.Unreachable)
	if err != nil || !record.Initialised() {
		return view
	}
	ctx, cancel := context.WithTimeout(ctx, APITimeout)
	defer cancel()
	if view.Nodes, view.Unreachable = view.Cluster.Nodes(ctx); view.Unreachable != nil {
		view.Unreachable = fmt.Errorf("the Kubernetes API does not answer: %w", view.Unreachable)
	}
	return view
}

// OtherControlPlanes lists the addresses of the control planes that are in the cluster, except the named machine's.
func (f *Fleet) OtherControlPlanes(rack *inventory.Rack, name string) (addrs []netip.Addr) {
	for _, m := range rack.Topology().ControlPlanes {
		if m.Name != name && f.Store.State(m.Name).IsControlPlane() {
			addrs = append(addrs, f.Store.Address(m))
		}
	}
	return addrs
}

// CoreInMaintenance lists the addresses of the machines that the API depends on, and that may be switched off at any moment.
func (f *Fleet) CoreInMaintenance(rack *inventory.Rack) (addrs []netip.Addr) {
	for _, m := range rack.Machines {
		if IsCore(m) && f.Store.State(m.Name).InMaintenance() {
			addrs = append(addrs, f.Store.Address(m))
		}
	}
	return addrs
}

// IsCore reports whether the API depends on the machine.
func IsCore(m inventory.Machine) bool {
	return slices.ContainsFunc(m.Roles, func(role inventory.Role) bool { return role != inventory.Worker })
}

// ChoreUnderWay returns an error that names the first busy machine for which counts is true, or nil if there is none.
func (f *Fleet) ChoreUnderWay(rack *inventory.Rack, counts func(inventory.Machine) bool) error {
	for _, m := range rack.Machines {
		if state := f.Store.State(m.Name); state.Busy() && counts(m) {
			return fmt.Errorf("the %s of %s is under way", state.Chore.Kind, m.Name)
		}
	}
	return nil
}

// Restoring lists the machines that take part in a restore.
func (f *Fleet) Restoring(rack *inventory.Rack) (names []string) {
	for _, m := range rack.Machines {
		if f.Store.State(m.Name).Chore.Kind == inventory.ChoreRestore {
			names = append(names, m.Name)
		}
	}
	return names
}

// JoinUnderWay returns an error that names a joining control plane other than name, or nil if there is none.
func (f *Fleet) JoinUnderWay(rack *inventory.Rack, name string) error {
	for _, m := range rack.Topology().ControlPlanes {
		if other := f.Machine(m); m.Name != name && !other.Idle && other.State.Bootstrapping(time.Now()) {
			return fmt.Errorf("%s is joining", m.Name)
		}
	}
	return nil
}

// AlignKubeadmConfig makes kubeadm's next join or upgrade follow the rack file.
func (f *Fleet) AlignKubeadmConfig(ctx context.Context, view *View) error {
	_, members := f.EtcdMachines(view.Rack)
	return view.Cluster.Align(ctx, view.Rack, f.Store.Cluster().Kubernetes, f.Assets.EtcdVersion(view.Rack), members)
}

// CheckNoUnknownCluster returns an error if anything suggests a cluster that this database has not started.
func (f *Fleet) CheckNoUnknownCluster(rack *inventory.Rack) error {
	record, keys := f.Store.Cluster(), f.Store.KeyPath(lifecycle.ClusterKeyFile)
	if _, err := os.Stat(keys); record.BeganAt.IsZero() && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s belongs to a cluster that this database does not know; "+
			"put the database back or, if that cluster is gone, remove the file", keys)
	}
	for _, m := range rack.Machines {
		state := f.Store.State(m.Name)
		if state.InCluster || state.InEtcd && !record.EtcdBegun {
			return fmt.Errorf("%s says that it is in a cluster", m.Name)
		}
		if state.Unmanaged() {
			return fmt.Errorf("%s was installed before this database began, and may be in a cluster", m.Name)
		}
		unknownFlatcar := state.Installs == 0 && state.Permit == nil && state.Hardware != nil &&
			slices.ContainsFunc(state.Hardware.Disks, func(d inventory.Disk) bool { return d.Flatcar })
		if unknownFlatcar && (m.Has(inventory.ControlPlane) || m.Has(inventory.Etcd)) {
			return fmt.Errorf("the Flatcar on a disk of %s may belong to a cluster; if not, run `pilotlight install %[1]s --erase`", m.Name)
		}
	}
	return nil
}
