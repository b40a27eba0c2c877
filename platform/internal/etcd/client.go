package etcd

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/netip"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
)

// ErrLearner is the error for a member that has no vote yet.
var ErrLearner = errors.New("it is still catching up with the other members")

// Client calls etcd.
type Client struct {
	etcd *clientv3.Client
}

// With lends use a client that goes through the members at addrs.
func With(ctx context.Context, settings *tls.Config, addrs []netip.Addr, use func(Client) error) error {
	if len(addrs) == 0 {
		return errNoQuorum
	}
	config := clientv3.Config{Context: ctx, TLS: settings, Logger: zap.NewNop(), DialOptions: []grpc.DialOption{grpc.WithNoProxy()}}
	for _, addr := range addrs {
		config.Endpoints = append(config.Endpoints, clientURL(addr))
	}
	client, err := clientv3.New(config)
	if err != nil {
		return err
	}
	defer client.Close()
	return use(Client{client})
}

// Probe returns the version of the member at addr, if that answers, and an error unless it votes in a quorum.
func (c Client) Probe(ctx context.Context, addr netip.Addr) (version string, err error) {
	status, err := c.etcd.Status(ctx, clientURL(addr))
	switch {
	case ctx.Err() != nil:
		return "", errors.New("it does not answer; either it is down, or most of the members are")
	case err != nil:
		return "", err
	case len(status.Errors) > 0:
		err = errors.New(strings.Join(status.Errors, "; "))
	case status.IsLearner:
		err = ErrLearner
	}
	return status.Version, err
}

// HasQuorum asks less than [Client.Probe]: a member with an alarm, such as for its size, still passes.
func (c Client) HasQuorum(ctx context.Context) error {
	_, err := c.roll(ctx)
	return err
}

// Snapshot writes the data of the client's one member, followed by its SHA-256.
func (c Client) Snapshot(ctx context.Context, out io.Writer) error {
	snapshot, err := c.etcd.SnapshotWithVersion(ctx)
	if err != nil {
		return err
	}
	defer snapshot.Snapshot.Close()
	_, err = io.Copy(out, snapshot.Snapshot)
	return err
}
