package importer

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

var roleWords = byWord(map[inventory.Role]string{
	inventory.ControlPlane: "controlplane cp master controller control ctrl",
	inventory.Etcd:         "etcd",
	inventory.LoadBalancer: "loadbalancer lb haproxy",
	inventory.Worker:       "worker node compute agent",
})

// roleOf takes "Masters" and "k8s worker node" too.
func roleOf(text string) (inventory.Role, bool) {
	name := strings.TrimSuffix(squash(text), "s")
	name = strings.TrimPrefix(strings.TrimPrefix(name, "k8s"), "kubernetes")
	if name != "node" {
		name = strings.TrimSuffix(name, "node")
	}
	found, ok := roleWords[name]
	return found, ok
}

// misspeltRole finds the role that text is a slip of the finger from.
func misspeltRole(text string) (inventory.Role, bool) {
	for name, role := range collect.InOrder(roleWords) {
		if len(name) > 5 && levenshtein.ComputeDistance(squash(text), name) <= len(name)/6 {
			return role, true
		}
	}
	return "", false
}

func (m *machine) has(r inventory.Role) bool { return slices.Contains(m.roles, r) }

func (r *rack) withRole(wanted inventory.Role) []*machine {
	return collect.Filter(r.machines, func(m *machine) bool { return m.has(wanted) })
}

// front lists the machines that clients of the API reach first.
func (r *rack) front() []*machine {
	return collect.Or(r.withRole(inventory.LoadBalancer), r.withRole(inventory.ControlPlane))
}

func (m *machine) addRole(r inventory.Role, at Place) {
	if !m.has(r) {
		m.roles, m.rolesAt = append(m.roles, r), at
	}
}

func (m *machine) rolesNode() *node {
	var items []*node
	for _, r := range slices.Sorted(slices.Values(m.roles)) {
		// A control plane runs etcd itself unless other machines do.
		if r != inventory.Etcd || !m.has(inventory.ControlPlane) {
			items = append(items, word(string(r), m.rolesAt))
		}
	}
	if len(items) == 0 && m.rolesToDo != "" {
		items = append(items, own(string(inventory.Worker)))
	}
	return list(items...).inline().from(m.rolesAt).check(m.rolesToDo)
}
