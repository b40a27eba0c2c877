package store

import (
	"errors"
	"maps"
	"reflect"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/internal/boltfile"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/plan"
)

// Snippets is a [plan.Snippets] that reads each list of snippets once.
func (s *Store) Snippets(rack *inventory.Rack, m inventory.Machine) map[inventory.Cost]string {
	settings := rack.SettingsOf(m)
	if len(settings.Butane)+len(settings.Ignition) == 0 {
		return nil
	}
	digest := func(snippet inventory.Snippet) string { return rack.SnippetDigests()[snippet] }
	key := inventory.DigestOf([]any{settings.Butane, settings.Ignition, collect.Map(slices.Concat(settings.Butane, settings.Ignition), digest)})
	if s.ReadSnippets == nil {
		return map[inventory.Cost]string{inventory.CostReinstall: key}
	}
	parts, known := s.snippetParts.Load(key)
	if !known {
		parts = s.ReadSnippets(rack, m)
		s.snippetParts.Store(key, parts)
	}
	return parts.(map[inventory.Cost]string)
}

// knownDrift spares a list of machines from comparing each with its disk again.
type knownDrift struct {
	rack      *inventory.Rack
	on        *lifecycle.Installation
	inCluster bool
	settings  map[string]string
	drift     plan.Drift
}

// Drift says how a machine differs from the rack. It is empty unless the machine is installed. Callers must not change it.
func (s *Store) Drift(rack *inventory.Rack, m inventory.Machine, state lifecycle.State) plan.Drift {
	if !state.Installed() || state.Installation == nil || s.IsDropped(m.Name) {
		return nil
	}
	cached, _ := s.drifts.Load(m.Name)
	if known, ok := cached.(knownDrift); ok && known.rack == rack && known.inCluster == state.InCluster &&
		maps.Equal(known.settings, state.ClusterSettings) && (known.on == state.Installation || reflect.DeepEqual(known.on, state.Installation)) {
		return known.drift
	}
	drift := plan.DriftOf(rack, m, state, s.Snippets)
	s.drifts.Store(m.Name, knownDrift{rack, state.Installation, state.InCluster, state.ClusterSettings, drift})
	return drift
}

// A baseline is what is built, with the digests filled in that format 1 did not keep.
type baseline struct {
	plan.Built
	// filled names the machines whose states have gained some.
	filled []string
}

func (s *Store) baselineLocked() baseline {
	stored := s.rack.Load()
	b := baseline{Built: plan.Built{States: s.states, Cluster: s.Cluster(), Snippets: s.Snippets}}
	if b.Cluster.Settings == nil && b.Cluster.Started() {
		b.Cluster.Settings = plan.ClusterSettings(stored.Rack)
	}
	for name, state := range s.states {
		if state, changed := plan.WithBaseline(state, stored, name, s.Snippets); changed {
			if b.filled == nil {
				b.States = maps.Clone(s.states)
			}
			b.States[name], b.filled = state, append(b.filled, name)
		}
	}
	return b
}

func (s *Store) putBaseline(tx *bolt.Tx, b baseline) (err error) {
	if s.Cluster().Settings == nil && b.Cluster.Settings != nil {
		err = putKept(tx, clusterKey, &s.cluster, b.Cluster)
	}
	for _, name := range b.filled {
		tx.OnCommit(func() { s.remember(name, b.States[name]) })
		err = errors.Join(err, boltfile.PutShared(tx, statesBucket, name, b.States[name]))
	}
	return err
}

// SettingsRevision counts the applies that have left settings for an upgrade to roll out.
func (s *Store) SettingsRevision() int { return int(s.settingsRevision.Load()) }
