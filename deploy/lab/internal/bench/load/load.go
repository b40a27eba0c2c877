// Package load holds the benchmark's clients. They share the cores with the
// server, so they do as little as lets them check every answer.
package load

import (
	"context"
	"net"
	"net/netip"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// A UDP client repeats itself after this long, and gives up after maxTries.
	replyTimeout = time.Second
	maxTries     = 10
)

// Clients says where load comes from.
type Clients struct {
	// Inside runs a function that opens a socket, in the clients' network namespace.
	Inside func(open func() error) error
	// Address returns the address of a client.
	Address func(client int) netip.Addr
}

// listen opens a UDP socket that also closes when ctx ends.
func (c Clients) listen(ctx context.Context, address netip.AddrPort) (conn *net.UDPConn, err error) {
	err = c.Inside(func() (err error) {
		conn, err = net.ListenUDP("udp4", net.UDPAddrFromAddrPort(address))
		return err
	})
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.Close() })
	}
	return conn, err
}

// together runs n clients, and ends them all when one fails.
func together(ctx context.Context, n int, client func(ctx context.Context, i int) error) error {
	group, groupCtx := errgroup.WithContext(ctx)
	for i := range n {
		group.Go(func() error { return client(groupCtx, i) })
	}
	err := group.Wait()
	if err != nil && ctx.Err() != nil {
		return ctx.Err() // which says more than a closed socket
	}
	return err
}
