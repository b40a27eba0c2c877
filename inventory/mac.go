package inventory

import (
	"net"
	"strings"

	"github.com/pilotlight/pilotlight/inventory/internal/macaddr"
)

// MAC is an Ethernet address.
type MAC [6]byte

// ParseMAC reads twelve hex digits in either case, bare or grouped by colons,
// hyphens, dots or spaces. Six groups may lack their leading zeros.
func ParseMAC(text string) (MAC, error) { return macaddr.Parse(text) }

// String returns the address in lower case, with colons.
func (m MAC) String() string { return net.HardwareAddr(m[:]).String() }

// MarshalText implements [encoding.TextMarshaler].
func (m MAC) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (m *MAC) UnmarshalText(text []byte) (err error) {
	*m, err = ParseMAC(strings.TrimSpace(string(text)))
	return err
}

// IsUnicast reports whether a NIC could have this address.
func (m MAC) IsUnicast() bool { return m != MAC{} && m[0]&1 == 0 }
