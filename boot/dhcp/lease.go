package dhcp

import (
	"cmp"
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"

	"github.com/pilotlight/pilotlight/inventory"
)

// asServer answers as the network's DHCP server (RFC 2131 4.3). It returns nil
// where silence is right.
func (x *exchange) asServer() *dhcpv4.DHCPv4 {
	kind := x.request.MessageType()
	chosen := inventory.AddrOf(x.request.ServerIdentifier())
	if chosen.IsValid() && !slices.Contains(x.addresses, chosen) && kind != dhcpv4.MessageTypeDiscover {
		if kind == dhcpv4.MessageTypeRequest && x.listed {
			x.stall(inventory.CauseRivalDHCP, "the machine took the offer of another DHCP server, %s", chosen)
		}
		return nil
	}
	switch kind {
	case dhcpv4.MessageTypeDiscover:
		return x.offer()
	case dhcpv4.MessageTypeRequest:
		return x.acknowledge()
	case dhcpv4.MessageTypeInform:
		return x.inform()
	case dhcpv4.MessageTypeDecline:
		x.decline()
	case dhcpv4.MessageTypeRelease:
		x.Store.Release(x.mac, inventory.AddrOf(x.request.ClientIPAddr))
	}
	return nil
}

func (x *exchange) offer() *dhcpv4.DHCPv4 {
	link := x.link()
	if len(link) == 0 {
		x.stall(inventory.CauseNoAddress,
			"no address to give: the machine asked from outside the rack's subnets, through %s", x.request.GatewayIPAddr)
		return nil
	}
	addr, err := x.Store.Offer(x.mac, link)
	if err != nil {
		if errors.Is(err, inventory.ErrPoolFull) && x.fullPools.Allow() {
			x.Log.Warn(err.Error() + "; widen it in the rack file")
		}
		x.stall(inventory.CauseNoAddress, "%v", err)
		return nil
	}
	return x.grant(dhcpv4.MessageTypeOffer, addr, "offered")
}

// acknowledge serves all four of a client's states: selecting, rebooting, renewing and rebinding.
func (x *exchange) acknowledge() *dhcpv4.DHCPv4 {
	addr := cmp.Or(inventory.AddrOf(x.request.RequestedIPAddress()), inventory.AddrOf(x.request.ClientIPAddr))
	err := inventory.ErrNoAddress
	if slices.ContainsFunc(x.link(), func(subnet inventory.Subnet) bool { return subnet.CIDR.Contains(addr) }) {
		err = x.Store.Lease(x.mac, addr, time.Now().Add(inventory.LeaseTime))
	} else if x.Store.Knows(x.mac) {
		err = inventory.ErrWrongAddress
	}
	if err == nil {
		return x.grant(dhcpv4.MessageTypeAck, addr, "leased")
	}
	// A client that we have no record of may be another server's, unless it chose us.
	if errors.Is(err, inventory.ErrNoAddress) && !x.listed && x.request.ServerIdentifier() == nil {
		return nil
	}
	x.note(inventory.EventDHCP, "refused its request for %s", addr)
	return x.reply(dhcpv4.MessageTypeNak)
}

// inform answers a client that has an address, and wants only the settings.
func (x *exchange) inform() *dhcpv4.DHCPv4 {
	subnet, found := x.rack.SubnetOf(inventory.AddrOf(x.request.ClientIPAddr))
	if !found || !x.listed && subnet.Pool == (inventory.Pool{}) {
		return nil
	}
	reply := x.reply(dhcpv4.MessageTypeAck)
	x.describeNetwork(reply, subnet)
	return reply
}

func (x *exchange) decline() {
	addr := inventory.AddrOf(x.request.RequestedIPAddress())
	if x.Store.Decline(x.mac, addr) {
		x.note(inventory.EventDHCP, "something else is using %s, so the machine will be offered another address", addr)
	} else {
		x.stall(inventory.CauseNoAddress, "something else is using the machine's address, %s; find that device and move it", addr)
	}
}

// grant builds an offer or an acknowledgement.
func (x *exchange) grant(kind dhcpv4.MessageType, addr netip.Addr, verb string) *dhcpv4.DHCPv4 {
	reply := x.reply(kind)
	reply.YourIPAddr = addr.AsSlice()
	reply.UpdateOption(dhcpv4.OptIPAddressLeaseTime(inventory.LeaseTime))
	subnet, _ := x.rack.SubnetOf(addr)
	x.describeNetwork(reply, subnet)

	f, boots := x.bootable()
	if boots {
		// "PXEClient" is left out: it would send UEFI looking for a proxy.
		x.nameBootFile(reply, f)
		if f.runsScripts {
			// iPXE's "no-pxedhcp" saves it waiting for one too.
			reply.UpdateOption(dhcpv4.OptGeneric(dhcpv4.OptionEtherboot, []byte{176, 1, 1}))
		}
	}
	if x.listed && f.runsScripts && kind == dhcpv4.MessageTypeAck && x.ScriptNamed != nil {
		x.ScriptNamed(x.machine.Name)
	}
	if x.listed {
		x.note(f.milestone(kind), "%s %s to %s (%s)", verb, addr, x.mac, cmp.Or(f.Name, "a DHCP client"))
	}
	return reply
}
