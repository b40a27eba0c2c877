package merge

import (
	"cmp"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

// machines fills in the entries that match, and returns the found machines that match none.
func (m *merger) machines(ours, theirs []*yaml.Node, foundGroups *yaml.Node) (added []*yaml.Node, err error) {
	entries := collect.Map(ours, identityOf)
	matcher := inventory.NewMatcher(entries)
	claimedBy := map[int]string{}
	groups := map[string]*yaml.Node{}
	for _, p := range pairs(get(m.file.Root, "groups")) {
		groups[p.Key] = p.Value
	}
	var problems inventory.Problems
	for _, node := range theirs {
		found := identityOf(node)
		if reported, ok := m.Reported[found.Name]; ok {
			found = reported
		}
		name := cmp.Or(found.Name, "machine")
		i, by, err := matcher.Match(found, !m.Inventory)
		if err == nil && by != "" {
			err = m.contradiction(found, entries[i], by)
		}
		switch {
		case err != nil:
			problems.Addf("", "the found %s %v", name, err)
		case by == "":
			added, m.Added = append(added, node), append(m.Added, name)
		case claimedBy[i] != "":
			problems.Addf("", "the found %s and %s both match %s in the file", claimedBy[i], name, entries[i].Name)
		default:
			claimedBy[i] = name
			m.machine(ours[i], node, by, groups, foundGroups)
		}
	}
	for i, entry := range entries {
		if claimedBy[i] == "" {
			m.Missing = append(m.Missing, entry.Name)
		}
	}
	if len(problems) > 0 {
		return nil, fmt.Errorf("some machines cannot be matched:\n%w", problems.Capped())
	}
	return added, nil
}

// contradiction tells another machine in an entry's place from the same machine with a part replaced.
func (m *merger) contradiction(found, entry inventory.Identity, by inventory.Clue) error {
	conflicts := found.Conflicts(entry)
	mac, serial := slices.Contains(conflicts, inventory.ByMAC), slices.Contains(conflicts, inventory.BySerial)
	another := mac || serial
	switch {
	case by == inventory.ByName && !m.Inventory && len(conflicts) > 0:
		return fmt.Errorf("has the name of %s in the file, but another %s; choose other names", entry.Name, conflicts[0])
	case by == inventory.ByMAC || m.Overwrite:
		return nil
	case by == inventory.BySerial:
		another = mac && slices.Contains(conflicts, inventory.ByBMC)
	case m.Inventory:
		another = mac && serial
	}
	if another {
		return fmt.Errorf("has the %s of %s in the file, but another %s; if it has replaced that machine, use --overwrite",
			by, entry.Name, conflicts[0])
	}
	return nil
}

func (m *merger) machine(ours, theirs *yaml.Node, by inventory.Clue, groups map[string]*yaml.Node, foundGroups *yaml.Node) {
	e := entry{merger: m, owner: text(get(ours, "name"))}
	if !m.Inventory {
		booted := !isEmpty(get(ours, "macs"))
		theirs = without(theirs, func(key string) bool {
			return slices.Contains([]string{"name", "roles", "address"}, key) && (booted || !isEmpty(get(ours, key)))
		})
	}
	var inherited []*yaml.Node
	for _, group := range slices.Backward(items(get(ours, "groups"))) {
		inherited = append(inherited, groups[text(group)])
	}
	inherited = append(inherited, without(m.file.Root, func(key string) bool { return key == "name" || key == "groups" }))
	hasLogin := func(level *yaml.Node) bool { return !isEmpty(get(get(level, "bmc"), "username")) }
	if !hasLogin(ours) && !slices.ContainsFunc(inherited, hasLogin) {
		e.logins = collect.Filter(items(get(theirs, "groups")), func(group *yaml.Node) bool {
			return hasLogin(cmp.Or(groups[text(group)], get(foundGroups, text(group)))) && !covers("groups", get(ours, "groups"), group)
		})
	}
	differences := len(m.Differences)
	e.compare(ours, theirs, inherited, "")
	if len(e.filled) > 0 {
		m.Filled = append(m.Filled, Filled{e.owner, by, e.filled})
	} else if len(m.Differences) == differences {
		m.Unchanged = append(m.Unchanged, e.owner)
	}
}

func identityOf(n *yaml.Node) inventory.Identity {
	id := inventory.Identity{Name: text(get(n, "name")), Serial: text(get(n, "serial"))}
	id.BMCs = []string{text(get(get(n, "bmc"), "address"))}
	for _, item := range items(get(n, "macs")) {
		if mac, err := inventory.ParseMAC(text(item)); err == nil {
			id.MACs = append(id.MACs, mac)
		}
	}
	for _, item := range items(get(n, "switchPorts")) {
		id.SwitchPorts = append(id.SwitchPorts, inventory.SwitchPort(text(item)))
	}
	return id
}
