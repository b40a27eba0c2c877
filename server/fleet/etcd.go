package fleet

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// etcdTimeout is ample on a rack's own network, and is what a dead member costs each pass.
const etcdTimeout = 2 * time.Second

var errNoQuorum = errors.New("no other member of etcd answers for a quorum")

// Etcd is the cluster's etcd as it concerns one machine, and as the other machines' members show it.
type Etcd struct {
	api     EtcdAPI
	addr    netip.Addr
	through []netip.Addr
	// absent are in maintenance.
	absent []netip.Addr
}

// Etcd returns etcd as it concerns m, whether or not m is a member.
func (f *Fleet) Etcd(view *View, m inventory.Machine) Etcd {
	return Etcd{view.Cluster.Etcd, f.Store.Address(m), f.OtherEtcdMembers(view.Rack, m.Name), f.CoreInMaintenance(view.Rack)}
}

// OtherEtcdMembers lists the addresses of etcd's members, stacked or not, except the named machine's.
func (f *Fleet) OtherEtcdMembers(rack *inventory.Rack, name string) (addrs []netip.Addr) {
	for _, m := range rack.Machines {
		if m.Name != name && lifecycle.HoldsEtcd(rack.Topology(), f.Store.State(m.Name)) {
			addrs = append(addrs, f.Store.Address(m))
		}
	}
	return addrs
}

// EtcdMachines lists the machines of an external etcd. It includes any that is being replaced, since the address stays.
func (f *Fleet) EtcdMachines(rack *inventory.Rack) (machines []inventory.Machine, addrs []netip.Addr) {
	for _, m := range rack.Topology().Etcd {
		if f.Store.State(m.Name).Phase != inventory.PhaseRetired {
			machines, addrs = append(machines, m), append(addrs, m.Address)
		}
	}
	return machines, addrs
}

// ReconcileEtcdMember returns an error unless m's member votes in a quorum. It records
// the member's version, and promotes a learner that has caught up.
func (f *Fleet) ReconcileEtcdMember(ctx context.Context, view *View, m inventory.Machine) error {
	etcd := f.Etcd(view, m)
	version, err := etcd.probe(ctx, etcd.addr)
	if errors.Is(err, lifecycle.ErrLearner) {
		if err = etcd.promote(ctx); err != nil {
			err = fmt.Errorf("%w: %w", lifecycle.ErrLearner, err)
		}
	}
	version = fmt.Sprintf("%.64s", version)
	if version == "" || version == f.Store.State(m.Name).EtcdVersion {
		return err
	}
	return errors.Join(err, f.Store.Record(m.Name, inventory.EventRunning, "it runs etcd "+version, func(state *lifecycle.State) error {
		state.EtcdVersion = version
		return nil
	}))
}

func (e Etcd) probe(ctx context.Context, addr netip.Addr) (version string, err error) {
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	return e.api.Probe(ctx, addr)
}

// members also returns the machine's own member, or nil if it has none.
func (e Etcd) members(ctx context.Context) (all []lifecycle.EtcdMember, own *lifecycle.EtcdMember, err error) {
	if all, err = e.api.Members(ctx, e.through); err != nil {
		return nil, nil, errNoQuorum
	}
	if i := slices.IndexFunc(all, func(member lifecycle.EtcdMember) bool { return member.Address == e.addr }); i >= 0 {
		own = &all[i]
	}
	return all, own, nil
}

// An Absence is a way in which etcd does without a member.
type Absence int

// A member that is stopped still counts towards the size of the quorum. One that is removed does not.
const (
	Stopped Absence = iota
	Removed
)

// CheckQuorum returns nil if etcd keeps its quorum without the machine, and without those in maintenance.
// It asks the members themselves, since stored phases are not updated while the API is down.
func (e Etcd) CheckQuorum(ctx context.Context, absence Absence) error {
	members, _, err := e.members(ctx)
	if err != nil {
		return err
	}
	var voters, answering int
	for _, member := range members {
		if member.Learner || member.Address == e.addr && absence == Removed {
			continue
		}
		if voters++; member.Address != e.addr && !slices.Contains(e.absent, member.Address) {
			if _, err := e.probe(ctx, member.Address); err == nil {
				answering++
			}
		}
	}
	if answering > voters/2 {
		return nil
	}
	advice := "start or replace those that are down"
	if slices.ContainsFunc(e.through, func(addr netip.Addr) bool { return slices.Contains(e.absent, addr) }) {
		advice = "a member in maintenance does not count"
	}
	return fmt.Errorf("only %d of etcd's %d members would answer, which is no quorum; %s", answering, voters, advice)
}

// Leave removes the machine's member, if it has one, unless that would cost the quorum.
func (e Etcd) Leave(ctx context.Context) error {
	_, own, err := e.members(ctx)
	if own == nil {
		return err
	}
	if err := e.CheckQuorum(ctx, Removed); err != nil {
		return err
	}
	return e.remove(ctx, *own)
}

func (e Etcd) remove(ctx context.Context, member lifecycle.EtcdMember) error {
	// etcd itself refuses a removal that would cost it its quorum.
	if err := e.api.Remove(ctx, e.through, member.ID); err != nil {
		return fmt.Errorf("remove the etcd member at %s: %w", member.Address, err)
	}
	return nil
}

// MakeRoom removes what would keep the machine from joining a stacked etcd: the member that it was in an earlier
// attempt or install; any learner, of which etcd allows one; and any member that has never started
// or is gone for good, since etcd adds none while another is down. No other join may be under way.
func (e Etcd) MakeRoom(ctx context.Context, gone func(name string) bool) error {
	members, _, err := e.members(ctx)
	// Its own member goes last: if that still runs, the quorum may need it until the others have gone.
	dead := func(m lifecycle.EtcdMember) bool { return m.Learner || !m.Started || gone(m.Name) }
	others := collect.Filter(members, func(m lifecycle.EtcdMember) bool { return m.Address != e.addr && dead(m) })
	own := collect.Filter(members, func(m lifecycle.EtcdMember) bool { return m.Address == e.addr })
	for _, member := range append(others, own...) {
		if err == nil {
			err = e.remove(ctx, member)
		}
	}
	return err
}

// Admit makes a place for a machine that has no data, and returns the members that
// it must be told of, by name. It begins as a learner, which counts for no quorum.
func (e Etcd) Admit(ctx context.Context, name string) (map[string]netip.Addr, error) {
	members, own, err := e.members(ctx)
	if err != nil {
		return nil, err
	}
	// A member that has run, and lost its data, has forgotten its votes and must not cast them again.
	if own != nil && own.Started {
		if err := e.remove(ctx, *own); err != nil {
			return nil, err
		}
	}
	if own == nil || own.Started {
		if members, err = e.api.AddLearner(ctx, e.through, e.addr); err != nil {
			return nil, fmt.Errorf("add %s to etcd: %w", name, err)
		}
	}
	peers := map[string]netip.Addr{name: e.addr}
	for _, member := range members {
		if !member.Address.IsValid() {
			return nil, fmt.Errorf("the etcd member %x was not made by Pilotlight; remove it with etcdctl", member.ID)
		} else if member.Address != e.addr {
			peers[fmt.Sprintf("%x", member.ID)] = member.Address // A member that has not started has no name.
		}
	}
	return peers, nil
}

func (e Etcd) promote(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	_, own, err := e.members(ctx)
	if own != nil && own.Learner {
		err = e.api.Promote(ctx, e.through, own.ID)
	}
	return err
}
