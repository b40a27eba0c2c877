package sockets

import (
	"context"
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// WatchInterfaces returns a channel that is ready whenever one of this host's interfaces or
// IPv4 addresses has changed, until ctx ends. The caller looks for itself what the change was.
func WatchInterfaces(ctx context.Context) (<-chan struct{}, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_ROUTE)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	events := os.NewFile(uintptr(fd), "netlink")
	groups := &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: unix.RTMGRP_LINK | unix.RTMGRP_IPV4_IFADDR}
	if err := unix.Bind(fd, groups); err != nil {
		return nil, errors.Join(os.NewSyscallError("bind", err), events.Close())
	}
	context.AfterFunc(ctx, func() { events.Close() })

	changed := make(chan struct{}, 1)
	go func() {
		for discard := make([]byte, 1); ; {
			// ENOBUFS means that events were lost, which is a change too.
			if _, err := events.Read(discard); err != nil && !errors.Is(err, unix.ENOBUFS) {
				return
			}
			select {
			case changed <- struct{}{}:
			default:
			}
		}
	}()
	return changed, nil
}
