package plan

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// Snippets returns a digest of what a machine's snippets say, for each cost that a change to that part has.
type Snippets func(*inventory.Rack, inventory.Machine) map[inventory.Cost]string

// A Difference is a field in which a machine is not as the rack file says.
type Difference struct {
	Field string
	Cost  inventory.Cost
	// Kubeadm is true of a setting that kubeadm writes. The rest are in the machine's Ignition config.
	Kubeadm bool
}

// Drift is sorted by field.
type Drift []Difference

// Fields names the differences.
func (d Drift) Fields() []string {
	if len(d) == 0 {
		return nil
	}
	return collect.Map(d, func(one Difference) string { return one.Field })
}

// Cost is the greatest of any difference, and is empty if there is none.
func (d Drift) Cost() (cost inventory.Cost) {
	for _, one := range d {
		cost = cost.Max(one.Cost)
	}
	return cost
}

// System is what the agent can make up by converging on the machine's Ignition config.
func (d Drift) System() Drift {
	return collect.Filter(d, func(one Difference) bool { return !one.Kubeadm && one.Cost != inventory.CostReinstall })
}

// Kubeadm is what the agent can make up with kubeadm.
func (d Drift) Kubeadm() Drift {
	return collect.Filter(d, func(one Difference) bool { return one.Kubeadm })
}

// Reinstall is what only another install makes up.
func (d Drift) Reinstall() Drift {
	return collect.Filter(d, func(one Difference) bool { return one.Cost == inventory.CostReinstall })
}

// Has reports whether the name of any field matches.
func (d Drift) Has(fields *regexp.Regexp) bool {
	return slices.ContainsFunc(d, func(one Difference) bool { return fields.MatchString(one.Field) })
}

// costs has the price of each field that can change in place. The first match counts.
var costs = []struct {
	fields *regexp.Regexp
	cost   inventory.Cost
}{
	// containerd reads these at each pull.
	{regexp.MustCompile(`^containerd\..*\.(mirrors|insecure)$`), inventory.CostNone},
	{regexp.MustCompile(`^(containerd|proxy|trustedCAs)\b`), inventory.CostRestart},
	{regexp.MustCompile(`^interfaces\..*\.(addresses|gateway|routes|dns|search)$`), inventory.CostRestart},
	{regexp.MustCompile(`^network\.(domain|serveDNS|serveNTP|subnets\[.*\]\.(gateway|dns|ntp))$`), inventory.CostRestart},
	// networkd neither changes nor removes a bond or a VLAN that exists, and pods keep their MTU.
	{regexp.MustCompile(`^(interfaces|network\.subnets|sysexts)\b`), inventory.CostReboot},
	// The kubelet cannot move running pods to other cores, memory or cgroups, and one mode of kube-proxy leaves another's rules.
	{regexp.MustCompile(`^(kubernetes\.)?kubelet\.(cpuManager|memoryManager|topologyManager|reserved|cgroup)`), inventory.CostReboot},
	{proxyMode, inventory.CostReboot},
	{regexp.MustCompile(`^kubelet\b`), inventory.CostRestart},
}

var (
	ownKubelet = regexp.MustCompile(`^kubelet\b`)
	reserved   = regexp.MustCompile(`^(kubernetes\.)?kubelet\.(kube|system)Reserved\b`)
	// leftOutOfConfig are the fields that need a reinstall, and yet are not in the Ignition config.
	leftOutOfConfig = regexp.MustCompile(`^(disk|install)\b`)
)

func costOf(field string) inventory.Cost {
	for _, c := range costs {
		if c.fields.MatchString(field) {
			return c.cost
		}
	}
	if rule, _ := ruleFor(field); rule.ofCluster {
		return inventory.CostRestart
	}
	return inventory.CostReinstall
}

func isSnippet(field string) bool { return field == "butane" || field == "ignition" }

// DriftOf compares an installed machine with the rack file.
func DriftOf(r *inventory.Rack, m inventory.Machine, state lifecycle.State, snippets Snippets) (drift Drift) {
	on := state.Installation
	fields := differing(on.Fixed, fixedOf(factsOfMachine(r, m, on.Address)), sameDigest)
	for field, rule := range rules {
		if rule.satisfied != nil && !rule.satisfied(*on, r, m) {
			fields = append(fields, field)
		}
	}
	for _, field := range fields {
		switch {
		case isSnippet(field):
			drift = append(drift, Difference{field, snippetCost(r, m, *on, snippets), false})
		case !ownKubelet.MatchString(field):
			drift = append(drift, Difference{field, costOf(field), false})
		case state.Has(inventory.DutyNode):
			drift = append(drift, Difference{field, kubeadmCost(field, r, m), true})
		default:
			drift = append(drift, Difference{field, inventory.CostNone, false})
		}
	}
	// The config is made as a whole, so no part of it can be had without the part that needs a reinstall.
	if slices.ContainsFunc(drift.Reinstall(), func(d Difference) bool { return !leftOutOfConfig.MatchString(d.Field) }) {
		for i, d := range drift {
			if !d.Kubeadm {
				drift[i].Cost = inventory.CostReinstall
			}
		}
	}
	for _, field := range outdatedSettings(state.ClusterSettings, r) {
		if state.InCluster && concerns(field, state) {
			drift = append(drift, Difference{field, kubeadmCost(field, r, m), true})
		}
	}
	slices.SortFunc(drift, func(a, b Difference) int { return cmp.Compare(a.Field, b.Field) })
	return drift
}

func kubeadmCost(field string, r *inventory.Rack, m inventory.Machine) inventory.Cost {
	if reserved.MatchString(field) && r.Kubernetes != nil {
		// A static policy keeps the reserved cores and memory in its state, and refuses to start with others.
		for name, value := range collect.Merge(r.Kubernetes.Kubelet, r.SettingsOf(m).Kubelet, collect.Replace) {
			if policy, _ := value.(string); strings.HasSuffix(name, "ManagerPolicy") && strings.EqualFold(policy, "static") {
				return inventory.CostReboot
			}
		}
	}
	return costOf(field)
}

func hasSnippets(on lifecycle.Installation) bool {
	return on.Fixed["butane"]+on.Fixed["ignition"] != ""
}

func snippetCost(r *inventory.Rack, m inventory.Machine, on lifecycle.Installation, snippets Snippets) inventory.Cost {
	if on.Snippets == nil && hasSnippets(on) {
		// Only the machine knows what they said, and it refuses what would need a reinstall.
		return inventory.CostReboot
	}
	cost := inventory.CostNone
	for _, part := range differing(on.Snippets, snippets(r, m), sameDigest) {
		cost = cost.Max(part)
	}
	return cost
}

func sameDigest(a, b string) bool { return a == b }
