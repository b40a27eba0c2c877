package store

import (
	"cmp"
	"errors"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/internal/boltfile"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// A dropped machine is one that the rack no longer lists, but that is installed and not retired.
// It keeps its name, address, agent and BMC, so that it can be seen and removed. Nothing else is done to it.

// droppedKey is in the meta bucket, and holds the last entry of each dropped machine: []Machine.
const droppedKey = "dropped"

// droppedFrom indexes the machines that rack leaves out. known has whatever entries they had.
func droppedFrom(rack *inventory.Index, states map[string]lifecycle.State, known []inventory.Machine) *inventory.Index {
	var machines []inventory.Machine
	for name, state := range collect.InOrder(states) {
		if _, listed := rack.ByName(name); listed || !state.InService() {
			continue
		}
		m := entry(state, name)
		if was, found := collect.Find(known, func(m inventory.Machine) bool { return m.Name == name }); found {
			m.MACs, m.Roles, m.Address, m.Arch, m.BMC = was.MACs, was.Roles, cmp.Or(m.Address, was.Address), was.Arch, was.BMC
			m.Serial, m.Disk = was.Serial, was.Disk
		}
		machines = append(machines, m)
	}
	return inventory.NewIndex(&inventory.Rack{Machines: machines})
}

// entry is what a machine's state says of it. Format 1 kept nothing else of a dropped machine.
func entry(s lifecycle.State, name string) inventory.Machine {
	m := inventory.Machine{Name: name, MACs: []inventory.MAC{s.BootMAC}, Roles: []inventory.Role{inventory.Worker}}
	if s.Installation != nil {
		m.Address = s.Installation.Address
	}
	return m
}

// droppedAfterLocked returns the machines that are dropped once next is the rack.
func (s *Store) droppedAfterLocked(next *inventory.Index) *inventory.Index {
	return droppedFrom(next, s.states, s.Machines())
}

func (s *Store) loadDropped(tx *bolt.Tx) error {
	known, err := boltfile.Get[[]inventory.Machine](tx, boltfile.Meta, droppedKey)
	s.dropped.Store(droppedFrom(s.rack.Load(), s.states, known))
	return err
}

// forgetDropped lets go of the address and the BMC's password of a dropped machine that tx retires.
func (s *Store) forgetDropped(tx *bolt.Tx, name string) error {
	gone, dropped := s.dropped.Load().ByName(name)
	if !dropped {
		return nil
	}
	rest := inventory.NewIndex(&inventory.Rack{
		Machines: slices.DeleteFunc(slices.Clone(s.Dropped()), func(m inventory.Machine) bool { return m.Name == name }),
	})
	tx.OnCommit(func() { s.dropped.Store(rest) })
	return errors.Join(s.forgetPassword(tx, gone, slices.Concat(s.Rack().Machines, rest.Machines)),
		boltfile.Put(tx, boltfile.Meta, droppedKey, rest.Machines))
}

// Dropped returns the dropped machines, by name. Callers must not change them.
func (s *Store) Dropped() []inventory.Machine { return s.dropped.Load().Machines }

// IsDropped reports whether the named machine is one of them.
func (s *Store) IsDropped(name string) bool {
	_, dropped := s.dropped.Load().ByName(name)
	return dropped
}

// Machines returns the rack's machines, and then the dropped ones. Callers must not change them.
func (s *Store) Machines() []inventory.Machine { return s.Rack().MachinesWith(s.Dropped()) }
