package server

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/platform/helm"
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
		faults = append(faults, fmt.Sprintf("machines call the appliance at %s, which %s does not have; add it back, since installed machines call no other", d.address(), d.Interface))
	}
	for _, known := range d.store.ApplianceAddresses() {
		if known.Address == d.address() || link.has(known.Address) || len(known.Machines) == 0 {
			continue
		}
		names := strings.Join(known.Machines[:min(len(known.Machines), 3)], ", ")
		if more := len(known.Machines) - 3; more > 0 {
			names += fmt.Sprintf(" and %d more", more)
		}
		faults = append(faults, fmt.Sprintf("installed machines (%s) call the appliance at %s, which %s does not have; add it beside the others, or reinstall them", names, known.Address, d.Interface))
	}
	return faults
}

// fitsHost checks a rack against the addresses that the appliance has now.
func (d *daemon) fitsHost(rack *inventory.Rack) []inventory.Problem {
	return fitsInterface(d.Interface, d.hostAddresses())(rack)
}

// apartFromHost checks that the platform gives none of those addresses to a Service.
func (d *daemon) apartFromHost(rack *inventory.Rack) []inventory.Problem {
	return helm.CheckApplianceAddresses(d.hostAddresses())(rack)
}

// hostAddresses begins with the one that is given out, even while that is gone.
func (d *daemon) hostAddresses() []netip.Addr {
	if d.ports == nil {
		return nil
	}
	return withFirst(d.ports.addr, readLink(d.Interface).addrs)
}

// backupAddress is the one that a restored appliance most needs to have.
func (d *daemon) backupAddress() netip.Addr {
	for _, known := range d.store.ApplianceAddresses() {
		if len(known.Machines) > 0 {
			return known.Address
		}
	}
	old, _ := d.store.Restored()
	return cmp.Or(old, d.address())
}
