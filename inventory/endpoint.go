package inventory

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// Endpoint is a host, by name or IPv4 address, and a port.
type Endpoint struct {
	host string
	port uint16
}

const defaultAPIPort = 6443

// ParseEndpoint reads "host" or "host:port".
func ParseEndpoint(text string) (Endpoint, error) {
	host, portText, hasPort := strings.Cut(strings.ToLower(text), ":")
	port, err := strconv.ParseUint(portText, 10, 16)
	addr, _ := netip.ParseAddr(host)
	switch {
	case strings.Contains(text, "/") || strings.Contains(portText, ":") ||
		!addr.IsValid() && (!IsDomain(host) || strings.Trim(host, "0123456789.") == ""):
		return Endpoint{}, fmt.Errorf("%q is not an IPv4 address or a host name, with or without a port, "+
			"such as api.example.com:6443", text)
	case !hasPort:
		port = defaultAPIPort
	case err != nil || port == 0:
		return Endpoint{}, fmt.Errorf("%q has the port %s; use one between 1 and 65535", text, portText)
	}
	return Endpoint{host, uint16(port)}, nil
}

// Host returns the name, or the address as text.
func (e Endpoint) Host() string { return e.host }

// Port returns the port.
func (e Endpoint) Port() uint16 { return e.port }

// Addr is zero if the host is a name.
func (e Endpoint) Addr() netip.Addr {
	addr, _ := netip.ParseAddr(e.host)
	return addr
}

// At returns the endpoint by addr, or as it is if that is zero.
func (e Endpoint) At(addr netip.Addr) Endpoint {
	if !addr.IsValid() {
		return e
	}
	return Endpoint{addr.String(), cmp.Or(e.port, defaultAPIPort)}
}

// HostPort returns "host:port".
func (e Endpoint) HostPort() string { return net.JoinHostPort(e.host, strconv.Itoa(int(e.port))) }

// String leaves the usual port out.
func (e Endpoint) String() string {
	return strings.TrimSuffix(e.HostPort(), fmt.Sprint(":", defaultAPIPort))
}

// MarshalText implements [encoding.TextMarshaler].
func (e Endpoint) MarshalText() ([]byte, error) { return []byte(e.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (e *Endpoint) UnmarshalText(text []byte) (err error) {
	*e, err = ParseEndpoint(string(text))
	return err
}
