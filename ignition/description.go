package ignition

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_4"
	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/pilotlight/pilotlight/inventory"
)

// PresetPath is where Ignition lists the units that the first boot is to enable or disable.
const PresetPath = "/etc/systemd/system-preset/20-ignition.preset"

// A Description is what Ignition makes of a config, in a form that can be compared with another's.
type Description struct {
	// Entries has files, directories and links by their paths, with units and drop-ins among them.
	Entries map[string]Entry `json:"entries,omitempty"`
	// Enabled has the units that the config enables or disables.
	Enabled         map[string]bool       `json:"enabled,omitempty"`
	Passwd          types.Passwd          `json:"passwd"`
	KernelArguments types.KernelArguments `json:"kernelArguments"`
	// Install is a digest of all that only an install does, such as making file systems.
	Install string `json:"install,omitempty"`
}

// An Entry is a file, a directory or a link.
type Entry struct {
	// Type is zero for a file or a hard link, and otherwise [fs.ModeDir] or [fs.ModeSymlink].
	Type   fs.FileMode     `json:"type,omitempty"`
	Mode   *int            `json:"mode,omitempty"`
	User   types.NodeUser  `json:"user,omitzero"`
	Group  types.NodeGroup `json:"group,omitzero"`
	Target string          `json:"target,omitempty"`
	// Appends is true if the content follows whatever the file held before. Size and SHA256 are those of the content.
	Appends bool   `json:"appends,omitempty"`
	Size    int    `json:"size,omitempty"`
	SHA256  string `json:"sha256,omitempty"`
	Content []byte `json:"-"`
	Effect
}

// Describe takes a config that [Embed] has returned.
func Describe(config []byte) (Description, error) {
	c, _, err := v3_4.Parse(config)
	if err != nil {
		return Description{}, err
	}
	unfetched := c.Ignition.Config.Merge
	c.Ignition.Config.Merge = nil
	d := Description{
		Entries: map[string]Entry{}, Enabled: map[string]bool{}, Passwd: c.Passwd, KernelArguments: c.KernelArguments,
		Install: partsOf(c)[inventory.CostReinstall],
	}
	if len(unfetched) > 0 {
		d.Install += inventory.DigestOf(unfetched)
	}
	add := func(node types.Node, kind entryKind, e Entry) {
		e.User, e.Group, e.Effect = node.User, node.Group, effectOf(c, node.Path, kind)
		if kind == regularFile {
			e.Size, e.SHA256 = len(e.Content), fmt.Sprintf("%x", sha256.Sum256(e.Content))
		}
		d.Entries[node.Path] = e
	}
	for _, file := range c.Storage.Files {
		if !fetchedAtFirstBoot(file) {
			content, contentErr := wholeContent(file)
			add(file.Node, regularFile, Entry{Mode: file.Mode, Appends: file.Contents.Source == nil, Content: content})
			err = errors.Join(err, contentErr)
		}
	}
	for _, dir := range c.Storage.Directories {
		add(dir.Node, directory, Entry{Type: fs.ModeDir, Mode: dir.Mode})
	}
	for _, link := range c.Storage.Links {
		if util.IsTrue(link.Hard) {
			add(link.Node, symlink, Entry{Target: *link.Target})
		} else {
			add(link.Node, symlink, Entry{Type: fs.ModeSymlink, Target: *link.Target})
		}
	}
	for _, u := range c.Systemd.Units {
		for _, dropIn := range u.Dropins {
			if dropIn.Contents != nil {
				add(types.Node{Path: unitDir + u.Name + ".d/" + dropIn.Name}, regularFile, Entry{Content: []byte(*dropIn.Contents)})
			}
		}
		if util.IsTrue(u.Mask) {
			add(types.Node{Path: unitDir + u.Name}, symlink, Entry{Type: fs.ModeSymlink, Target: "/dev/null"})
		} else if util.NotEmpty(u.Contents) {
			add(types.Node{Path: unitDir + u.Name}, regularFile, Entry{Content: []byte(*u.Contents)})
		}
		if u.Enabled != nil {
			d.Enabled[u.Name] = *u.Enabled
		}
	}
	add(types.Node{Path: PresetPath}, regularFile, Entry{Content: presets(d.Enabled)})
	return d, err
}

func wholeContent(file types.File) ([]byte, error) {
	var content bytes.Buffer
	for _, r := range append([]types.Resource{file.Contents}, file.Append...) {
		if r.Source == nil {
			continue
		}
		if !isInline(r) {
			return nil, fmt.Errorf("%s has not been downloaded", file.Path)
		}
		if err := unpackInline(r, &content); err != nil {
			return nil, fmt.Errorf("%s: %w", file.Path, err)
		}
	}
	return content.Bytes(), nil
}

// presets has a line for each unit, or for each template with its instances.
func presets(enabled map[string]bool) []byte {
	lines := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(enabled)) {
		verb, instance := map[bool]string{true: "enable", false: "disable"}[enabled[name]], ""
		if template, rest, found := strings.Cut(name, "@"); found {
			name, instance = template+"@"+path.Ext(rest), " "+strings.TrimSuffix(rest, path.Ext(rest))
		}
		key := name + "-" + verb
		lines[key] = cmp.Or(lines[key], verb+" "+name) + instance
	}
	var text []byte
	for _, key := range slices.Sorted(maps.Keys(lines)) {
		text = fmt.Appendln(text, lines[key])
	}
	return text
}

// UnitPath is where a config puts a unit's text, or masks it.
func UnitPath(name string) string { return unitDir + name }

// Restartable reports whether a change to the unit can take effect without a reboot.
func Restartable(unit string) bool { return unitEffect(unit).Cost == inventory.CostRestart }
