package mirror

import (
	"context"
	"fmt"
	"slices"

	"github.com/distribution/reference"

	"github.com/pilotlight/pilotlight/boot/blobs"
	"github.com/pilotlight/pilotlight/boot/download"
	"github.com/pilotlight/pilotlight/inventory"
)

// need is something that a rack calls for, and that is either whole or missing.
type need struct {
	name string
	// field is the one in the rack file that calls for it.
	field string
	// keys are the names in the store that it consists of, and extras those that belong to it if they are there.
	keys, extras []string
	// image is set if it is one.
	image reference.Named
	// met is set if having the keys is not the whole test.
	met func() bool
	// standIn, if set, reports whether something else serves meanwhile.
	standIn func() bool
	// leadsOn is true if other needs are known only once it is met.
	leadsOn bool
	// caveat is what to know of it although it is met.
	caveat string
	// check, if set, says why what is stored is of no use. Fetching it again would not help.
	check func() error
	// canWait is true if no install needs it.
	canWait bool
	// probe fails if fetch would, as far as that can be told at once.
	fetch, probe func(context.Context) error
	// local is true if fetch asks no upstream. It then needs no probe.
	local bool
}

// needs lists what the rack calls for, in the order that a machine does.
func (m *Mirror) needs(rack *inventory.Rack) []need {
	var needs, sysexts, updates []need
	seen, official := map[string]bool{}, map[inventory.Arch][]string{}
	for _, machine := range rack.Kinds() {
		for _, s := range m.sysextsOf(rack, machine) {
			if awaitsVersion := s.Official && s.release.Version == inventory.CurrentVersion; seen[s.key()] || awaitsVersion {
				continue
			}
			seen[s.key()], sysexts = true, append(sysexts, m.sysextNeed(rack, s))
			if s.Official {
				official[s.arch] = append(official[s.arch], s.name)
			}
		}
	}
	for _, arch := range rack.Arches() {
		needs = append(needs, m.ipxeNeed(rack, arch), m.agentNeed(arch))
		if m.release(rack, arch).Version != inventory.CurrentVersion {
			needs, updates = append(needs, m.flatcarNeed(rack, arch)), append(updates, m.updateNeed(rack, arch))
			updates = append(updates, m.officialUpdateNeeds(rack, arch, official[arch])...)
		}
	}
	if rack.OS.Version == inventory.CurrentVersion && len(needs) > 0 {
		needs = append([]need{m.currentNeed(rack)}, needs...)
	}
	needs = append(needs, sysexts...)
	for _, arch := range rack.Arches() {
		needs = slices.Concat(needs, m.kubeadmNeeds(rack, arch), m.workloadNeeds(rack, arch, rack.Images))
	}
	return slices.Concat(needs, m.chartNeeds(rack), m.chartImageNeeds(rack), updates)
}

func (m *Mirror) installNeeds(rack *inventory.Rack, arch inventory.Arch) []need {
	if rack.OS.Version == inventory.CurrentVersion {
		// Until the rack itself has the number, an install would record none.
		waiting := m.currentNeed(rack)
		waiting.met = func() bool { return false }
		return []need{waiting}
	}
	return []need{m.agentNeed(arch), m.flatcarNeed(rack, arch)}
}

// explained has explain add to the errors of the need's fetch and probe.
func (n need) explained(explain func(context.Context, error) error) need {
	wrap := func(try func(context.Context) error) func(context.Context) error {
		return func(ctx context.Context) error { return explain(ctx, try(ctx)) }
	}
	n.fetch, n.probe = wrap(n.fetch), wrap(n.probe)
	return n
}

func (n need) refusal() error {
	if n.check == nil {
		return nil
	}
	return n.check()
}

func (m *Mirror) meets(n need) bool {
	if n.refusal() != nil {
		return false
	}
	if n.met != nil {
		return n.met()
	}
	return m.has(n.keys...)
}

func (m *Mirror) has(keys ...string) bool {
	return !slices.ContainsFunc(keys, func(key string) bool {
		_, found := m.store.Lookup(key)
		return !found
	})
}

// require names the first need that is not met.
func (m *Mirror) require(needs []need) error {
	for _, n := range needs {
		if status := m.status(n); !status.Ready {
			return fmt.Errorf("waiting for %s: %s", status.Name, status.Message)
		}
	}
	return nil
}

// fileNeed is a need, yet to be named, for one file. locate says where the file is, and which SHA-256 it must have.
func (m *Mirror) fileNeed(key string, locate func(context.Context) (from download.Source, sum string, err error)) need {
	return need{
		keys: []string{key},
		fetch: func(ctx context.Context) error {
			from, sum, err := locate(ctx)
			if err != nil {
				return err
			}
			return m.download(ctx, key, from, blobs.HasSHA256(sum))
		},
		probe: func(ctx context.Context) error {
			from, _, err := locate(ctx)
			if err != nil {
				return err
			}
			return m.offers(ctx, from)
		},
	}
}
