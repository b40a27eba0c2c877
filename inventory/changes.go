package inventory

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Change is one difference between two racks. Settings are compared as each
// machine inherits them, and machines that change alike share one Change.
type Change struct {
	// Field is a path in the rack file or, if there are Machines, in each of them.
	Field    string   `json:"field"`
	Machines []string `json:"machines,omitempty"`
	// Removed and Added hold the old and the new value, or the items that a list loses and gains.
	Removed []string `json:"removed,omitempty"`
	Added   []string `json:"added,omitempty"`
	Effect  Effect   `json:"effect" enum:"in-place,upgrade,reinstall,refused"`
	// Reason says why a change is refused, or what to beware of. Path is where a refusal lies in the new rack.
	Reason string `json:"reason,omitempty"`
	Path   string `json:"path,omitempty"`
}

// masked stands for a secret in a [Change].
const masked = "xxxxx"

// Refusals returns the changes that are refused, as problems.
func Refusals(changes []Change) (problems Problems) {
	for _, c := range changes {
		if c.Effect == EffectRefused {
			problems.addf(c.Path, "%s", c.Reason)
		}
	}
	return problems
}

// plan compares two racks in the light of what has been built.
type plan struct {
	before, after *indexedRack
	states        map[string]State
	cluster       Cluster
	now           time.Time
	consent       Consent
}

func (p plan) changes() []Change {
	ofMachines := p.machineChanges()
	if p.before.Name == "" {
		return append([]Change{{Field: "name", Added: []string{p.after.Name}, Effect: EffectInPlace}}, ofMachines...)
	}
	var changes []Change
	for _, c := range compare(factsOfRack(p.before.Rack), factsOfRack(p.after.Rack)) {
		sameField := func(other Change) bool { return other.Field == c.Field }
		if path, reason := p.refusal(c); reason != "" {
			c.Effect, c.Path, c.Reason = EffectRefused, path, reason
			ofMachines = slices.DeleteFunc(ofMachines, sameField)
		}
		// The rack's name is the only field that machines have too, with another meaning.
		if c.Field == "name" || !slices.ContainsFunc(ofMachines, sameField) {
			changes = append(changes, c)
		}
	}
	changes = slices.Concat(changes, ofMachines, p.conflicts(), p.harmful())
	if len(changes) == 0 && digestOf(p.before.Rack) != digestOf(p.after.Rack) {
		return []Change{{Field: "the file's layout", Effect: EffectInPlace}}
	}
	return changes
}

// refusal says where and why a change to the rack as a whole is refused, if it is.
func (p plan) refusal(c Change) (path, reason string) {
	rule, _ := ruleFor(c.Field)
	if rule.upgrades && (!p.binds(rule) || p.cluster.Initialised() && len(c.Added) > 0) {
		if err := p.versionRefusal(c.Field); err != nil {
			return c.Field, err.Error()
		}
		return "", ""
	}
	if !p.binds(rule) || p.spellsOutEndpoint(c) || p.resizesEtcd(c) || p.removesFault(c) {
		return "", ""
	}
	reason = "cannot change, since the cluster was built with " + cmp.Or(strings.Join(c.Removed, ", "), "its default")
	if rest, derived := strings.CutPrefix(c.Field, "topology."); derived {
		return "kubernetes", "the machines' roles decide its " + rest + ", which " + reason
	}
	return c.Field, reason
}

// resizesEtcd is true if a running etcd that is not stacked only gains or loses machines.
func (p plan) resizesEtcd(c Change) bool {
	return c.Field == "topology.etcd" && p.cluster.EtcdFormed && len(p.after.Topology().Etcd) > 0
}

// spellsOutEndpoint is true if the rack begins to name the address that a lease gave.
func (p plan) spellsOutEndpoint(c Change) bool {
	return c.Field == "kubernetes.endpoint" && p.after.Kubernetes != nil && cmp.Or(p.after.Topology().Endpoint, p.cluster.Endpoint) == p.cluster.Endpoint
}

func (p plan) machineChanges() (changes []Change) {
	places := map[string]int{}
	record := func(name string, c Change) {
		key := fmt.Sprintf("%q", []any{c.Field, c.Effect, c.Removed, c.Added})
		if _, seen := places[key]; !seen {
			places[key], changes = len(changes), append(changes, c)
		}
		shared := &changes[places[key]]
		shared.Machines = append(shared.Machines, name)
	}
	for _, m := range p.before.Machines {
		switch _, kept := p.after.byName[m.Name]; {
		case kept:
		case !p.inUse(m.Name):
			record(m.Name, Change{Field: "machines", Removed: []string{"dropped from the rack"}, Effect: EffectInPlace})
		case p.consent.Prune && p.dropRefusal(m.Name) == nil:
			record(m.Name, Change{Field: "machines", Removed: []string{"dropped from the rack, and left running"}, Effect: EffectInPlace,
				Reason: "each stays in view, and holds its address, until `pilotlight remove NAME`"})
		}
	}
	for _, m := range p.after.Machines {
		var addr netip.Addr
		on := p.installation(m.Name)
		if on != nil {
			addr = on.Address
		}
		differences := []Change{{Field: "machines", Added: []string{"listed"}, Effect: EffectInPlace}}
		if former, known := p.before.byName[m.Name]; known {
			differences = compare(factsOfMachine(p.before.Rack, former, addr), factsOfMachine(p.after.Rack, m, addr))
		}
		var drift []string
		if on != nil && len(differences) > 0 {
			drift = p.after.drift(m, *on)
		}
		for _, c := range differences {
			// Going back to what is on the disk needs nothing.
			if on != nil && p.states[m.Name].outdatedBy(c) {
				c.Effect = EffectUpgrade
			} else if slices.ContainsFunc(drift, func(field string) bool { return c.Field == "machines" || strings.HasPrefix(c.Field+".", field+".") }) {
				rule, _ := ruleFor(c.Field)
				c.Effect, c.Reason = EffectReinstall, rule.caution
			}
			record(m.Name, c)
		}
	}
	slices.SortStableFunc(changes, func(a, b Change) int { return cmp.Compare(a.Field, b.Field) })
	return changes
}

// outdatedBy reports whether a change names a version that the machine does not run.
func (s State) outdatedBy(c Change) bool {
	switch {
	case len(c.Removed) == 0 || len(c.Added) == 0:
		return false
	case c.Field == "os.version":
		return c.Added[0] != s.Running.OS
	case c.Field == "kubernetes.version" && s.InEtcd && !s.Has(DutyNode):
		return Older(s.EtcdVersion, (&Kubernetes{Version: c.Added[0]}).series().etcd)
	}
	return c.Field == "kubernetes.version" && c.Added[0] != s.KubernetesVersion()
}

// installation is nil unless a disk has been written for the machine, or is being.
func (p plan) installation(name string) *Installation {
	if state := p.states[name]; state.Installed() || state.Phase == PhaseInstalling {
		return state.Installation
	}
	return nil
}

// compare marks every change as in place.
func compare(before, after facts) (changes []Change) {
	for _, field := range differing(before, after, slices.Equal) {
		c := Change{Field: field, Removed: without(before[field], after[field]), Added: without(after[field], before[field]), Effect: EffectInPlace}
		if len(c.Removed)+len(c.Added) == 0 {
			c.Removed, c.Added = before[field], after[field] // Only the order is new.
		}
		if strings.HasPrefix(field, "proxy.http") {
			c.Removed, c.Added = redacted(c.Removed), redacted(c.Added)
		}
		if strings.HasPrefix(field, "containerd.") && strings.HasSuffix(field, ".password") {
			c.Removed, c.Added = slices.Repeat([]string{masked}, len(c.Removed)), slices.Repeat([]string{masked}, len(c.Added))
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
			u.User = url.User(masked) // The name may be a token.
		}
		safe = append(safe, u.String())
	}
	return safe
}
