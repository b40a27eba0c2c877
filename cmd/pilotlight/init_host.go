package main

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/miekg/dns"
	"github.com/vishvananda/netlink"
	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
)

// hostNetwork is what the kernel and the resolver already know of one interface.
type hostNetwork struct {
	Interface string
	Address   netip.Prefix
	// Leased is true if the address will expire, as one from DHCP does.
	Leased  bool
	Gateway netip.Addr
	DNS     []netip.Addr
	// Others are the interfaces that could have been meant, if none was named.
	Others []string

	inUse        []netip.Addr
	defaultRoute *netlink.Route
}

func readHostNetwork(name string) (hostNetwork, error) {
	links, err := netlink.LinkList()
	if err != nil {
		return hostNetwork{}, fmt.Errorf("list this host's interfaces: %w", err)
	}
	var usable []hostNetwork
	for _, link := range links {
		network, err := networkOf(link)
		if err != nil {
			return network, fmt.Errorf("read the addresses of %s: %w", link.Attrs().Name, err)
		}
		if network.Address.IsValid() && (link.Attrs().Flags&net.FlagUp != 0 || network.Interface == name) {
			usable = append(usable, network)
		} else if network.Interface == name {
			return network, fmt.Errorf("%s has no IPv4 subnet that machines could share; give it one, as in: ip address add 192.0.2.1/24 dev %[1]s", name)
		}
	}
	network, err := chooseNetwork(usable, name)
	// The second file has the servers behind systemd-resolved's stub.
	network.DNS = nameServers("/etc/resolv.conf", "/run/systemd/resolve/resolv.conf")
	network.inUse = append(network.inUse, network.DNS...)
	return network, err
}

func chooseNetwork(usable []hostNetwork, name string) (hostNetwork, error) {
	var names []string
	var chosen *hostNetwork
	for i, n := range usable {
		if names = append(names, n.Interface); n.Interface == name {
			return n, nil
		}
		if len(usable) == 1 || n.defaultRoute != nil && (chosen == nil || n.defaultRoute.Priority < chosen.defaultRoute.Priority) {
			chosen = &usable[i]
		}
	}
	switch {
	case len(usable) == 0 && name == "":
		return hostNetwork{}, errors.New("no interface is up with an IPv4 subnet; give one a fixed address, as in: ip address add 192.0.2.1/24 dev eth1")
	case name != "":
		return hostNetwork{}, fmt.Errorf("this host has no interface %q; those with an IPv4 subnet are: %s", name, joined(names))
	case chosen == nil:
		return hostNetwork{}, fmt.Errorf("say with --interface which one faces the machines: %s", strings.Join(names, ", "))
	}
	chosen.Others = slices.DeleteFunc(names, func(other string) bool { return other == chosen.Interface })
	return *chosen, nil
}

// networkOf leaves Address empty if the link has no subnet with room for a machine.
func networkOf(link netlink.Link) (hostNetwork, error) {
	n := hostNetwork{Interface: link.Attrs().Name}
	addrs, err := netlink.AddrList(link, unix.AF_INET)
	if err != nil {
		return n, err
	}
	for _, a := range addrs {
		bits, _ := a.Mask.Size()
		addr := addrOf(a.IP)
		if n.inUse = append(n.inUse, addr); !n.Address.IsValid() && addr.IsGlobalUnicast() && bits <= 30 {
			n.Address, n.Leased = netip.PrefixFrom(addr, bits), a.Flags&unix.IFA_F_PERMANENT == 0
		}
	}
	routes, err := netlink.RouteList(link, unix.AF_INET)
	if err != nil {
		return n, err
	}
	for _, route := range routes {
		gateway := addrOf(route.Gw)
		isDefault := route.Dst == nil || route.Dst.String() == "0.0.0.0/0"
		if n.inUse = append(n.inUse, gateway); isDefault && n.defaultRoute == nil {
			if n.defaultRoute = &route; n.Address.Contains(gateway) {
				n.Gateway = gateway
			}
		}
	}
	neighbours, _ := netlink.NeighList(link.Attrs().Index, unix.AF_INET) // They only improve a guess.
	for _, neighbour := range neighbours {
		if len(neighbour.HardwareAddr) > 0 {
			n.inUse = append(n.inUse, addrOf(neighbour.IP))
		}
	}
	return n, nil
}

func addrOf(ip net.IP) netip.Addr {
	addr, _ := netip.AddrFromSlice(ip)
	return addr.Unmap()
}

// nameServers returns those that other machines could use, from the first file that has any.
func nameServers(paths ...string) (servers []netip.Addr) {
	const most = 3 // as many as a resolver asks
	for _, path := range paths {
		config, err := dns.ClientConfigFromFile(path)
		if err != nil {
			continue
		}
		for _, server := range config.Servers {
			if addr, _ := netip.ParseAddr(server); addr.Is4() && addr.IsGlobalUnicast() && !slices.Contains(servers, addr) {
				servers = append(servers, addr)
			}
		}
		if len(servers) > 0 {
			break
		}
	}
	return servers[:min(len(servers), most)]
}

// freeAddresses are a pool, and two addresses outside it. All are empty in a subnet with no room.
type freeAddresses struct {
	Pool, First, Second string
}

// freeAddresses takes the longest run that is not known to be in use, within the host's own /24.
// Its upper half is the pool, and the rest is for fixed addresses.
func (n hostNetwork) freeAddresses() freeAddresses {
	near := netip.PrefixFrom(n.Address.Addr(), max(n.Address.Bits(), 24)).Masked()
	var longest, run []netip.Addr
	for addr := near.Addr().Next(); near.Contains(addr.Next()); addr = addr.Next() {
		if slices.Contains(n.inUse, addr) {
			run = nil
		} else if run = append(run, addr); len(run) > len(longest) {
			longest = run
		}
	}
	if len(longest) < 4 {
		return freeAddresses{}
	}
	pool := longest[len(longest)/2].String() + "-" + longest[len(longest)-1].String()
	return freeAddresses{pool, longest[0].String(), longest[1].String()}
}

// homeOfUser looks through sudo.
func homeOfUser() string {
	if name := os.Getenv("SUDO_USER"); name != "" {
		if account, err := user.Lookup(name); err == nil {
			return account.HomeDir
		}
	}
	return os.Getenv("HOME")
}

// publicKeys reads only files named as ssh-keygen names a user's own public keys.
func publicKeys(home string) (keys []string) {
	if home == "" {
		return nil
	}
	dir := filepath.Join(home, ".ssh")
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if matches, _ := filepath.Match("id_*.pub", entry.Name()); !matches {
			continue
		}
		text, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
		key, comment, _, _, err := ssh.ParseAuthorizedKey([]byte(strings.TrimPrefix(string(text), "\ufeff")))
		if _, isCertificate := key.(*ssh.Certificate); err == nil && !isCertificate {
			keys = append(keys, strings.TrimSpace(strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))+" "+term.Printable(comment)))
		}
	}
	return keys
}
