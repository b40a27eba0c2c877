package dhcp

import (
	"errors"
	"slices"

	"github.com/insomniacslk/dhcp/dhcpv4"

	"github.com/pilotlight/pilotlight/inventory"
)

// Offsets in a BOOTP packet.
const (
	snameStart   = 44
	fileStart    = 108
	cookieStart  = 236
	optionsStart = 240
)

const (
	padOption = 0
	endOption = 255
)

// parse reads a client's packet. It forgives what the codec does not: options
// that are cut short, lack an end, or carry on in the header (RFC 2131 4.1).
func parse(packet []byte) (*dhcpv4.DHCPv4, error) {
	if len(packet) < optionsStart {
		return nil, errors.New("shorter than a DHCP header")
	}
	request, err := dhcpv4.FromBytes(append(slices.Clip(packet[:optionsStart]), endOption))
	if err != nil {
		return nil, err
	}
	readOptions(request.Options, packet[optionsStart:])
	if overload := request.Options.Get(dhcpv4.OptionOptionOverload); len(overload) == 1 {
		if overload[0]&1 != 0 {
			readOptions(request.Options, packet[fileStart:cookieStart])
		}
		if overload[0]&2 != 0 {
			readOptions(request.Options, packet[snameStart:fileStart])
		}
	}

	switch {
	case request.OpCode != dhcpv4.OpcodeBootRequest:
		return nil, errors.New("not a request")
	case len(request.ClientHWAddr) != len(inventory.MAC{}):
		return nil, errors.New("not from Ethernet")
	case request.MessageType() == dhcpv4.MessageTypeNone:
		return nil, errors.New("no message type")
	}
	return request, nil
}

// readOptions adds each whole option in data. One that repeats is joined up (RFC 3396).
func readOptions(into dhcpv4.Options, data []byte) {
	for len(data) > 0 && data[0] != endOption {
		if data[0] == padOption {
			data = data[1:]
			continue
		}
		if len(data) < 2 || len(data) < 2+int(data[1]) {
			return
		}
		end := 2 + int(data[1])
		into[data[0]], data = append(into[data[0]], data[2:end]...), data[end:]
	}
}
