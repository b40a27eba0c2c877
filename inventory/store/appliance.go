package store

import (
	"net/netip"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory/internal/boltfile"
)

const applianceKey = "appliance" // in the meta bucket: []advertisement, oldest first

// advertisement is an address that the appliance has given out as its own, from a time on.
type advertisement struct {
	Address netip.Addr `json:"address"`
	Since   time.Time  `json:"since,omitzero"`
}

// ApplianceAddress is one of the appliance's, with the installed machines that have it on their disks.
type ApplianceAddress struct {
	Address  netip.Addr
	Machines []string
}

// advertisements assumes, of a database that has recorded none, only what its backup said.
func (s *Store) advertisements() []advertisement {
	history, _ := boltfile.Read[[]advertisement](s.db, boltfile.Meta, applianceKey)
	if len(history) == 0 {
		if old, _ := s.Restored(); old.IsValid() {
			return []advertisement{{Address: old}}
		}
	}
	return history
}

// Advertise records that machines which are installed from now on will call addr.
func (s *Store) Advertise(addr netip.Addr) error {
	history := s.advertisements()
	if len(history) == 0 {
		history = []advertisement{{Address: addr}}
	} else if history[len(history)-1].Address != addr {
		history = append(history, advertisement{addr, s.now().UTC()})
	}
	return setMeta(s, applianceKey, history)
}

// ApplianceAddresses returns those that installed machines call, oldest first, and the one that was last given out.
func (s *Store) ApplianceAddresses() (addresses []ApplianceAddress) {
	history := s.advertisements()
	if len(history) == 0 {
		return nil
	}
	callers := map[netip.Addr][]string{}
	for _, m := range s.Rack().Machines {
		if state := s.State(m.Name); state.Installed() && state.AgentKey != "" {
			i := len(history) - 1
			for i > 0 && state.InstalledAt.Before(history[i].Since) {
				i--
			}
			callers[history[i].Address] = append(callers[history[i].Address], m.Name)
		}
	}
	for i, entry := range history {
		listed := slices.ContainsFunc(addresses, func(a ApplianceAddress) bool { return a.Address == entry.Address })
		if machines := callers[entry.Address]; !listed && (len(machines) > 0 || i == len(history)-1) {
			addresses = append(addresses, ApplianceAddress{entry.Address, machines})
		}
	}
	return addresses
}
