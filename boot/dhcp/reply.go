package dhcp

import (
	"encoding/binary"
	"net"
	"net/netip"
	"slices"

	"github.com/insomniacslk/dhcp/dhcpv4"

	"github.com/pilotlight/pilotlight/boot/ipxe"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

// reply starts an answer with what every kind carries.
func (x *exchange) reply(kind dhcpv4.MessageType) *dhcpv4.DHCPv4 {
	reply := &dhcpv4.DHCPv4{Options: dhcpv4.Options{}}
	for _, modify := range []dhcpv4.Modifier{
		dhcpv4.WithReply(x.request), // Copies the flags, which relays act on.
		dhcpv4.WithGatewayIP(x.request.GatewayIPAddr),
		dhcpv4.WithMessageType(kind),
		dhcpv4.WithOption(dhcpv4.OptServerIdentifier(x.serverID.AsSlice())),
		dhcpv4.WithOptionCopied(x.request, dhcpv4.OptionClientIdentifier),      // RFC 6842
		dhcpv4.WithOptionCopied(x.request, dhcpv4.OptionRelayAgentInformation), // RFC 3046
	} {
		modify(reply)
	}
	switch kind {
	case dhcpv4.MessageTypeAck:
		reply.ClientIPAddr = x.request.ClientIPAddr
	case dhcpv4.MessageTypeNak:
		reply.SetBroadcast() // The client's idea of its address is the thing that is wrong.
	}
	return reply
}

// describeNetwork adds the subnet's settings. Beyond the mask and the router, it
// adds only what the client asked for, since firmware has little room.
func (x *exchange) describeNetwork(reply *dhcpv4.DHCPv4, subnet inventory.Subnet) {
	reply.UpdateOption(dhcpv4.OptSubnetMask(net.CIDRMask(subnet.CIDR.Bits(), 32)))
	if subnet.Gateway.IsValid() {
		reply.UpdateOption(dhcpv4.OptRouter(subnet.Gateway.AsSlice()))
	}

	wanted := x.request.Options.Get(dhcpv4.OptionParameterRequestList)
	offer := func(code dhcpv4.OptionCode, value []byte) {
		if len(value) > 0 && (wanted == nil || slices.Contains(wanted, code.Code())) {
			reply.Options[code.Code()] = value
		}
	}
	dns, ntp := x.rack.Network.ServersOf(subnet, x.address())
	offer(dhcpv4.OptionDomainNameServer, packed(dns))
	offer(dhcpv4.OptionNTPServers, packed(ntp))
	offer(dhcpv4.OptionHostName, []byte(x.machine.Name))
	if slices.Contains(dns, x.address()) {
		offer(dhcpv4.OptionDomainName, []byte(x.rack.Network.Domain))
	}
	if subnet.MTU != 0 {
		offer(dhcpv4.OptionInterfaceMTU, binary.BigEndian.AppendUint16(nil, uint16(subnet.MTU)))
	}
}

func packed(addrs []netip.Addr) []byte {
	return collect.Flat(addrs, netip.Addr.AsSlice)
}

// bootFile is the loader, or the script once a loader is running.
func (x *exchange) bootFile(f firmware) string {
	if f.runsScripts {
		return x.BaseURL + ipxe.EntryPath
	}
	return f.BootFile(x.BaseURL)
}

// nameBootFile names it both in the header, which is all that U-Boot reads, and as an option.
func (x *exchange) nameBootFile(reply *dhcpv4.DHCPv4, f firmware) {
	reply.ServerIPAddr, reply.BootFileName = x.address().AsSlice(), x.bootFile(f)
	// Some firmware reads this option up to a NUL, whatever its length says.
	reply.UpdateOption(dhcpv4.OptBootFileName(reply.BootFileName + "\x00"))
	if f.HTTP {
		reply.UpdateOption(dhcpv4.OptClassIdentifier(httpClass))
	}
}
