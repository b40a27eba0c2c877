package dhcp

import (
	"math/bits"
	"slices"

	"github.com/insomniacslk/dhcp/dhcpv4"

	"github.com/pilotlight/pilotlight/boot/ipxe"
	"github.com/pilotlight/pilotlight/inventory"
)

// stillDiscovering is the third of the tries that PXE makes, at 0, 4, 12 and 28 seconds.
const stillDiscovering = 12

// Parts of PXE's vendor options (option 43).
const (
	discoveryControl = 6
	useBootFile      = 8
	bootItem         = 71
)

// asProxy offers a boot file, and no address, beside the network's own server.
func (x *exchange) asProxy() *dhcpv4.DHCPv4 {
	if x.listed && x.request.MessageType() == dhcpv4.MessageTypeRequest {
		x.Store.NoteProvenAddress(x.machine.Name, inventory.AddrOf(x.request.RequestedIPAddress()))
	}
	if x.request.MessageType() != dhcpv4.MessageTypeDiscover {
		return nil
	}
	f, boots := x.bootable()
	if !boots {
		return nil
	}
	reply := x.proxyReply(dhcpv4.MessageTypeOffer, f)
	switch {
	case f.runsScripts || f.HTTP:
		x.nameBootFile(reply, f)
	case f.Loader == ipxe.BIOS:
		x.nameBootFile(reply, f)
		reply.UpdateOption(dhcpv4.OptGeneric(dhcpv4.OptionVendorSpecificInformation, []byte{discoveryControl, 1, useBootFile, endOption}))
	default:
		// Some UEFI ignores an offer that skips discovery. All of it asks port
		// 4011 after a bare one.
	}

	x.note(f.milestone(dhcpv4.MessageTypeOffer), "offered a boot file to %s (%s), as a proxy", x.mac, f.Name)
	if secondsOf(x.request) >= stillDiscovering {
		x.stall(inventory.CauseOfferIgnored, "the machine keeps discovering: either the site's DHCP server gives it no address, "+
			"or its firmware ignores proxies. Then give that server next-server %s and the file %s, as `pilotlight doctor` prints them",
			x.address(), x.bootFile(f))
	}
	return reply
}

// asBootServer answers on port 4011, where firmware that has an address asks what to boot.
func (x *exchange) asBootServer() *dhcpv4.DHCPv4 {
	if kind := x.request.MessageType(); kind != dhcpv4.MessageTypeRequest && kind != dhcpv4.MessageTypeInform {
		return nil
	}
	f, boots := x.bootable()
	if !boots {
		return nil
	}
	reply := x.proxyReply(dhcpv4.MessageTypeAck, f)
	x.nameBootFile(reply, f)

	// A ROM that names a boot item accepts only an answer for that item.
	vendor := dhcpv4.Options{}
	readOptions(vendor, x.request.Options.Get(dhcpv4.OptionVendorSpecificInformation))
	if item := vendor[bootItem]; len(item) == 4 {
		echoed := slices.Concat([]byte{bootItem, 4}, item, []byte{endOption})
		reply.UpdateOption(dhcpv4.OptGeneric(dhcpv4.OptionVendorSpecificInformation, echoed))
	}
	x.Store.NoteProvenAddress(x.machine.Name, inventory.AddrOf(x.request.ClientIPAddr))
	x.note(f.milestone(dhcpv4.MessageTypeAck), "named %s to %s (%s) on port 4011", x.bootFile(f), x.mac, f.Name)
	return reply
}

func (x *exchange) proxyReply(kind dhcpv4.MessageType, f firmware) *dhcpv4.DHCPv4 {
	reply := x.reply(kind)
	reply.ServerIPAddr = x.address().AsSlice()
	if !f.HTTP {
		reply.UpdateOption(dhcpv4.OptClassIdentifier(pxeClass))
	}
	dhcpv4.WithOptionCopied(x.request, dhcpv4.OptionClientMachineIdentifier)(reply)
	if kind == dhcpv4.MessageTypeOffer {
		reply.SetBroadcast() // With no address in it, a relay has nowhere else to send it.
	}
	return reply
}

// secondsOf allows for the clients that write this field little-endian.
func secondsOf(request *dhcpv4.DHCPv4) uint16 {
	return min(request.NumSeconds, bits.ReverseBytes16(request.NumSeconds))
}
