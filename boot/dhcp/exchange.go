package dhcp

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/insomniacslk/dhcp/dhcpv4"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

// exchange is one request, and what the inventory knows of its sender.
type exchange struct {
	*Server
	request *dhcpv4.DHCPv4
	rack    *inventory.Rack
	mac     inventory.MAC
	machine inventory.Machine
	listed  bool
	// addresses are the interface's, and serverID is the one of them that answers.
	addresses []netip.Addr
	serverID  netip.Addr
}

func (s *Server) exchange(request *dhcpv4.DHCPv4, asked netip.Addr) *exchange {
	x := &exchange{Server: s, request: request, rack: s.Store.Rack(), mac: inventory.MAC(request.ClientHWAddr)}
	x.machine, x.listed = s.Store.MachineByMAC(x.mac)
	x.addresses = s.Addresses()
	switch chosen := inventory.AddrOf(request.ServerIdentifier()); {
	case slices.Contains(x.addresses, asked):
		x.serverID = asked
	case slices.Contains(x.addresses, chosen): // A broadcast names the server whose offer it takes.
		x.serverID = chosen
	default:
		x.serverID = x.address()
	}
	return x
}

// address is the one that machines are told to call.
func (x *exchange) address() netip.Addr { return x.addresses[0] }

// link returns the rack's subnets on the client's network. A relay says where
// that is, and so does a client that has an address; any other is on our own link.
func (x *exchange) link() []inventory.Subnet {
	at := x.addresses
	if relay := inventory.AddrOf(x.request.GatewayIPAddr); relay.IsValid() {
		at = []netip.Addr{cmp.Or(x.selectedLink(), relay)}
	} else if client := inventory.AddrOf(x.request.ClientIPAddr); client.IsValid() {
		at = []netip.Addr{client}
	}
	return collect.Filter(x.rack.Network.Subnets, func(s inventory.Subnet) bool { return slices.ContainsFunc(at, s.CIDR.Contains) })
}

// selectedLink is set by a relay whose own address is not on the client's
// network (RFC 3527), as in most EVPN fabrics.
func (x *exchange) selectedLink() netip.Addr {
	relayOptions := dhcpv4.Options{}
	readOptions(relayOptions, x.request.Options.Get(dhcpv4.OptionRelayAgentInformation))
	return inventory.AddrOf(relayOptions.Get(dhcpv4.LinkSelectionSubOption))
}

// bootable returns the client's firmware, if it should get a boot file.
func (x *exchange) bootable() (firmware, bool) {
	if !x.listed && !x.Store.Discovers(x.mac) {
		return firmware{}, false
	}
	f, err := firmwareOf(x.request)
	switch {
	case err != nil:
		x.stall(inventory.CauseWrongArch, "no boot file: %v", err)
	case f.Loader == "":
	case !x.listed:
		return f, slices.Contains(x.rack.Arches(), f.Arch)
	case f.Arch != x.machine.Arch:
		x.stall(inventory.CauseWrongArch,
			"no boot file: the machine's firmware is %s, but the rack file says arch: %s", f.Name, x.machine.Arch)
	case x.rack.BootOf(x.machine).FromDisk == inventory.DiskBootNoOffer && x.Store.BootsFromDisk(x.machine.Name):
		x.note(inventory.EventDHCP, "no boot file, so that the machine boots from its disk")
	default:
		return f, true
	}
	return f, false
}

// note puts a message on the machine's timeline or, for an unlisted MAC, now and then in the log.
func (x *exchange) note(event inventory.Event, format string, args ...any) {
	if x.listed {
		x.Store.Trace(x.machine.Name, event, fmt.Sprintf(format, args...))
	} else if x.unlistedMACs.Allow() {
		x.Log.Info("not in the rack file: "+fmt.Sprintf(format, args...), "mac", x.mac)
	}
}

// stall is note, for what keeps the machine from booting.
func (x *exchange) stall(cause inventory.Cause, format string, args ...any) {
	if x.listed {
		x.Store.TraceStall(x.machine.Name, cause.Errorf(format, args...))
	} else {
		x.note(inventory.EventStalled, format, args...)
	}
}
