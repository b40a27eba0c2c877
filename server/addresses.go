package server

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/platform/helm"
	"github.com/pilotlight/pilotlight/server/doctor"
	"github.com/pilotlight/pilotlight/server/sockets"
)

// interfaceAddresses returns those of the machines' interface, with --address first.
func (o Options) interfaceAddresses() ([]netip.Addr, error) {
	if o.Interface == "" {
		if o.Address.IsValid() {
			return nil, fmt.Errorf("--address %s needs --interface", o.Address)
		}
		return nil, nil
	}
	addrs, err := sockets.InterfaceAddresses(o.Interface)
	if err != nil || !o.Address.IsValid() {
		return addrs, err
	}
	if !slices.Contains(addrs, o.Address) {
		return nil, fmt.Errorf("%s does not have the address %s; add it, or give --address one of: %s",
			o.Interface, o.Address, strings.Trim(fmt.Sprint(addrs), "[]"))
	}
	return withFirst(o.Address, addrs), nil
}

func withFirst(first netip.Addr, addrs []netip.Addr) []netip.Addr {
	others := slices.DeleteFunc(slices.Clone(addrs), func(addr netip.Addr) bool { return addr == first })
	return slices.Insert(others, 0, first)
}

// chooseAddress returns the one of addrs that is to be given out.
func (o Options) chooseAddress(rack *inventory.Rack, addrs []netip.Addr) (netip.Addr, error) {
	addr := applianceAddress(rack, addrs)
	if o.Address.IsValid() && addr != o.Address {
		return addr, fmt.Errorf("--address %s is in none of network.subnets; add its network, or choose %s", o.Address, addr)
	}
	return addr, nil
}

// preferKnown puts first the addresses that machines know, so that the kernel's order decides nothing after the first start.
func (d *daemon) preferKnown(addrs []netip.Addr) []netip.Addr {
	if d.Address.IsValid() {
		return addrs
	}
	for _, known := range slices.Backward(d.store.ApplianceAddresses()) {
		if slices.Contains(addrs, known.Address) {
			addrs = withFirst(known.Address, addrs)
		}
	}
	return addrs
}

// address is the one that is given out. It is zero if the daemon answers no machine.
func (d *daemon) address() netip.Addr {
	if d.ports == nil {
		return netip.Addr{}
	}
	return d.ports.addr
}

// addressFaults names the addresses that machines call, and that the interface does not have.
func (d *daemon) addressFaults(link linkState) (faults []string) {
	if !link.has(d.address()) {
		faults = append(faults, fmt.Sprintf(
			"machines call the appliance at %s, which %s does not have; add it back, since installed machines call no other",
			d.address(), d.Interface))
	}
	for _, known := range d.store.ApplianceAddresses() {
		if known.Address == d.address() || link.has(known.Address) || len(known.Machines) == 0 {
			continue
		}
		faults = append(faults, fmt.Sprintf(
			"installed machines (%s) call the appliance at %s, which %s does not have; add that address to it, or reinstall them",
			doctor.Abridge(known.Machines), known.Address, d.Interface))
	}
	return faults
}

// fitsHost checks that a rack fits the addresses that the appliance has now, and gives none of them to a Service.
func (d *daemon) fitsHost(rack *inventory.Rack) []inventory.Problem {
	var addrs []netip.Addr
	if d.ports != nil {
		addrs = withFirst(d.ports.addr, readLink(d.Interface).addrs) // The advertised address counts even while it is gone.
	}
	return append(fitsInterface(d.Interface, addrs)(rack), helm.CheckApplianceAddresses(addrs)(rack)...)
}

// applianceAddress is the first of an interface's addresses that is in the
// rack's network or, while there is no rack, simply the first.
func applianceAddress(rack *inventory.Rack, addrs []netip.Addr) netip.Addr {
	for _, addr := range addrs {
		if _, inside := rack.SubnetOf(addr); inside {
			return addr
		}
	}
	return addrs[0]
}

// fitsInterface checks that the rack includes the appliance's network, and gives
// none of its addresses away.
func fitsInterface(iface string, addrs []netip.Addr) inventory.Check {
	return func(rack *inventory.Rack) (problems []inventory.Problem) {
		if len(addrs) == 0 || len(rack.Network.Subnets) == 0 {
			return nil
		}
		taken := func(path string, addr netip.Addr) {
			problems = append(problems, inventory.Problem{
				Path: path, Message: fmt.Sprintf("takes %s, which is this host's address on %s", addr, iface),
			})
		}
		for _, addr := range addrs {
			for i, subnet := range rack.Network.Subnets {
				if subnet.Pool.Contains(addr) {
					taken(fmt.Sprintf("network.subnets[%d].pool", i), addr)
				}
			}
			for i := range rack.Machines {
				m := &rack.Machines[i]
				if m.Address == addr || slices.Contains(rack.OtherAddresses(*m), addr) {
					taken(fmt.Sprintf("machines[%d].address", i), addr)
				}
			}
			if t := rack.Topology(); len(t.Holders) > 0 && t.Address == addr {
				taken("kubernetes.endpoint", addr)
			}
		}
		if _, inside := rack.SubnetOf(applianceAddress(rack, addrs)); !inside {
			const format = "none contains %s, this host's address on %s; add that network, or choose another --interface"
			problems = append(problems, inventory.Problem{Path: "network.subnets", Message: fmt.Sprintf(format, addrs[0], iface)})
		}
		return problems
	}
}
