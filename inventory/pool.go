package inventory

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"strings"
)

// Pool is an inclusive range of IPv4 addresses, written "first-last".
type Pool struct {
	first, last netip.Addr
}

// Contains reports whether addr is in the pool. The zero Pool is empty.
func (p Pool) Contains(addr netip.Addr) bool {
	return p != Pool{} && p.first.Compare(addr) <= 0 && addr.Compare(p.last) <= 0
}

// First returns the lowest address, which is zero for the zero Pool.
func (p Pool) First() netip.Addr { return p.first }

// Last returns the highest address.
func (p Pool) Last() netip.Addr { return p.last }

// Size returns the number of addresses in the pool.
func (p Pool) Size() uint32 {
	if p == (Pool{}) {
		return 0
	}
	return binary.BigEndian.Uint32(p.last.AsSlice()) - binary.BigEndian.Uint32(p.first.AsSlice()) + 1
}

// String returns the pool as the rack file spells it.
func (p Pool) String() string { return p.first.String() + "-" + p.last.String() }

// MarshalText implements [encoding.TextMarshaler].
func (p Pool) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *Pool) UnmarshalText(text []byte) error {
	from, to, _ := strings.Cut(string(text), "-")
	first, firstErr := netip.ParseAddr(strings.TrimSpace(from))
	last, lastErr := netip.ParseAddr(strings.TrimSpace(to))
	switch {
	case firstErr != nil || lastErr != nil || !first.Is4() || !last.Is4():
		return fmt.Errorf("%q is not a range such as 192.0.2.100-192.0.2.199", text)
	case last.Less(first):
		return fmt.Errorf("%q ends before it starts", text)
	}
	*p = Pool{first, last}
	return nil
}
