package merge

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// entry merges the fields of one machine or group.
type entry struct {
	*merger
	owner string
	// fixed, if set, says why nothing in it is changed.
	fixed  string
	filled []string
	// logins are the source's groups that have the login which a machine lacks.
	logins []*yaml.Node
}

// alternatives are fields that say one thing in several ways. Where the user has chosen one, no other is added.
var alternatives = [][]string{
	{"bmc.password", "bmc.passwordFile", "bmc.passwordEnv"},
	{"bmc.ca", "bmc.caFile", "bmc.fingerprint"},
	{"disk.serial", "disk.wwn", "disk.path", "disk.size", "disk.kind"},
}

// compare merges one mapping into another. inherited has the mappings that give ours its defaults, the strongest first.
func (e *entry) compare(ours, theirs *yaml.Node, inherited []*yaml.Node, parent string) {
	absent := e.lacking(ours, theirs, inherited, parent)
	if why := e.whyFixed(ours); why != "" {
		for pair := range slices.Chunk(absent, 2) {
			e.note(yamldoc.Key(parent, pair[0].Value), nil, pair[1], why)
		}
		return
	}
	for pair := range slices.Chunk(absent, 2) {
		e.filled = append(e.filled, yamldoc.Key(parent, pair[0].Value))
	}
	e.file.Extend(ours, absent...)
}

// lacking merges the fields that ours has, and returns the keys and values that it is to gain. ours may be nil.
func (e *entry) lacking(ours, theirs *yaml.Node, inherited []*yaml.Node, parent string) (absent []*yaml.Node) {
	for _, p := range pairs(theirs) {
		path, own, value := yamldoc.Key(parent, p.Key), get(ours, p.Key), p.Value
		defaults := collect.Filter(collect.Map(inherited, func(n *yaml.Node) *yaml.Node { return get(n, p.Key) }),
			func(n *yaml.Node) bool { return !isEmpty(n) })
		current := own
		if isEmpty(own) {
			current, _ = collect.Find(defaults, func(*yaml.Node) bool { return true })
		}
		why := e.whyFixed(cmp.Or(own, ours))
		whole := path == "disk" && e.DiskChosen
		switch {
		case isEmpty(value) && (value.Kind != yaml.MappingNode || own != nil || current != nil):
			continue
		case isEmpty(own) && hasAlternative(path, append([]*yaml.Node{ours}, inherited...)),
			path == "bmc.fingerprint" && strings.HasPrefix(text(get(ours, "address")), "ipmi:"):
			continue
		case current == nil:
			if path == "arch" && text(value) == string(inventory.AMD64) || path == "roles" && show(value) == "[worker]" {
				continue // The default.
			}
		case path == "groups" && len(e.logins) > 0 && why == "" && !e.Overwrite:
			// They go first, so that the settings of the user's groups stay in force.
			value = &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle, Content: slices.Concat(e.logins, items(current))}
			e.filled = append(e.filled, path)
		case !whole && value.Kind == yaml.MappingNode && yamldoc.Resolve(current).Kind == yaml.MappingNode:
			if current == own {
				e.compare(own, value, defaults, path)
				continue
			}
			if value = (&yaml.Node{Kind: value.Kind, Style: value.Style, Content: e.lacking(nil, value, defaults, path)}); isEmpty(value) {
				continue
			}
		case covers(p.Key, current, value) && (!whole || covers(p.Key, value, current)):
			continue
		default:
			if path == "name" {
				why = "to rename a machine, edit the file"
			}
			if e.note(path, current, value, why); why != "" || !e.Overwrite {
				continue
			}
			if path == "groups" { // The user's groups hold settings that no source knows.
				more := collect.Filter(items(value), func(group *yaml.Node) bool { return !covers(p.Key, current, group) })
				value = &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle, Content: slices.Concat(items(current), more)}
			}
		}
		switch {
		case own == nil:
			absent = append(absent, keyOf(theirs, p.Key), value)
		case why != "":
			e.note(path, nil, value, why)
		default:
			if isEmpty(own) {
				e.filled = append(e.filled, path)
			}
			e.file.Replace(own, value)
		}
	}
	return absent
}

func (e *entry) whyFixed(n *yaml.Node) string {
	if e.fixed == "" && e.file.Shared(n) {
		return "it is shared through a YAML anchor, so edit it by hand"
	}
	return e.fixed
}

func (e *entry) note(path string, ours, theirs *yaml.Node, fixed string) {
	d := Difference{e.owner, path, show(ours), show(theirs), e.Overwrite && fixed == "", fixed}
	if strings.HasSuffix(path, ".password") {
		d.Ours, d.Theirs = "a password", "another"
	}
	e.Differences = append(e.Differences, d)
}

func hasAlternative(path string, levels []*yaml.Node) bool {
	set, _ := collect.Find(alternatives, func(set []string) bool { return slices.Contains(set, path) })
	return slices.ContainsFunc(collect.Without(set, path), func(other string) bool {
		_, key, _ := strings.Cut(other, ".")
		return slices.ContainsFunc(levels, func(n *yaml.Node) bool { return !isEmpty(get(n, key)) })
	})
}

// covers reports whether ours says all that theirs does, in any order and spelling.
func covers(key string, ours, theirs *yaml.Node) bool {
	return !slices.ContainsFunc(items(theirs), func(their *yaml.Node) bool {
		return !slices.ContainsFunc(items(ours), func(our *yaml.Node) bool {
			if their.Kind == yaml.MappingNode {
				return !slices.ContainsFunc(pairs(their), func(p yamldoc.Pair) bool { return !covers(p.Key, get(our, p.Key), p.Value) })
			}
			if key == "switchPorts" {
				return inventory.SwitchPort(text(our)).Same(inventory.SwitchPort(text(their)))
			}
			return canonical(key, text(our)) == canonical(key, text(their))
		})
	})
}

func canonical(key, value string) string {
	switch key {
	case "mac", "macs", "members":
		if mac, err := inventory.ParseMAC(value); err == nil {
			return mac.String()
		}
	case "serial", "wwn", "addresses":
		return strings.ToLower(value)
	case "address", "console":
		return inventory.BMC{Address: value}.Normalised().Address
	case "fingerprint":
		return inventory.BMC{Fingerprint: value}.Normalised().Fingerprint
	}
	return value
}

func prefixOf(subnet *yaml.Node) netip.Prefix {
	prefix, _ := netip.ParsePrefix(text(get(subnet, "cidr")))
	return prefix
}
