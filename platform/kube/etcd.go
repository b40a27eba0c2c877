package kube

import (
	"context"
	"errors"
	"io"
	"net/netip"
	"path"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/platform/internal/etcd"
)

// Etcd is the cluster's, as some of its members show it.
type Etcd struct {
	cluster *Cluster
	through []netip.Addr
}

// Etcd returns the way to it through the members at those addresses.
func (c *Cluster) Etcd(through []netip.Addr) Etcd { return Etcd{c, through} }

func (e Etcd) with(ctx context.Context, use func(etcd.Client) error) error {
	settings, err := e.cluster.etcdSettings()
	if err != nil {
		return err
	}
	return etcd.With(ctx, settings, e.through, use)
}

// FoundingStep returns the step that makes m one of the first members of an etcd
// that is not stacked. It names them all, so that they can start in any order.
func (c *Cluster) FoundingStep(rack *inventory.Rack, m inventory.Machine, version string) (protocol.EtcdStep, error) {
	founders := map[string]netip.Addr{}
	for _, founder := range rack.Topology().Etcd {
		founders[founder.Name] = founder.Address
	}
	return c.etcdStep(rack, m, version, founders, etcd.Founding)
}

// JoinStep makes a place for m in a running etcd, and returns the step with which m takes it.
func (e Etcd) JoinStep(ctx context.Context, rack *inventory.Rack, m inventory.Machine, version string) (step protocol.EtcdStep, err error) {
	err = e.with(ctx, func(client etcd.Client) error {
		members, err := client.Admit(ctx, m.Name, m.Address)
		if err == nil {
			step, err = e.cluster.etcdStep(rack, m, version, members, etcd.Joining)
		}
		return err
	})
	return step, err
}

// etcdStep holds no authority's key.
func (c *Cluster) etcdStep(
	rack *inventory.Rack, m inventory.Machine, version string, members map[string]netip.Addr, start etcd.Beginning,
) (protocol.EtcdStep, error) {
	files, issueErr := c.memberFiles(rack, m)
	config, err := etcd.Config(m, members, start)
	files[path.Base(inventory.EtcdConfigPath)] = config
	return protocol.EtcdStep{Image: rack.Kubernetes.EtcdImage(version), Files: files}, errors.Join(issueErr, err)
}

func (c *Cluster) memberFiles(rack *inventory.Rack, m inventory.Machine) (map[string][]byte, error) {
	credential, err := c.keys.EtcdMember(m.Name, m.Address, rack.Upkeep.Certificates())
	return map[string][]byte{
		protocol.EtcdCAFile: c.keys.EtcdCA(), protocol.EtcdCertFile: credential.Certificate, protocol.EtcdKeyFile: credential.Key,
	}, err
}

// ErrLearner is returned by [Etcd.Probe] for a member that has no vote yet.
var ErrLearner = etcd.ErrLearner

// Probe returns the version of the member at addr, if that answers, and an error unless it votes in a quorum. It changes nothing.
func (e Etcd) Probe(ctx context.Context, addr netip.Addr) (version string, err error) {
	err = e.cluster.Etcd([]netip.Addr{addr}).with(ctx, func(client etcd.Client) (err error) {
		version, err = client.Probe(ctx, addr)
		return err
	})
	return version, err
}

// Promote gives the learner at addr its vote. It fails until that has caught up.
func (e Etcd) Promote(ctx context.Context, addr netip.Addr) error {
	return e.with(ctx, func(client etcd.Client) error { return client.Promote(ctx, addr) })
}

// CanSpare returns nil if the quorum holds while the member at addr is down.
func (e Etcd) CanSpare(ctx context.Context, addr netip.Addr) error {
	return e.with(ctx, func(client etcd.Client) error { return client.CanSpare(ctx, addr) })
}

// CanLose returns nil if the quorum holds once the member at addr has been removed.
func (e Etcd) CanLose(ctx context.Context, addr netip.Addr) error {
	return e.with(ctx, func(client etcd.Client) error { return client.CanLose(ctx, addr) })
}

// Remove takes out the member at addr, if there is one, unless that would cost the quorum.
func (e Etcd) Remove(ctx context.Context, addr netip.Addr) error {
	return e.with(ctx, func(client etcd.Client) error { return client.Remove(ctx, addr) })
}

// MakeRoom readies a stacked etcd for a control plane at addr. It removes the
// members that are not to be kept. No other join may be under way.
func (e Etcd) MakeRoom(ctx context.Context, addr netip.Addr, keep func(name string) bool) error {
	return e.with(ctx, func(client etcd.Client) error { return client.MakeRoom(ctx, addr, keep) })
}

// Snapshot writes a copy of the data, which ends in its SHA-256, from the first member that has a quorum.
func (e Etcd) Snapshot(ctx context.Context, out io.Writer) error {
	for _, addr := range e.through {
		member := e.cluster.Etcd([]netip.Addr{addr})
		probe, cancel := context.WithTimeout(ctx, probeTimeout)
		err := member.with(probe, func(client etcd.Client) error { return client.HasQuorum(probe) })
		cancel()
		if err == nil {
			return member.with(ctx, func(client etcd.Client) error { return client.Snapshot(ctx, out) })
		}
	}
	return errors.New("no member of etcd answers for a quorum")
}
