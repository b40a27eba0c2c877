package dhcp

import (
	"net/netip"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

// Inventory is what the server asks about its clients, and tells of them.
type Inventory interface {
	Rack() *inventory.Rack
	MachineByMAC(inventory.MAC) (inventory.Machine, bool)
	Discovers(inventory.MAC) bool
	BootsFromDisk(name string) bool

	NoteProvenAddress(name string, addr netip.Addr)
	Trace(name string, event inventory.Event, message string)
	TraceStall(name string, err error)

	// The rest allocates addresses. A lease may be acknowledged only once it is no longer pending.
	Knows(inventory.MAC) bool
	Offer(mac inventory.MAC, link []inventory.Subnet) (netip.Addr, error)
	Lease(mac inventory.MAC, addr netip.Addr, until time.Time) error
	Release(inventory.MAC, netip.Addr)
	Decline(inventory.MAC, netip.Addr) bool
	LeasePending(netip.Addr) bool
	SyncLeases() error
}
