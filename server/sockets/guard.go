package sockets

import (
	"net"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pilotlight/pilotlight/inventory"
)

const (
	maxPerClient    = 128
	maxForStrangers = 512
	maxConnections  = 8192 // An agent keeps two: one for its steps, and one for its logs.
	// stallLimit ends a connection whose client has stopped taking data.
	stallLimit = time.Minute
)

// The operators' port has room for all of the API's streams from one address, as behind a proxy.
const (
	maxPerOperator     = 256
	maxRemoteOperators = 1024
	maxOperators       = 2048
)

// Guard limits the connections that clients can hold open, over all the TCP
// listeners that it wraps. One that is over a limit is closed at once.
type Guard struct {
	// preferred clients have room of their own, which the others cannot use up.
	preferred func(netip.Addr) bool
	refused   func()
	open      inventory.Quota[netip.Addr]
	endStalls bool
}

// MachineGuard prefers listed machines, and ends connections that stall.
func MachineGuard(listed func(netip.Addr) bool, refused func()) *Guard {
	return &Guard{
		listed, refused, inventory.Quota[netip.Addr]{PerClient: maxPerClient, Unlisted: maxForStrangers, Total: maxConnections}, true,
	}
}

// OperatorGuard prefers this host, so that no flood from the network locks its CLI out.
func OperatorGuard(refused func()) *Guard {
	return &Guard{
		netip.Addr.IsLoopback, refused,
		inventory.Quota[netip.Addr]{PerClient: maxPerOperator, Unlisted: maxRemoteOperators, Total: maxOperators}, false,
	}
}

// Wrap returns listener, under the limits.
func (g *Guard) Wrap(listener net.Listener) net.Listener { return guardedListener{listener, g} }

type guardedListener struct {
	net.Listener
	*Guard
}

func (g guardedListener) Accept() (net.Conn, error) {
	for {
		conn, err := g.Listener.Accept()
		if err != nil {
			return nil, err
		}
		tcp := conn.(*net.TCPConn)
		client := tcp.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()
		if leave, admitted := g.open.Admit(client, g.preferred(client)); admitted {
			if g.endStalls {
				limitStalls(tcp)
			}
			return &guardedConn{tcp, leave}, nil
		}
		g.refused()
		conn.Close()
	}
}

// limitStalls leaves the watch to the kernel, which sees inside a sendfile.
func limitStalls(conn *net.TCPConn) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(stallLimit.Milliseconds()))
		})
	}
}

// guardedConn embeds the concrete type, whose ReadFrom is what makes sendfile happen.
type guardedConn struct {
	*net.TCPConn
	leave func()
}

func (c *guardedConn) Close() error {
	c.leave()
	return c.TCPConn.Close()
}
