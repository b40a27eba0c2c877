// Package sockets opens the daemon's ports, and explains why when it cannot.
package sockets

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"syscall"
)

// Port is one that the daemon needs on the machines' interface.
type Port struct {
	Service string
	// Network is "udp" or "tcp".
	Network string
	// Addr has the wildcard address for a port that must hear broadcasts.
	Addr netip.AddrPort
}

// Set is the open sockets of one interface, by port number.
type Set struct {
	UDP map[uint16]*net.UDPConn
	TCP map[uint16]net.Listener
}

// Open opens all of the ports, or none. No port is shared, so another server is noticed.
func Open(iface string, ports ...Port) (Set, error) {
	s := Set{map[uint16]*net.UDPConn{}, map[uint16]net.Listener{}}
	for _, p := range ports {
		if err := s.open(iface, p); err != nil {
			s.Close()
			return Set{}, err
		}
	}
	return s, nil
}

func (s Set) open(iface string, p Port) error {
	if p.Network == "tcp" {
		listener, err := Listen(p.Service, p.Addr.String())
		if err == nil {
			s.TCP[p.Addr.Port()] = listener
		}
		return err
	}
	var config net.ListenConfig
	if p.Addr.Addr().IsUnspecified() {
		config.Control = func(_, _ string, raw syscall.RawConn) (err error) {
			controlErr := raw.Control(func(fd uintptr) {
				// IP_PKTINFO says which address was asked, also of packets that come before the first read.
				err = errors.Join(syscall.BindToDevice(int(fd), iface),
					syscall.SetsockoptInt(int(fd), syscall.IPPROTO_IP, syscall.IP_PKTINFO, 1))
			})
			return errors.Join(controlErr, err)
		}
	}
	conn, err := config.ListenPacket(context.Background(), "udp4", p.Addr.String())
	if err != nil {
		return explain(err, p.Service, p.Network, p.Addr.String())
	}
	s.UDP[p.Addr.Port()] = conn.(*net.UDPConn)
	return nil
}

// Close closes every socket.
func (s Set) Close() {
	for _, conn := range s.UDP {
		conn.Close()
	}
	for _, listener := range s.TCP {
		listener.Close()
	}
}

// ClosePort closes the sockets of one port.
func (s Set) ClosePort(port uint16) {
	if conn := s.UDP[port]; conn != nil {
		conn.Close()
	}
	if listener := s.TCP[port]; listener != nil {
		listener.Close()
	}
}

// Listen opens one TCP port, for the named service.
func Listen(service, addr string) (net.Listener, error) {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, explain(err, service, "tcp", addr)
	}
	return listener, nil
}

// Claim makes this process the only daemon on an interface. It holds an abstract
// socket, whose name belongs to the network namespace and ends with the process.
func Claim(iface string) (io.Closer, error) {
	claim, err := net.ListenPacket("unixgram", "@pilotlight/"+iface)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("another pilotlight is serving %s; stop that daemon first", iface)
	}
	return claim, err
}

// alternatives are other ways out when a port is taken.
var alternatives = map[string]string{
	"53": ". If it is systemd-resolved, remove this address from DNSStubListenerExtra in resolved.conf. " +
		"To leave DNS to that program, set network.serveDNS: false",
	"123": ". To leave time to that program, set network.serveNTP: false",
	"67":  ". If it is the site's DHCP server, set network.dhcp: none",
}

func explain(err error, service, network, addr string) error {
	_, port, _ := net.SplitHostPort(addr)
	what := fmt.Sprintf("cannot serve %s on %s %s", service, strings.ToUpper(network), addr)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return fmt.Errorf("%s: the port is in use; stop the program that this shows: ss -lnp --%s sport = :%s%s",
			what, network, port, alternatives[port])
	case errors.Is(err, syscall.EACCES), errors.Is(err, syscall.EPERM):
		return fmt.Errorf("%s: not permitted; run as root, or with the capability CAP_NET_BIND_SERVICE", what)
	case errors.Is(err, syscall.EADDRNOTAVAIL):
		return fmt.Errorf("%s: this host has no such address", what)
	}
	return fmt.Errorf("%s: %w", what, err)
}
