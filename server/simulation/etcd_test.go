package simulation

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"slices"

	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// An etcd is one raft group. It refuses what the real one does with its default strict-reconfig-check.
type etcd struct {
	w *world
	// id follows from the first members and the token, so members that are started alike find each other.
	id      string
	members []*member
	lastID  uint64
	objects *objects
}

type member struct {
	lifecycle.EtcdMember
	// host has the member's data, once it has started.
	host *system
}

// joined is true of a member whose machine has finished joining, and has not been asked to go. It may be dead.
func (m *member) joined() bool {
	return m.host != nil && !m.host.discarded && (m.host.inEtcd || m.host.inCluster)
}

// etcdOf returns the group that these members form.
func (w *world) etcdOf(token string, founders map[string]netip.Addr) *etcd {
	id := token + protocol.EtcdInitialCluster(founders)
	if e := w.etcdByID(id); e != nil {
		return e
	}
	e := &etcd{w: w, id: id, objects: &objects{nodes: map[string]node{}}}
	for _, name := range slices.Sorted(maps.Keys(founders)) {
		e.add(founders[name], false).Name = name
	}
	w.etcds = append(w.etcds, e)
	return e
}

func (w *world) etcdByID(id string) *etcd {
	if i := slices.IndexFunc(w.etcds, func(e *etcd) bool { return e.id == id }); i >= 0 {
		return w.etcds[i]
	}
	return nil
}

func (e *etcd) add(addr netip.Addr, learner bool) *member {
	e.lastID++
	m := &member{EtcdMember: lifecycle.EtcdMember{ID: e.lastID, Address: addr, Learner: learner}}
	e.members = append(e.members, m)
	return m
}

func (e *etcd) find(matches func(*member) bool) *member {
	if i := slices.IndexFunc(e.members, matches); i >= 0 {
		return e.members[i]
	}
	return nil
}

func (e *etcd) at(addr netip.Addr) *member {
	return e.find(func(m *member) bool { return m.Address == addr })
}

// start gives a system without data its place, unless another has had that place.
func (e *etcd) start(s *system) bool {
	m := e.at(s.m.address)
	if m == nil || m.Started {
		return false
	}
	m.host, m.Name, m.Started, s.etcd = s, s.m.name, true, e
	return true
}

func (e *etcd) runs(m *member) bool {
	s := m.host
	return s != nil && s.etcd == e && s.running() && !s.stoppedForRestore && !s.etcdRestarting
}

// votes counts the voters, and those of them for which counts is true.
func (e *etcd) votes(counts func(*member) bool) (have, of int) {
	for _, m := range e.members {
		if !m.Learner {
			if of++; counts(m) {
				have++
			}
		}
	}
	return have, of
}

func (e *etcd) hasQuorum() bool {
	have, of := e.votes(e.runs)
	return have > of/2
}

// serving returns the group for which the member at one of the addresses answers with a quorum.
func (w *world) serving(addrs ...netip.Addr) *etcd {
	for _, e := range w.etcds {
		if e.find(func(m *member) bool { return !m.Learner && e.runs(m) && slices.Contains(addrs, m.Address) }) != nil && e.hasQuorum() {
			return e
		}
	}
	return nil
}

func (e *etcd) list() (members []lifecycle.EtcdMember) {
	for _, m := range e.members {
		members = append(members, m.EtcdMember)
	}
	return members
}

func (e *etcd) addLearner(addr netip.Addr) error {
	switch have, of := e.votes(e.runs); {
	case e.at(addr) != nil:
		return errors.New("etcdserver: Peer URLs already exists")
	case e.find(func(m *member) bool { return m.Learner }) != nil:
		return errors.New("etcdserver: too many learner members in cluster")
	case have < of:
		return errors.New("etcdserver: unhealthy cluster")
	}
	e.add(addr, true)
	return nil
}

func (e *etcd) promote(m *member) error {
	if m == nil || !m.Learner || !e.runs(m) {
		return errors.New("etcdserver: can only promote a learner member which is in sync with leader")
	}
	m.Learner = false
	return nil
}

// etcdAPI is the daemon's client.
type etcdAPI struct{ d *daemon }

var errNoAnswer = errors.New("context deadline exceeded")

func (a etcdAPI) connect(ctx context.Context, through ...netip.Addr) (*etcd, error) {
	if err := a.d.reach(ctx, netip.Addr{}); err != nil {
		return nil, err
	}
	if e := a.d.w.serving(through...); e != nil {
		return e, nil
	}
	return nil, errNoAnswer
}

func (a etcdAPI) Probe(ctx context.Context, addr netip.Addr) (string, error) {
	if err := a.d.reach(ctx, addr); err != nil {
		return "", err
	}
	for _, e := range a.d.w.etcds {
		switch m := e.at(addr); {
		case m == nil || !e.runs(m):
		case !e.hasQuorum():
			return m.host.etcdVersion, errors.New("etcdserver: no leader")
		case m.Learner:
			return m.host.etcdVersion, lifecycle.ErrLearner
		default:
			return m.host.etcdVersion, nil
		}
	}
	return "", errNoAnswer
}

func (a etcdAPI) Members(ctx context.Context, through []netip.Addr) ([]lifecycle.EtcdMember, error) {
	e, err := a.connect(ctx, through...)
	if err != nil {
		return nil, err
	}
	return e.list(), nil
}

func (a etcdAPI) AddLearner(ctx context.Context, through []netip.Addr, addr netip.Addr) ([]lifecycle.EtcdMember, error) {
	e, err := a.connect(ctx, through...)
	if err != nil {
		return nil, err
	}
	err = e.addLearner(addr)
	a.d.w.logf("etcd: a learner is added at %s, %v", addr, err)
	return e.list(), cmp.Or(err, a.d.lostReply())
}

func (a etcdAPI) Promote(ctx context.Context, through []netip.Addr, id uint64) error {
	e, err := a.connect(ctx, through...)
	if err != nil {
		return err
	}
	return cmp.Or(e.promote(e.find(func(m *member) bool { return m.ID == id })), a.d.lostReply())
}

func (a etcdAPI) Remove(ctx context.Context, through []netip.Addr, id uint64) error {
	e, err := a.connect(ctx, through...)
	if err != nil {
		return err
	}
	gone := e.find(func(m *member) bool { return m.ID == id })
	if gone == nil {
		return errors.New("etcdserver: member not found")
	}
	// A member that is down can always be removed. One that is up cannot, if the rest would have no quorum.
	if have, of := e.votes(e.runs); !gone.Learner && e.runs(gone) && have-1 <= (of-1)/2 {
		return errors.New("etcdserver: unhealthy cluster")
	}
	a.d.w.logf("etcd: the member at %s is removed", gone.Address)
	a.d.w.checkRemoval(e, gone)
	e.members = slices.DeleteFunc(e.members, func(m *member) bool { return m == gone })
	return a.d.lostReply()
}

func (a etcdAPI) Snapshot(ctx context.Context, addr netip.Addr, out io.Writer) error {
	e, err := a.connect(ctx, addr)
	if err != nil {
		return err
	}
	w := a.d.w
	data := fmt.Appendln(nil, len(w.snapshots))
	w.snapshots = append(w.snapshots, e.objects.clone())
	_, err = fmt.Fprintf(out, "%s%s", data, sha256.Sum256(data))
	return err
}
