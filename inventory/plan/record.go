package plan

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// These keep the digests of what a machine has. They replace the maps that they change, which others may be reading.

// unsettled is the digest of a field from when a change to it begins until that has succeeded.
// It matches no value, so the field is put right even if the rack file goes back meanwhile.
const unsettled = "?"

// InstallationOf returns what installing m to disk now would fix. addr is its static address, if any.
func InstallationOf(
	r *inventory.Rack, m inventory.Machine, disk inventory.Disk, addr netip.Addr, bootMAC inventory.MAC, snippets Snippets,
) *lifecycle.Installation {
	on := &lifecycle.Installation{Disk: disk, Address: addr, Others: r.OtherAddresses(m), BootMAC: bootMAC, Duties: r.DutiesOf(m)}
	on.Fixed, on.Snippets = fixedOf(factsOfMachine(r, m, addr)), snippets(r, m)
	if k := r.Kubernetes; k != nil {
		on.Kubernetes = k.Version
	}
	return on
}

// fixedOf keeps digests only, since values can be long, or secret.
func fixedOf(f facts) map[string]string {
	fixed := map[string]string{}
	for field, value := range f {
		if rule, _ := ruleFor(field); rule.onDisk && rule.satisfied == nil {
			fixed[field] = inventory.DigestOf(value)
		}
	}
	return fixed
}

// DigestOf changes with any field that can drift on the machine.
func DigestOf(r *inventory.Rack, m inventory.Machine, on lifecycle.Installation) string {
	return inventory.DigestOf(fixedOf(factsOfMachine(r, m, on.Address)))
}

// with returns a copy in which the fields are as in from.
func with[K ~string](digests map[K]string, fields []K, from map[K]string) map[K]string {
	changed := map[K]string{}
	maps.Copy(changed, digests)
	for _, field := range fields {
		if changed[field] = from[field]; changed[field] == "" {
			delete(changed, field)
		}
	}
	return changed
}

// Unsettled returns a copy in which the fields match no value.
func Unsettled[K ~string](digests map[K]string, fields ...K) map[K]string {
	changed := with(digests, nil, nil)
	for _, field := range fields {
		changed[field] = unsettled
	}
	return changed
}

// Settled returns a copy of the cluster's settings in which the fields are as the rack says.
func Settled(settings map[string]string, r *inventory.Rack, fields ...string) map[string]string {
	return with(settings, fields, ClusterSettings(r))
}

// split tells the machine's own fields from the cluster's.
func (d Drift) split() (own, ofCluster []string) {
	for _, field := range d.Fields() {
		if rule, _ := ruleFor(field); rule.ofCluster {
			ofCluster = append(ofCluster, field)
		} else {
			own = append(own, field)
		}
	}
	return own, ofCluster
}

// Begin records that the machine is about to be changed in these fields.
func (d Drift) Begin(state *lifecycle.State, r *inventory.Rack, m inventory.Machine, snippets Snippets) {
	on := *state.Installation
	own, ofCluster := d.split()
	if slices.ContainsFunc(own, isSnippet) && (on.Snippets != nil || !hasSnippets(on)) {
		parts := differing(on.Snippets, snippets(r, m), sameDigest)
		on.Snippets = Unsettled(on.Snippets, append(parts, inventory.CostNone)...)
	}
	if len(d.System()) > 0 {
		on.Others = collect.Unique(slices.Concat(on.Others, r.OtherAddresses(m)))
	}
	on.Fixed, state.Installation = Unsettled(on.Fixed, own...), &on
	if len(ofCluster) > 0 {
		state.ClusterSettings = Unsettled(state.ClusterSettings, ofCluster...)
	}
	if state.Chore.KeyReadOnly && slices.Contains(ofCluster, EncryptionField) {
		state.ClusterSettings[EncryptionField] = keyMaybeRead
	}
}

// End records that the machine is now as the rack says, in these fields.
func (d Drift) End(state *lifecycle.State, r *inventory.Rack, m inventory.Machine, snippets Snippets) {
	on := *state.Installation
	own, ofCluster := d.split()
	if slices.ContainsFunc(own, isSnippet) {
		on.Snippets = snippets(r, m)
	}
	if len(d.System()) > 0 {
		on.Others = r.OtherAddresses(m)
	}
	if d.System().Cost().Exceeds(inventory.CostNone) && r.Kubernetes != nil {
		on.Kubernetes = r.Kubernetes.Version // containerd's config now names that release's pause image.
	}
	on.Fixed, state.Installation = with(on.Fixed, own, fixedOf(factsOfMachine(r, m, on.Address))), &on
	if len(ofCluster) > 0 {
		state.ClusterSettings = Settled(state.ClusterSettings, r, ofCluster...)
	}
	if state.Chore.KeyReadOnly && slices.Contains(ofCluster, EncryptionField) {
		state.ClusterSettings[EncryptionField] = keyReadable
	}
}

// RecordJoin records what a machine gets from kubeadm now: its own settings from the rack, and the rest from the cluster's ConfigMaps.
func RecordJoin(state *lifecycle.State, r *inventory.Rack, m inventory.Machine, cluster lifecycle.Cluster) {
	on := *state.Installation
	fixed := fixedOf(factsOfMachine(r, m, on.Address))
	on.Fixed = with(on.Fixed, collect.Filter(differing(on.Fixed, fixed, sameDigest), ownKubelet.MatchString), fixed)
	state.Installation, state.ClusterSettings = &on, Unsettled(ClusterSettings(r), ClusterDrift(r, cluster).Fields()...)
}

// RecordRewritten records that kubeadm is about to write a Node's settings from the cluster's ConfigMaps.
func RecordRewritten(state *lifecycle.State, r *inventory.Rack, cluster lifecycle.Cluster) {
	for _, field := range ClusterDrift(r, cluster).Fields() {
		if state.ClusterSettings[field] != cluster.Settings[field] && !ProxySettings.MatchString(field) {
			neverWrote := field == EncryptionField && !MayHaveEncrypted(*state)
			if state.ClusterSettings = Unsettled(state.ClusterSettings, field); neverWrote {
				state.ClusterSettings[field] = keyMaybeRead
			}
		}
	}
}

// WithBaseline fills in the digests that format 1 did not keep, from the rack as it is stored. That must be done before the rack changes.
func WithBaseline(state lifecycle.State, stored *inventory.Index, name string, snippets Snippets) (_ lifecycle.State, changed bool) {
	if state.ClusterSettings == nil && stored.Kubernetes != nil && (state.InCluster || !state.BootstrapAt.IsZero()) {
		state.ClusterSettings, changed = ClusterSettings(stored.Rack), true
	}
	if on := state.Installation; on != nil && on.Snippets == nil && hasSnippets(*on) {
		m, listed := stored.ByName(name)
		if listed && !slices.ContainsFunc(differing(on.Fixed, fixedOf(factsOfMachine(stored.Rack, m, on.Address)), sameDigest), isSnippet) {
			state.Installation = new(*on)
			state.Installation.Snippets = snippets(stored.Rack, m)
			changed = changed || state.Installation.Snippets != nil
		}
	}
	return state, changed
}
