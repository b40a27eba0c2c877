package importer

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// butane gathers the parts of a node that furyctl hands to Butane into one snippet.
func (f *furyctl) butane(in furyNode, path string) *node {
	var todo []string
	entries := func(value any, at string) *node {
		items, isList := value.([]any)
		if !isList {
			return f.freeForm(value, at)
		}
		var kept []*node
		for i, item := range items {
			itemPath := yamldoc.Item(at, i)
			todo = append(todo, f.dropOutsideKeys(item, itemPath)...)
			if source := outside(item); source != "" {
				f.dropf(f.at(itemPath), "this refers to %q, which is not read", source)
				todo = append(todo, fmt.Sprintf("add %s in a snippet; it needs %q", strings.TrimPrefix(itemPath, path+"."), source))
			} else {
				todo = append(todo, f.dropUnknownOwners(item, itemPath, in.Passwd)...)
				kept = append(kept, f.freeForm(f.oneOwner(overwritingEtc(item), itemPath), itemPath))
			}
		}
		return list(kept...).from(f.at(at))
	}
	section := func(value any, at string) *node {
		fields, isMap := value.(map[string]any)
		if !isMap {
			return f.freeForm(value, at)
		}
		var lists []*node
		for key, value := range collect.InOrder(fields) {
			lists = append(lists, entries(value, at+"."+key).as(key))
		}
		return mapping(lists...).from(f.at(at))
	}

	s, arguments := in.Storage, path+".kernelArguments"
	sections := []*node{
		mapping(
			entries(in.KernelArguments.ShouldExist, arguments+".shouldExist").as("should_exist"),
			entries(in.KernelArguments.ShouldNotExist, arguments+".shouldNotExist").as("should_not_exist"),
		).from(f.at(arguments)).as("kernel_arguments"),
		section(map[string]any{
			"disks": s.Disks, "filesystems": s.Filesystems, "directories": s.Directories, "files": s.Files, "links": s.Links,
		}, path+".storage").as("storage"),
		section(in.Systemd, path+".systemd").as("systemd"),
		section(in.Passwd, path+".passwd").as("passwd"),
	}
	notes := strings.Join(todo, "\n")
	switch {
	case mapping(sections...) != nil:
		document := mapping(append([]*node{own("flatcar").as("variant"), own("1.1.0").as("version")}, sections...)...)
		return list(snippet(document.from(f.at(path)))).check(notes)
	case notes != "":
		return blank(notes)
	}
	return nil
}

// dropOutsideKeys keeps a user whose SSH keys are all that is in other files.
func (f *furyctl) dropOutsideKeys(entry any, path string) (todo []string) {
	fields, _ := entry.(map[string]any)
	keys, _ := fields["ssh_authorized_keys"].([]any)
	for i, key := range keys {
		if source := outside(key); source != "" {
			f.dropf(f.at(yamldoc.Item(path+".ssh_authorized_keys", i)), notResolvable)
			todo = append(todo, fmt.Sprintf("add the SSH key from %q to the user %q", source, fmt.Sprint(fields["name"])))
			keys[i] = nil
		}
	}
	const local = "ssh_authorized_keys_local"
	if files := fields[local]; files != nil {
		f.dropf(f.at(path+"."+local), "these files are not read")
		todo = append(todo, fmt.Sprintf("add the SSH keys from %q to the user %q", fmt.Sprint(files), fmt.Sprint(fields["name"])))
		delete(fields, local)
	}
	return todo
}

// overwritingEtc lets a file or link in /etc replace Flatcar's own, at which Ignition would otherwise stop.
func overwritingEtc(entry any) any {
	fields, _ := entry.(map[string]any)
	name, _ := fields["path"].(string)
	contents, _ := fields["contents"].(map[string]any)
	whole := contents["inline"] != nil || contents["source"] != nil || fields["target"] != nil
	if strings.HasPrefix(name, "/etc/") && whole && fields["overwrite"] == nil {
		fields["overwrite"] = true
	}
	return entry
}

// oneOwner drops the name of an owner that has a number too, since Ignition refuses both.
func (f *furyctl) oneOwner(entry any, path string) any {
	fields, _ := entry.(map[string]any)
	for _, key := range []string{"user", "group"} {
		if owner, _ := fields[key].(map[string]any); owner["id"] != nil && owner["name"] != nil {
			f.dropf(f.at(path+"."+key+".name"), "Ignition takes an id or a name but not both, so the id is kept")
			delete(owner, "name")
		}
	}
	return entry
}

// dropUnknownOwners leaves a file to root if the node never makes its owner, since Ignition would stop there.
func (f *furyctl) dropUnknownOwners(entry any, path string, passwd any) (todo []string) {
	known := []any{"root", "core"}
	lists, _ := passwd.(map[string]any)
	for _, list := range lists {
		accounts, _ := list.([]any)
		for _, account := range accounts {
			fields, _ := account.(map[string]any)
			known = append(known, fields["name"])
		}
	}
	fields, _ := entry.(map[string]any)
	for _, key := range []string{"user", "group"} {
		owner, _ := fields[key].(map[string]any)
		if name, named := owner["name"].(string); named && len(owner) == 1 && !slices.Contains(known, any(name)) {
			f.dropf(f.at(path+"."+key+".name"), "passwd does not add %q, so root is the owner", name)
			todo = append(todo, fmt.Sprintf("give %q to the %s %q, and add that under passwd unless Flatcar has it",
				fmt.Sprint(fields["path"]), key, name))
			delete(fields, key)
		}
	}
	return todo
}

// outside names the first thing in value that the source does not itself hold.
func outside(value any) string {
	switch value := value.(type) {
	case string:
		// A URL may hold a password.
		return userInfo.ReplaceAllString(dynamicValue.FindString(value), "{")
	case []any:
		for _, item := range value {
			if source := outside(item); source != "" {
				return source
			}
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if (key == "local" || strings.HasSuffix(key, "_local")) && value[key] != nil && value[key] != "" {
				return fmt.Sprint(value[key])
			}
			if source := outside(value[key]); source != "" {
				return source
			}
		}
	}
	return ""
}

// Butane takes "yes" for true, even in quotes. furyctl refuses it, so it has
// never erased anything, and must not start to here.
var (
	oldBoolean    = regexp.MustCompile(`(?i)^(y|n|yes|no|on|off)$`)
	storageSwitch = regexp.MustCompile(`\.storage\..*\.(overwrite|hard|resize|should_exist|with_mount_unit|wipe_\w+)$`)
)

// freeForm copies a value that has no schema here, with its types.
func (f *furyctl) freeForm(value any, path string) *node {
	at := f.at(path)
	var items []*node
	switch value := value.(type) {
	case nil:
		return nil
	case string:
		if oldBoolean.MatchString(value) && storageSwitch.MatchString(path) {
			f.faultf(at, "must be true or false, not %q", value)
		}
		return &node{kind: kindText, text: value, at: at}
	case []any:
		for i, item := range value {
			items = append(items, f.freeForm(item, yamldoc.Item(path, i)))
		}
		return cmp.Or(list(items...), &node{kind: kindList}).from(at)
	case map[string]any:
		for _, key := range slices.SortedFunc(maps.Keys(value), identityFirst) {
			items = append(items, f.freeForm(value[key], path+"."+key).as(key))
		}
		return cmp.Or(mapping(items...), &node{kind: kindMapping}).from(at)
	case int:
		if strings.HasPrefix(path, nodesPath) && strings.HasSuffix(path, ".mode") && value > 0 {
			return literal("0"+strconv.FormatInt(int64(value), 8), at)
		}
	}
	return literal(fmt.Sprint(value), at)
}

// identityFirst puts the key that says what an entry is before the others.
func identityFirst(a, b string) int {
	rank := func(key string) int { return -slices.Index([]string{"label", "name", "path", "device"}, key) }
	return cmp.Or(rank(a)-rank(b), strings.Compare(a, b))
}
