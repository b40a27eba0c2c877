package pxe

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/dhcpv4/nclient4"
	"github.com/insomniacslk/dhcp/iana"
	"github.com/vishvananda/netlink"
)

const (
	proxyPort = 4011
	proxyWait = 3 * time.Second
)

// ipxeFeatures are the parts of option 175 by which iPXE says that it can fetch
// over HTTP and start a bzImage.
var ipxeFeatures = []byte{19, 1, 1, 24, 1, 1}

// ask gives nic an address, and returns the answer that names the boot file:
// that of the DHCP server, or of a proxy beside it.
func ask(ctx context.Context, nic netlink.Link, extra ...dhcpv4.Modifier) (*dhcpv4.DHCPv4, error) {
	firmware := append([]dhcpv4.Modifier{
		dhcpv4.WithOption(dhcpv4.OptClassIdentifier("PXEClient:Arch:00000:UNDI:002001")),
		dhcpv4.WithOption(dhcpv4.OptClientArch(iana.INTEL_X86PC)),
		dhcpv4.WithGeneric(dhcpv4.OptionClientNetworkInterfaceIdentifier, []byte{1, 2, 1}),
		dhcpv4.WithRequestedOptions(dhcpv4.OptionTFTPServerName, dhcpv4.OptionBootfileName),
	}, extra...)
	ack, proxy, err := lease(ctx, nic, append(firmware, dhcpv4.WithBroadcast(true)))
	if err != nil {
		return nil, fmt.Errorf("DHCP: %w", err)
	}
	address := &netlink.Addr{IPNet: &net.IPNet{IP: ack.YourIPAddr, Mask: ack.SubnetMask()}}
	if err := netlink.AddrReplace(nic, address); err != nil {
		return nil, fmt.Errorf("use %s: %w", address, err)
	}
	if proxy != nil {
		if ack, err = askProxy(proxy, append(firmware, dhcpv4.WithHwAddr(nic.Attrs().HardwareAddr), dhcpv4.WithClientIP(address.IP))); err != nil {
			return nil, fmt.Errorf("proxy DHCP: %w", err)
		}
	}
	log.Printf("DHCP gave %s and the boot file %q", address.IP, bootFile(ack))
	return ack, nil
}

// lease takes an address. If its offer has no boot file, lease waits a little
// for a proxy's offer too, and returns that proxy's address.
func lease(ctx context.Context, nic netlink.Link, firmware []dhcpv4.Modifier) (ack *dhcpv4.DHCPv4, proxy net.IP, err error) {
	// As iPXE does, it asks again after a second, and then less often. A link that has only just come up loses the first packet.
	client, err := nclient4.New(nic.Attrs().Name, nclient4.WithTimeout(time.Second), nclient4.WithRetry(5))
	if err != nil {
		return nil, nil, err
	}
	defer client.Close()
	discover, err := dhcpv4.NewDiscovery(nic.Attrs().HardwareAddr, firmware...)
	if err != nil {
		return nil, nil, err
	}

	listening, enough := context.WithCancel(ctx)
	defer enough()
	var offer *dhcpv4.DHCPv4
	_, err = client.SendAndRead(listening, nclient4.DefaultServers, discover, func(answer *dhcpv4.DHCPv4) bool {
		switch {
		case answer.MessageType() != dhcpv4.MessageTypeOffer:
		case !answer.YourIPAddr.IsUnspecified():
			offer = answer
			time.AfterFunc(proxyWait, enough)
		case answer.ClassIdentifier() == "PXEClient":
			proxy = answer.ServerIdentifier()
		}
		return offer != nil && (proxy != nil || bootFile(offer) != "")
	})
	if offer == nil {
		return nil, nil, err
	}
	lease, err := client.RequestFromOffer(ctx, offer, firmware...)
	if err != nil {
		return nil, nil, err
	}
	return lease.ACK, proxy, nil
}

func askProxy(proxy net.IP, firmware []dhcpv4.Modifier) (*dhcpv4.DHCPv4, error) {
	request, err := dhcpv4.New(append(firmware, dhcpv4.WithMessageType(dhcpv4.MessageTypeRequest))...)
	if err != nil {
		return nil, err
	}
	conn, err := net.DialUDP("udp4", &net.UDPAddr{Port: dhcpv4.ClientPort}, &net.UDPAddr{IP: proxy, Port: proxyPort})
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	_, err = conn.Write(request.ToBytes())
	if err := errors.Join(err, conn.SetReadDeadline(time.Now().Add(proxyWait))); err != nil {
		return nil, err
	}
	answer := make([]byte, nclient4.MaxMessageSize)
	n, err := conn.Read(answer)
	if err != nil {
		return nil, err
	}
	return dhcpv4.FromBytes(answer[:n])
}

func bootFile(ack *dhcpv4.DHCPv4) string {
	if ack.BootFileName != "" {
		return ack.BootFileName
	}
	return ack.BootFileNameOption()
}

// flush removes nic's addresses. It can fail only if they are gone already.
func flush(nic netlink.Link) {
	addresses, _ := netlink.AddrList(nic, netlink.FAMILY_V4)
	for _, address := range addresses {
		_ = netlink.AddrDel(nic, &address)
	}
}
