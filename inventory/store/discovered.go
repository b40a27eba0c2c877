package store

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/internal/boltfile"
)

// discovered is an unlisted machine's account of itself. None of it is verified.
type discovered struct {
	BootMAC  inventory.MAC      `json:"bootMAC"`
	Address  netip.Addr         `json:"address,omitzero"`
	Hardware inventory.Hardware `json:"hardware"`
	Since    time.Time          `json:"since"`
	Seen     time.Time          `json:"seen"`
}

func (d discovered) has(mac inventory.MAC) bool { return d.BootMAC == mac || d.Hardware.Has(mac) }

func (d discovered) view(name string) inventory.MachineView {
	m := inventory.Machine{
		Name: name, MACs: []inventory.MAC{d.BootMAC}, Roles: []inventory.Role{inventory.Worker},
		Settings: inventory.Settings{Arch: inventory.AMD64},
	}
	if d.Hardware.Arch == inventory.ARM64 {
		m.Arch = inventory.ARM64
	}
	for _, nic := range d.Hardware.NICs {
		if nic.Carrier && nic.MAC.IsUnicast() && !slices.Contains(m.MACs, nic.MAC) {
			m.MACs = append(m.MACs, nic.MAC)
		}
	}
	if inventory.IsDistinctiveSerial(d.Hardware.Serial) {
		m.Serial = d.Hardware.Serial
	}
	// Among several disks, the choice is the operator's.
	if disks := d.Hardware.Disks; len(disks) == 1 && disks[0].Serial != "" {
		m.Disk.Serial = disks[0].Serial
	} else if len(disks) == 1 {
		m.Disk.WWN = disks[0].WWN
	}
	return inventory.MachineView{Machine: m, Status: inventory.MachineStatus{
		Phase:    inventory.PhaseDiscovered,
		Message:  "not in the rack file; `pilotlight discovered " + name + "` prints its entry",
		Since:    d.Since,
		Address:  d.Address,
		Hardware: &d.Hardware,
	}}
}

const (
	maxDiscovered = 256
	// A discovered machine is forgotten after a week of silence or, to make room, after two hours.
	discoveredLifetime = 7 * 24 * time.Hour
	discoveredCrowded  = 2 * seenPrecision
	seenPrecision      = time.Hour
)

// ErrTooManyDiscovered is returned by [Store.Discover] when there is no room for another.
var ErrTooManyDiscovered = fmt.Errorf("%d machines have been discovered, which is the limit", maxDiscovered)

// Discovers reports whether an unlisted mac is to be booted for a look at its hardware.
// An installed machine that has been dropped from the rack file is left to its disk.
func (s *Store) Discovers(mac inventory.MAC) bool {
	if _, listed := s.MachineByMAC(mac); listed || !s.Rack().Discovery || !mac.IsUnicast() {
		return false
	}
	s.stateMu.RLock()
	defer s.stateMu.RUnlock()
	for _, state := range s.states {
		if state.Installed() && (state.BootMAC == mac || state.Hardware != nil && state.Hardware.Has(mac)) {
			return false
		}
	}
	return true
}

// Discover records what an unlisted machine, booted through mac, says of itself. It returns our name for it.
func (s *Store) Discover(mac inventory.MAC, addr netip.Addr, hardware inventory.Hardware) (name string, err error) {
	now := s.now().UTC()
	report := discovered{BootMAC: mac, Address: addr, Hardware: hardware, Since: now, Seen: now}
	if m, listed := s.ownerOf(report); listed {
		s.TraceStall(m.Name, inventory.CauseUnlistedNIC.Errorf("%s has booted through %s, which the rack file does not list", m.Name, mac))
		return m.Name, nil
	}

	err = s.update(func(tx *bolt.Tx) error {
		all := s.discoveries()
		name = "found-" + strings.ToLower(rand.Text()[:6])
		for known, earlier := range all {
			// Serials and UUIDs repeat across machines, and change on some, so only a shared NIC counts.
			if earlier.has(mac) || report.has(earlier.BootMAC) {
				name, report.Since = known, earlier.Since
				if now.Sub(earlier.Seen) < seenPrecision && earlier.Address == addr && reflect.DeepEqual(earlier.Hardware, hardware) {
					return errUnchanged
				}
			}
		}
		all[name] = report
		return s.keepDiscovered(tx, all, name)
	})
	return name, err
}

// keepDiscovered writes the record that has changed, and drops those that are of no more use.
func (s *Store) keepDiscovered(tx *bolt.Tx, all map[string]discovered, changed string) error {
	lifetime := discoveredLifetime
	if len(all) > maxDiscovered {
		lifetime = discoveredCrowded
	}
	errs := []error{boltfile.Put(tx, discoveredBucket, changed, all[changed])}
	for name, d := range all {
		if _, listed := s.ownerOf(d); listed || s.now().Sub(d.Seen) > lifetime {
			delete(all, name)
			errs = append(errs, boltfile.Delete(tx, discoveredBucket, name))
		}
	}
	if len(all) > maxDiscovered {
		return ErrTooManyDiscovered
	}
	tx.OnCommit(func() { s.setDiscovered(all) })
	return errors.Join(errs...)
}

// ForgetDiscovered takes machines off the list. One that is still running comes back with its next report.
func (s *Store) ForgetDiscovered(names ...string) error {
	return s.update(func(tx *bolt.Tx) error {
		all := s.discoveries()
		for _, name := range names {
			delete(all, name)
			if err := boltfile.Delete(tx, discoveredBucket, name); err != nil {
				return err
			}
		}
		tx.OnCommit(func() { s.setDiscovered(all) })
		return nil
	})
}

// DiscoveryFull reports whether a new machine would be refused a place on the list.
func (s *Store) DiscoveryFull() bool {
	var kept int
	for _, d := range s.discoveries() {
		if _, listed := s.ownerOf(d); !listed && s.now().Sub(d.Seen) <= discoveredCrowded {
			kept++
		}
	}
	return s.Rack().Discovery && kept >= maxDiscovered
}

func (s *Store) setDiscovered(all map[string]discovered) {
	s.stateMu.Lock()
	defer s.stateMu.Unlock()
	s.discovered = all
}

func (s *Store) discoveries() map[string]discovered {
	s.stateMu.RLock()
	defer s.stateMu.RUnlock()
	return maps.Clone(s.discovered)
}

// ownerOf returns the machine that lists any of d's NICs.
func (s *Store) ownerOf(d discovered) (inventory.Machine, bool) {
	m, listed := s.MachineByMAC(d.BootMAC)
	for _, nic := range d.Hardware.NICs {
		if !listed {
			m, listed = s.MachineByMAC(nic.MAC)
		}
	}
	return m, listed
}

// Discovered returns the unlisted machines that have reported, oldest first, each as the entry that would list it.
func (s *Store) Discovered() (views []inventory.MachineView) {
	for name, d := range s.discoveries() {
		if _, listed := s.ownerOf(d); !listed && s.Rack().Discovery && s.now().Sub(d.Seen) <= discoveredLifetime {
			views = append(views, d.view(name))
		}
	}
	noteMatches(s.Rack(), views)
	slices.SortFunc(views, func(a, b inventory.MachineView) int {
		return cmp.Or(a.Status.Since.Compare(b.Status.Since), cmp.Compare(a.Name, b.Name))
	})
	return views
}

// noteMatches says which of the entries without MACs each discovered machine claims to be. Only the operator acts on that.
func noteMatches(rack *inventory.Rack, views []inventory.MachineView) {
	if len(views) == 0 {
		return
	}
	waiting := collect.Map(rack.WithoutMACs(), inventory.Machine.Identity)
	if len(waiting) == 0 {
		return
	}
	matcher := inventory.NewMatcher(waiting)
	for i, v := range views {
		reported := v.Reported()
		reported.Serial = "" // Read-only callers see the message, which must not confirm a guess at a pinned serial.
		if entry, by, err := matcher.Match(reported, true); err != nil {
			views[i].Status.Message = err.Error() + "; check its cables and the rack file"
		} else if by != "" {
			views[i].Status.Message = fmt.Sprintf("matches %s by %s; `pilotlight discovered --into FILE` fills in its MACs", waiting[entry].Name, by)
		}
	}
}
