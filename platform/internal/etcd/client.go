package etcd

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/netip"
	"strings"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// Client calls etcd. Each call makes its own connection, through the members at the addresses that it is given.
type Client struct {
	TLS func() (*tls.Config, error)
}

func (c Client) with(ctx context.Context, through []netip.Addr, use func(*clientv3.Client) error) error {
	settings, err := c.TLS()
	if err != nil {
		return err
	}
	config := clientv3.Config{Context: ctx, TLS: settings, Logger: zap.NewNop(), DialOptions: []grpc.DialOption{grpc.WithNoProxy()}}
	config.Endpoints = collect.Map(through, protocol.EtcdClientURL)
	client, err := clientv3.New(config)
	if err != nil {
		return err
	}
	defer client.Close()
	return use(client)
}

// Probe returns the version of the member at addr, if that answers, and an error unless it votes in a quorum.
func (c Client) Probe(ctx context.Context, addr netip.Addr) (version string, err error) {
	err = c.with(ctx, []netip.Addr{addr}, func(client *clientv3.Client) error {
		status, err := client.Status(ctx, protocol.EtcdClientURL(addr))
		if ctx.Err() != nil {
			return errors.New("the etcd member does not answer; either it is down, or etcd has no quorum")
		} else if err != nil {
			return err
		}
		version = status.Version
		if len(status.Errors) > 0 {
			return errors.New(strings.Join(status.Errors, "; "))
		} else if status.IsLearner {
			return lifecycle.ErrLearner
		}
		return nil
	})
	return version, err
}

// Members needs a quorum. Unlike [Client.Probe], it also works while etcd has an alarm, such as for its size.
func (c Client) Members(ctx context.Context, through []netip.Addr) (members []lifecycle.EtcdMember, err error) {
	err = c.with(ctx, through, func(client *clientv3.Client) error {
		list, err := client.MemberList(ctx)
		if err == nil {
			members = membersOf(list.Members)
		}
		return err
	})
	return members, err
}

func membersOf(listed []*etcdserverpb.Member) (members []lifecycle.EtcdMember) {
	for _, m := range listed {
		peer, _ := netip.ParseAddrPort(strings.TrimPrefix(m.PeerURLs[0], "https://"))
		members = append(members, lifecycle.EtcdMember{
			ID: m.ID, Name: m.Name, Address: peer.Addr(), Learner: m.IsLearner, Started: len(m.ClientURLs) > 0,
		})
	}
	return members
}

// AddLearner adds a member at addr that counts for no quorum, and returns the new list.
func (c Client) AddLearner(ctx context.Context, through []netip.Addr, addr netip.Addr) (members []lifecycle.EtcdMember, err error) {
	err = c.with(ctx, through, func(client *clientv3.Client) error {
		added, err := client.MemberAddAsLearner(ctx, []string{protocol.EtcdPeerURL(addr)})
		if err == nil {
			members = membersOf(added.Members)
		}
		return err
	})
	return members, err
}

// Promote gives a learner its vote. It fails until the learner has caught up.
func (c Client) Promote(ctx context.Context, through []netip.Addr, id uint64) error {
	return c.with(ctx, through, func(client *clientv3.Client) error {
		_, err := client.MemberPromote(ctx, id)
		return err
	})
}

// Remove takes a member out.
func (c Client) Remove(ctx context.Context, through []netip.Addr, id uint64) error {
	return c.with(ctx, through, func(client *clientv3.Client) error {
		_, err := client.MemberRemove(ctx, id)
		return err
	})
}

// Snapshot writes the data of the member at addr, followed by its SHA-256.
func (c Client) Snapshot(ctx context.Context, addr netip.Addr, out io.Writer) error {
	return c.with(ctx, []netip.Addr{addr}, func(client *clientv3.Client) error {
		snapshot, err := client.SnapshotWithVersion(ctx)
		if err != nil {
			return err
		}
		defer snapshot.Snapshot.Close()
		_, err = io.Copy(out, snapshot.Snapshot)
		return err
	})
}
