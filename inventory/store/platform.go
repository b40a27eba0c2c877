package store

import (
	"maps"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/internal/boltfile"
)

const (
	platformChartsKey = "platform-charts"
	platformPullsKey  = "platform-pulls"
)

// PlatformCharts returns those that the cluster was last seen to have, or the zero value.
func (s *Store) PlatformCharts() (inventory.PlatformCharts, error) {
	return boltfile.Read[inventory.PlatformCharts](s.db, boltfile.Meta, platformChartsKey)
}

// SetPlatformCharts records those that the cluster has.
func (s *Store) SetPlatformCharts(charts inventory.PlatformCharts) error {
	return setMeta(s, platformChartsKey, charts)
}

// PlatformPull is a Node's latest download of the images that an upgrade takes the platform to.
type PlatformPull struct {
	// Digest stands for the images, and for the agent that was asked.
	Digest string `json:"digest"`
	Done   bool   `json:"done,omitempty"`
}

// PlatformPull returns a machine's, or the zero value.
func (s *Store) PlatformPull(machine string) (PlatformPull, error) {
	pulls, err := boltfile.Read[map[string]PlatformPull](s.db, boltfile.Meta, platformPullsKey)
	return pulls[machine], err
}

// SetPlatformPull records a machine's, and forgets those of machines that have left the rack.
func (s *Store) SetPlatformPull(machine string, pull PlatformPull) error {
	return updateMeta(s, platformPullsKey, func(stored *map[string]PlatformPull) error {
		pulls := map[string]PlatformPull{}
		maps.Copy(pulls, *stored)
		maps.DeleteFunc(pulls, func(name string, _ PlatformPull) bool {
			_, listed := s.Machine(name)
			return !listed
		})
		pulls[machine], *stored = pull, pulls
		return nil
	})
}
