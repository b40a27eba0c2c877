package importer

import (
	"fmt"
	"slices"

	"github.com/pilotlight/pilotlight/inventory/collect"
)

// shareable lists, for a machine's field, the values within it that a group can hold for many machines.
var shareable = []struct {
	field, group string
	keys         []string
}{
	{"bmc", "login", []string{"username", "passwordEnv"}},
	{"disk", "install-disk", []string{"path"}},
	{"interfaces", "network", []string{"mode", "id", "parent", "dhcp", "networks", "mtu"}},
}

// share moves what several machines' entries have in common to groups.
func (r *rack) share(entries []*node) {
	for _, kind := range shareable {
		type sharer struct{ entry, field, common, rest *node }
		var order []string
		alike := map[string][]sharer{}
		for _, entry := range entries {
			field := entry.field(kind.field)
			// A machine's own disk replaces its group's whole.
			if common, rest := field.divide(kind.keys); common != nil && (rest == nil || kind.field != "disk") {
				text := string(common.appendJSON(nil))
				order, alike[text] = append(order, text), append(alike[text], sharer{entry, field, common, rest})
			}
		}
		count := 1
		for _, text := range collect.Filter(collect.Unique(order), func(text string) bool { return len(alike[text]) > 1 }) {
			name := kind.group
			for ; r.groupsByName[name] != nil; name = fmt.Sprint(kind.group, "-", count) {
				count++
			}
			r.group(name, place{}).settings = []*node{alike[text][0].common}
			for _, s := range alike[text] {
				groups := s.entry.field("groups")
				groups.kind, groups.items = kindList, append(groups.items, own(name))
				if s.rest == nil {
					s.rest = blank(s.field.todo).as(kind.field)
				}
				*s.field = *s.rest
			}
		}
	}
}

// divide parts a mapping into the values that have one of the keys, and the rest.
func (n *node) divide(keys []string) (common, rest *node) {
	switch {
	case n == nil || n.kind != kindMapping && !slices.Contains(keys, n.key) || n.kind == kindBlank:
		return nil, n
	case n.kind != kindMapping:
		return n, nil
	}
	var commons, rests []*node
	for _, item := range n.items {
		common, rest = item.divide(keys)
		commons, rests = append(commons, common), append(rests, rest)
	}
	common, rest = mapping(commons...).as(n.key).from(n.at), mapping(rests...).as(n.key).from(n.at)
	if common == nil || n.key == "disk" {
		return common, rest.check(n.todo)
	}
	return common.check(n.todo), rest
}
