package server

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/fleet"
	"github.com/pilotlight/pilotlight/server/sockets"
)

// recheckInterval is for what no event tells of, such as a port that has come free, or a disk that has filled.
const recheckInterval = 5 * time.Second

// linkState is the machines' interface at one moment.
type linkState struct {
	// index is zero if there is no such interface, and changes when it is made again.
	index       int
	up, carrier bool
	addrs       []netip.Addr
}

func readLink(name string) linkState {
	iface, err := net.InterfaceByName(name)
	if err != nil {
		return linkState{}
	}
	addrs, _ := sockets.InterfaceAddresses(name) // It fails if there is none.
	return linkState{iface.Index, iface.Flags&net.FlagUp != 0, iface.Flags&net.FlagRunning != 0, addrs}
}

func (l linkState) has(addr netip.Addr) bool { return slices.Contains(l.addrs, addr) }

// followInterface keeps the ports on the interface as it is, and logs each fault as it begins and ends.
func (d *daemon) followInterface(ctx context.Context) error {
	log := faultLog{log: d.Log.With("component", "network")}
	changed, err := sockets.WatchInterfaces(ctx)
	if err != nil {
		log.log.Warn("cannot watch the interface, so it is polled", "every", recheckInterval, "error", err)
	}
	for recheck := time.Tick(recheckInterval); ctx.Err() == nil; fleet.Await(ctx, changed, recheck) {
		d.applying.Lock()
		d.ports.follow(d.store.Rack().Network)
		d.applying.Unlock()
		log.update(d.networkStatus().Faults)
	}
	return nil
}

// networkStatus looks at the interface itself, so that it is never out of date.
func (d *daemon) networkStatus() *inventory.NetworkStatus {
	link := readLink(d.Interface)
	var faults []string
	switch {
	case link.index == 0:
		faults = append(faults,
			fmt.Sprintf("the interface %s is gone, so no machine is answered; make it again with the address %s", d.Interface, d.address()))
	case !link.up:
		faults = append(faults, fmt.Sprintf("the interface %s is down, so no machine is answered; run: ip link set %[1]s up", d.Interface))
	case !link.carrier:
		faults = append(faults,
			fmt.Sprintf("the interface %s has no carrier, so no machine is answered; check the cable and the switch port", d.Interface))
	}
	if link.index != 0 {
		faults = append(faults, d.addressFaults(link)...)
	}
	for _, problem := range fitsInterface(d.Interface, withFirst(d.address(), link.addrs))(d.store.Rack()) {
		faults = append(faults, fmt.Sprintf("%s: %s; change the rack file, or remove that address", problem.Path, problem.Message))
	}
	faults = append(faults, *d.ports.failed.Load()...)
	return &inventory.NetworkStatus{Interface: d.Interface, Address: d.address(), Addresses: link.addrs, Faults: faults}
}
