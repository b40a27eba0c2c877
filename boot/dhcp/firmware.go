package dhcp

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/iana"

	"github.com/pilotlight/pilotlight/boot/ipxe"
	"github.com/pilotlight/pilotlight/inventory"
)

// The vendor classes (option 60) of firmware that boots from the network.
const (
	pxeClass  = "PXEClient"
	httpClass = "HTTPClient"
)

// firmware is a DHCP client that wants to boot from the network.
type firmware struct {
	ipxe.Firmware
	// runsScripts is true of an iPXE that can do the rest of the boot.
	runsScripts bool
}

// firmwareOf classifies a client. It returns the zero firmware for one that
// only wants an address, and an error for firmware that cannot be booted.
func firmwareOf(request *dhcpv4.DHCPv4) (firmware, error) {
	class := request.ClassIdentifier()
	// iPXE sends its user class bare, without the length byte of RFC 3004.
	isIPXE := bytes.Contains(request.Options.Get(dhcpv4.OptionUserClassInformation), []byte("iPXE"))
	if !isIPXE && !strings.HasPrefix(class, pxeClass) && !strings.HasPrefix(class, httpClass) {
		return firmware{}, nil
	}
	code := architectureOf(request)
	i := slices.IndexFunc(ipxe.Firmwares, func(f ipxe.Firmware) bool { return f.Code == code })
	if i < 0 {
		return firmware{}, fmt.Errorf("the machine's firmware is of type %d (%s), which cannot be booted", code, iana.Arch(code))
	}
	f := firmware{Firmware: ipxe.Firmwares[i]}
	switch {
	case isIPXE && canBootLinux(request.Options.Get(dhcpv4.OptionEtherboot)):
		f.Name, f.runsScripts, f.HTTP = "iPXE on "+f.Name, true, false
	case isIPXE:
		f.Name = "a cut-down iPXE ROM on " + f.Name
	}
	return f, nil
}

// architectureOf reads option 93 or, where a ROM leaves that out or garbles it,
// the vendor class. A ROM that has it in neither predates UEFI.
func architectureOf(request *dhcpv4.DHCPv4) int {
	if types := request.Options.Get(dhcpv4.OptionClientSystemArchitectureType); len(types) >= 2 {
		return int(binary.BigEndian.Uint16(types))
	}
	_, rest, _ := strings.Cut(request.ClassIdentifier(), ":Arch:")
	digits, _, _ := strings.Cut(rest, ":")
	code, _ := strconv.ParseUint(digits, 10, 16)
	return int(code)
}

// canBootLinux reads iPXE's list of its features. Some NICs' ROMs are an iPXE
// built without what the scripts need, and must load ours. Ours has it all, and
// so is never told to load itself. The version would not do: Debian's says 1.0.0.
func canBootLinux(encapsulated []byte) bool {
	const http, bzImage, efi = 0x13, 0x18, 0x24
	features := dhcpv4.Options{}
	readOptions(features, encapsulated)
	return len(features) == 0 || features[http] != nil && (features[bzImage] != nil || features[efi] != nil)
}

// milestone says how far a boot has come when this client is sent a reply of that kind.
func (f firmware) milestone(kind dhcpv4.MessageType) inventory.Event {
	switch {
	case f.Loader == "":
		return inventory.EventDHCP
	case f.runsScripts:
		return inventory.EventIPXE
	case kind == dhcpv4.MessageTypeOffer:
		return inventory.EventOffer
	}
	return inventory.EventLease
}
