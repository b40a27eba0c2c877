package store

import (
	"cmp"
	"errors"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// Retire revokes the agent of a machine that has left the cluster, and frees its
// address and MACs. It stays installed, so that no boot of it writes to a disk.
func (s *Store) Retire(name, message string) error {
	dropped := s.IsDropped(name)
	entry := inventory.Entry{Event: inventory.EventRetired, Message: message}
	err := s.dismiss(name, entry, func(before lifecycle.State, after *lifecycle.State) {
		after.InstalledAt = before.InstalledAt
	})
	if dropped {
		s.writeMu.Lock()
		defer s.writeMu.Unlock()
		s.eraseReplacedLocked() // Its BMC's password has gone.
	}
	return err
}

// ResetForSuccessor is [Store.Retire], but leaves the machine new, for the same or other
// hardware to take its place. It gives the permit that the replacement has, if any.
func (s *Store) ResetForSuccessor(name string, replacement lifecycle.Chore) error {
	disk := replacement.Disk
	message := "it has left the cluster; boot its successor from the network"
	if disk != nil {
		message = "it has left the cluster; boot it from the network to install it again"
	}
	return s.dismiss(name, inventory.Entry{Event: inventory.EventReopened, Message: message}, func(_ lifecycle.State, after *lifecycle.State) {
		if disk != nil {
			after.Grant(lifecycle.Erase{Disk: *disk, Others: replacement.Others, By: replacement.By}, s.now())
		}
	})
}

func (s *Store) dismiss(name string, entry inventory.Entry, keep func(before lifecycle.State, after *lifecycle.State)) error {
	entry.Time = s.now()
	return s.update(func(tx *bolt.Tx) error {
		cluster := *s.cluster.Load()
		err := s.record(tx, name, entry, func(state *lifecycle.State) error {
			before := *state
			*state = before.Revoked()
			state.DismissedKey = cmp.Or(before.AgentKey, before.DismissedKey)
			keep(before, state)
			return nil
		})
		if err != nil {
			return err
		}
		if slices.Contains(cluster.Founders, name) {
			// The others begin again without it. If there are none, any control plane may.
			cluster.Founders, cluster.InitDue = collect.Without(cluster.Founders, name), nil
		}
		return errors.Join(s.forgetDropped(tx, name), putKept(tx, clusterKey, &s.cluster, cluster))
	})
}
