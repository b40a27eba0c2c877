package importer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/hosts"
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

// assignRoles makes a role of each word that names one, and a group of any other.
func (r *rack) assignRoles(m *machine, h hosts.Host) {
	guesses := slices.Clone(h.Tags)
	// EKS Anywhere has no role column: its cluster spec selects by labels such as type=cp.
	for _, label := range h.Labels {
		key, text, _ := strings.Cut(label.Text, "=")
		if _, isRole := roleOf(text); isRole && len(h.Roles) == 0 && (squash(key) == "type" || squash(key) == "role") {
			guesses = append(guesses, label.At.Value(text))
		}
	}
	for _, given := range h.Roles {
		words := strings.Fields(given.Text)
		if slices.ContainsFunc(words, func(word string) bool { _, isRole := roleOf(word); return !isRole }) {
			words = []string{given.Text}
		}
		for _, word := range words {
			if role, isRole := roleOf(word); isRole {
				m.addRole(role, given.At)
			} else if r.join(m, word, given.At); dnsLabel(word) != "" {
				r.group(word, given.At).todo = fmt.Sprintf("check the roles of this group's machines: %q is not a rack file's role", strings.ToLower(word))
			}
		}
	}
	for _, tag := range guesses {
		if role, isRole := roleOf(tag.Text); !isRole {
			r.join(m, tag.Text, tag.At)
		} else if m.addRole(role, tag.At); role != inventory.Worker {
			m.rolesToDo = "check the role, which is a guess from a tag or a label"
		}
	}
	for _, name := range h.Groups {
		r.join(m, name.Text, name.At)
	}
}

func (m *machine) has(r inventory.Role) bool { return slices.Contains(m.roles, r) }

func (r *rack) withRole(wanted inventory.Role) []*machine {
	return collect.Filter(r.machines, func(m *machine) bool { return m.has(wanted) })
}

// front lists the machines that clients of the API reach first.
func (r *rack) front() []*machine {
	return collect.Or(r.withRole(inventory.LoadBalancer), r.withRole(inventory.ControlPlane))
}

func (m *machine) addRole(r inventory.Role, at place) {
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
