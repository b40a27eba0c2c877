package charts

import (
	"errors"
	"net/netip"
	"strings"
)

// AddressRange is an entry of a MetalLB pool. It includes both its ends.
type AddressRange struct{ First, Last netip.Addr }

// ParseAddressRange reads a network, or "first-last".
func ParseAddressRange(text string) (AddressRange, error) {
	if network, err := netip.ParsePrefix(text); err == nil {
		return AddressRange{network.Masked().Addr().Unmap(), lastAddress(network).Unmap()}, nil
	}
	from, to, _ := strings.Cut(text, "-")
	first, firstErr := netip.ParseAddr(from)
	last, lastErr := netip.ParseAddr(to)
	if firstErr != nil || lastErr != nil || first.Is4() != last.Is4() || last.Less(first) || strings.Contains(text, "%") {
		return AddressRange{}, errors.New("write a network, such as 192.0.2.224/28, " +
			"or a first and a last address, such as 192.0.2.240-192.0.2.250")
	}
	return AddressRange{first.Unmap(), last.Unmap()}, nil
}

func lastAddress(network netip.Prefix) netip.Addr {
	octets := network.Addr().AsSlice()
	for bit := network.Bits(); bit < 8*len(octets); bit++ {
		octets[bit/8] |= 0x80 >> (bit % 8)
	}
	last, _ := netip.AddrFromSlice(octets)
	return last
}

// Overlaps reports whether an address is in both ranges.
func (r AddressRange) Overlaps(other AddressRange) bool {
	return !r.Last.Less(other.First) && !other.Last.Less(r.First)
}
