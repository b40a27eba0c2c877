package peer

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
)

const farBridge = "far"

// The hooks replace the clients' own. Each applies a lease's address and route,
// and prints "lease EVENT: TERMS", in the same form for both clients.
const (
	udhcpcHook = `#!/usr/bin/busybox sh
[ "$1" = renew ] || ip -4 address flush dev eth0
if [ "$1" = bound ]; then
	ip address add "$ip/$subnet" dev eth0
	ip route add default via "$router"
fi
echo "lease $1: $ip/$subnet router=$router dns=$dns ntp=$ntpsrv mtu=$mtu hostname=$hostname"
`
	dhclientHook = `#!/usr/bin/busybox sh
[ "$reason" = RENEW ] || ip -4 address flush dev eth0
if [ "$reason" = BOUND ] || [ "$reason" = REBOOT ]; then
	ip address add "$new_ip_address/$new_subnet_mask" dev eth0
	ip route add default via "$new_routers"
fi
echo "lease $reason: $new_ip_address/$new_subnet_mask router=$new_routers dns=$new_domain_name_servers" \
	"ntp=$new_ntp_servers mtu=$new_interface_mtu hostname=$new_host_name"
`
	dhclientSettings = `request subnet-mask, routers, domain-name-servers, ntp-servers, interface-mtu, host-name;
initial-interval 1;
backoff-cutoff 2;
`
)

// DhclientLeases is the file in which dhclient remembers its lease.
const DhclientLeases = "/run/dhclient.leases"

var dhclient = []string{"dhclient", "-4", "-d", "-v", "-cf", "/run/dhclient.conf", "-sf", "/run/hook", "-lf", DhclientLeases, "--no-pid"}

// Udhcpc starts BusyBox's DHCP client, which renews at SIGUSR1 and releases at SIGUSR2.
func (h *Host) Udhcpc(ctx context.Context, options ...string) (*Process, error) {
	if err := h.WriteFile("/run/hook", udhcpcHook); err != nil {
		return nil, err
	}
	return h.Start(ctx, append([]string{"busybox", "udhcpc", "-f", "-i", "eth0", "-s", "/run/hook", "-T", "1", "-t", "0", "-O", "mtu"}, options...)...)
}

// Dhclient starts ISC's DHCP client, with more settings for its configuration.
func (h *Host) Dhclient(ctx context.Context, settings string) (*Process, error) {
	if err := errors.Join(h.WriteFile("/run/hook", dhclientHook), h.WriteFile("/run/dhclient.conf", dhclientSettings+settings)); err != nil {
		return nil, err
	}
	return h.Start(ctx, append(dhclient, "eth0")...)
}

// DhclientRelease gives back the lease of a dhclient that has ended.
func (h *Host) DhclientRelease(ctx context.Context) error {
	_, err := h.Run(ctx, append(dhclient, "-r", "eth0")...)
	return err
}

// Dnsmasq starts dnsmasq with the given configuration, and no other.
func (h *Host) Dnsmasq(ctx context.Context, settings string) (*Process, error) {
	if err := h.WriteFile("/run/dnsmasq.conf", settings); err != nil {
		return nil, err
	}
	p, err := h.Start(ctx, "dnsmasq", "--no-daemon", "--conf-file=/run/dnsmasq.conf", "--no-resolv", "--no-hosts", "--no-ping",
		"--dhcp-leasefile=/run/leases")
	if err == nil {
		_, err = p.Expect(ctx, "started, version")
	}
	return p, err
}

// Relay makes the host the router of another network, in which it has the
// address gateway, and starts ISC's relay. That adds option 82 to each request.
func (h *Host) Relay(ctx context.Context, gateway netip.Prefix, server netip.Addr) error {
	err := h.script(ctx, fmt.Sprintf(`/usr/bin/ip link add %[1]s up type bridge
		ip address add %[2]s dev %[1]s
		echo 1 >/proc/sys/net/ipv4/ip_forward`, farBridge, gateway)) // a setting of the host's own namespace
	if err != nil {
		return err
	}
	p, err := h.Start(ctx, "dhcrelay", "-4", "-d", "--no-pid", "-a", "-D", "-id", farBridge, "-iu", "eth0", server.String())
	if err == nil {
		_, err = p.Expect(ctx, "Socket/fallback")
	}
	return err
}
