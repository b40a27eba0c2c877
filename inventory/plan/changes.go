// Package plan says what a change to the rack means for what has been built. It has no side effects.
package plan

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// Built is what is known of the machines and their cluster.
type Built struct {
	States   map[string]lifecycle.State
	Cluster  lifecycle.Cluster
	Snippets Snippets
}

// Changes lists what replacing one rack by another would do, or be refused for.
func Changes(before, after *inventory.Index, built Built, now time.Time, consent inventory.Consent) []inventory.Change {
	return plan{before, after, built.States, built.Cluster, built.Snippets, now, consent}.changes()
}

// plan compares two racks in the light of what has been built.
type plan struct {
	before, after *inventory.Index
	states        map[string]lifecycle.State
	cluster       lifecycle.Cluster
	snippets      Snippets
	now           time.Time
	consent       inventory.Consent
}

func (p plan) changes() []inventory.Change {
	ofMachines := p.machineChanges()
	if p.before.Name == "" {
		return append([]inventory.Change{{Field: "name", Added: []string{p.after.Name}, Effect: inventory.EffectInPlace}}, ofMachines...)
	}
	var changes []inventory.Change
	stored := factsOfRack(p.before.Rack)
	for _, c := range compare(stored, factsOfRack(p.after.Rack)) {
		sameField := func(other inventory.Change) bool { return other.Field == c.Field }
		if path, reason := p.refusal(c, strings.Join(stored[c.Field], ", ")); reason != "" {
			c.Effect, c.Path, c.Reason = inventory.EffectRefused, path, reason
			ofMachines = slices.DeleteFunc(ofMachines, sameField)
		} else if setting := clusterSetting(c.Field); setting != "" && p.cluster.Initialised() && p.awaitsRollout(setting) {
			c.Effect, c.Cost = inventory.EffectUpgrade, kubeadmCost(setting, p.after.Rack, inventory.Machine{})
		}
		// The rack's name is the only field that machines have too, with another meaning.
		if c.Field == "name" || !slices.ContainsFunc(ofMachines, sameField) {
			changes = append(changes, c)
		}
	}
	changes = slices.Concat(changes, ofMachines, p.conflicts(), p.needingConsent())
	if len(changes) == 0 && inventory.DigestOf(p.before.Rack) != inventory.DigestOf(p.after.Rack) {
		return []inventory.Change{{Field: "the file's layout", Effect: inventory.EffectInPlace}}
	}
	return changes
}

// refusal says where and why a change to the rack as a whole is refused, if it is. builtWith is the field's stored value.
func (p plan) refusal(c inventory.Change, builtWith string) (path, reason string) {
	rule, _ := ruleFor(c.Field)
	if rule.upgrades && (!p.frozen(rule) || p.cluster.Initialised() && len(c.Added) > 0) {
		if err := p.versionRefusal(c.Field); err != nil {
			return c.Field, err.Error()
		}
		if c.Field == "kubernetes.version" && len(c.Removed) > 0 && len(c.Added) > 0 {
			if err := p.encryptionRefusal(); err != nil {
				return c.Field, err.Error()
			}
		}
		return "", ""
	}
	if clusterSetting(c.Field) != "" && p.cluster.Initialised() && p.after.Kubernetes != nil {
		if err := p.settingRefusal(c); err != nil {
			return c.Field, err.Error()
		}
		return "", ""
	}
	switch {
	case !p.frozen(rule) || p.spellsOutEndpoint(c) || p.resizesEtcd(c):
		return "", ""
	case rule.ofCluster && p.after.Kubernetes != nil:
		return c.Field, "cannot change while the cluster is being initialised; try again when that has ended"
	case c.Field == "kubernetes.podCIDR" || c.Field == "kubernetes.serviceCIDR":
		return c.Field, "was " + builtWith + " when the cluster was built, and " + rangeRefusal
	}
	if format, derived := topologyRefusals[c.Field]; derived {
		return "kubernetes", fmt.Sprintf(format, builtWith)
	}
	if builtWith == "" {
		return c.Field, "cannot change, since the cluster was built without this field; undo the change"
	}
	return c.Field, "cannot change, since the cluster was built with " + builtWith + "; restore that value"
}

// topologyRefusals name the fields to restore, since the topology is no field of the rack file.
var topologyRefusals = map[string]string{
	"topology.etcd": "the layout of etcd (%s) cannot change once the cluster is built; restore the machines' roles and addresses",
	"topology.virtualAddress": "the virtual address (%s) cannot change once the cluster is built; " +
		"restore the machines' roles, kubernetes.endpoint and kubernetes.balancer",
	"topology.apiServerPort": "the API servers' port (%s) cannot change once the cluster is built; " +
		"restore the machines' roles and kubernetes.endpoint",
}

// resizesEtcd is true if a running etcd that is not stacked only gains or loses machines.
func (p plan) resizesEtcd(c inventory.Change) bool {
	return c.Field == "topology.etcd" && p.cluster.EtcdFormed && len(p.after.Topology().Etcd) > 0
}

// spellsOutEndpoint is true if the rack begins to name the address that a lease gave.
func (p plan) spellsOutEndpoint(c inventory.Change) bool {
	return c.Field == "kubernetes.endpoint" && p.after.Kubernetes != nil &&
		cmp.Or(p.after.Topology().Endpoint, p.cluster.Endpoint) == p.cluster.Endpoint
}

func (p plan) machineChanges() (changes []inventory.Change) {
	places := map[string]int{}
	record := func(name string, c inventory.Change) {
		key := fmt.Sprintf("%q", []any{c.Field, c.Effect, c.Cost, c.Reason, c.Removed, c.Added})
		if _, seen := places[key]; !seen {
			places[key], changes = len(changes), append(changes, c)
		}
		shared := &changes[places[key]]
		shared.Machines = append(shared.Machines, name)
	}
	for _, name := range p.dropped() {
		c := inventory.Change{Field: "machines", Removed: []string{"dropped from the rack"}, Effect: inventory.EffectInPlace}
		switch {
		case !p.inUse(name):
			record(name, c)
		case p.consent.Prune && p.dropRefusal(name) == nil:
			c.Removed[0] += ", and left running"
			c.Reason = "each is still shown, and keeps its address, until `pilotlight remove NAME`"
			record(name, c)
		}
	}
	sameSurroundings := inheritAlike(p.before.Rack, p.after.Rack)
	var former inventory.Machine // Out here, it is put on the heap only once.
	for i, m := range p.after.Machines {
		var known bool
		if former, known = p.before.ByName(m.Name); known && sameSurroundings && reflect.DeepEqual(&former, &p.after.Machines[i]) {
			continue
		}
		var addr netip.Addr
		on := p.installation(m.Name)
		if on != nil {
			addr = on.Address
		}
		differences := []inventory.Change{{Field: "machines", Added: []string{"listed"}, Effect: inventory.EffectInPlace}}
		if known {
			differences = compare(factsOfMachine(p.before.Rack, former, addr), factsOfMachine(p.after.Rack, m, addr))
		}
		var drift Drift
		if on != nil && len(differences) > 0 {
			drift = DriftOf(p.after.Rack, m, p.states[m.Name], p.snippets)
		}
		for _, c := range differences {
			if on != nil {
				c = withEffect(c, m.Name, p.states[m.Name], drift)
			}
			record(m.Name, c)
		}
	}
	slices.SortStableFunc(changes, func(a, b inventory.Change) int { return cmp.Compare(a.Field, b.Field) })
	return changes
}

// withEffect says what a change means for an installed machine. Going back to what is on the disk needs nothing.
func withEffect(c inventory.Change, name string, state lifecycle.State, drift Drift) inventory.Change {
	rule, _ := ruleFor(c.Field)
	concerned := Drift(collect.Filter(drift, func(d Difference) bool {
		return c.Field == "machines" || strings.HasPrefix(c.Field+".", d.Field+".")
	}))
	quiet := drift.System().Cost() == inventory.CostNone && state.Running.Converges
	switch c.Cost = concerned.Cost(); {
	case outdatedBy(state, c):
		c.Effect = inventory.EffectUpgrade
	case rule.onDisk && rule.satisfied == nil && state.Chore.Kind == inventory.ChoreUpgrade:
		c.Effect, c.Path, c.Reason = inventory.EffectRefused, c.Field, errBeingUpgraded(name).Error()
	case c.Cost == inventory.CostReinstall:
		c.Effect, c.Reason = inventory.EffectReinstall, rule.caution
	case c.Cost == "" || c.Cost == inventory.CostNone && quiet:
	case len(concerned.System()) == 0 && !state.InCluster:
		c.Cost = "" // Its join will bring it.
	default:
		c.Effect, c.Reason = inventory.EffectUpgrade, rule.caution
	}
	return c
}

// dropped names the machines that the new rack no longer lists.
func (p plan) dropped() (names []string) {
	for _, m := range p.before.Machines {
		if _, listed := p.after.ByName(m.Name); !listed {
			names = append(names, m.Name)
		}
	}
	return names
}

// outdatedBy reports whether a change names a version that the machine does not run.
func outdatedBy(s lifecycle.State, c inventory.Change) bool {
	switch {
	case len(c.Removed) == 0 || len(c.Added) == 0:
		return false
	case c.Field == "os.version":
		return c.Added[0] != s.Running.OS
	case c.Field == "kubernetes.version" && s.InEtcd && !s.Has(inventory.DutyNode):
		return inventory.Older(s.EtcdVersion, (&inventory.Kubernetes{Version: c.Added[0]}).PinnedEtcd())
	}
	return c.Field == "kubernetes.version" && c.Added[0] != s.KubernetesVersion()
}

// installation is nil unless a disk has been written for the machine, or is being.
func (p plan) installation(name string) *lifecycle.Installation {
	if state := p.states[name]; state.Installed() || state.Phase == inventory.PhaseInstalling {
		return state.Installation
	}
	return nil
}

// compare marks every change as in place.
func compare(before, after facts) (changes []inventory.Change) {
	for _, field := range differing(before, after, slices.Equal) {
		c := inventory.Change{
			Field: field, Removed: without(before[field], after[field]), Added: without(after[field], before[field]),
			Effect: inventory.EffectInPlace,
		}
		if len(c.Removed)+len(c.Added) == 0 {
			c.Removed, c.Added = before[field], after[field] // Only the order is new.
		}
		if strings.HasPrefix(field, "proxy.http") {
			c.Removed, c.Added = redacted(c.Removed), redacted(c.Added)
		}
		if strings.HasPrefix(field, "containerd.") && strings.HasSuffix(field, ".password") {
			mask := []string{inventory.Masked}
			c.Removed, c.Added = slices.Repeat(mask, len(c.Removed)), slices.Repeat(mask, len(c.Added))
		}
		changes = append(changes, c)
	}
	return changes
}

func without(items, others []string) []string {
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool { return slices.Contains(others, item) })
}

func redacted(urls []string) (safe []string) {
	for _, text := range urls {
		u, _ := url.Parse(text)
		if u.User != nil {
			u.User = url.User(inventory.Masked) // The name may be a token.
		}
		safe = append(safe, u.String())
	}
	return safe
}
