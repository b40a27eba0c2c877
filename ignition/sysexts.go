package ignition

import (
	"path"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/pilotlight/pilotlight/inventory"
)

// linkSysexts leaves out the official ones, which Flatcar links at each boot, to the image of the release that boots.
func (c *config) linkSysexts(sysexts []inventory.Sysext) {
	for _, sysext := range sysexts {
		if !sysext.Official {
			c.link(sysext.Link(), sysext.Path())
		}
	}
}

// switchFlatcarSysexts turns official extensions on, and replaced built-in ones off.
// Its paths are not reserved, since Flatcar's manual has snippets write the same.
func (c *config) switchFlatcarSysexts(sysexts []inventory.Sysext) {
	var official []string
	for _, sysext := range sysexts {
		if sysext.Official {
			official = append(official, sysext.Extension)
		}
		for _, builtIn := range sysext.Replaces {
			link := path.Join(inventory.SysextLinkDir, builtIn+".raw")
			if !slices.ContainsFunc(c.Storage.Links, func(l types.Link) bool { return l.Path == link }) {
				c.link(link, "/dev/null")
			}
		}
	}
	if len(official) == 0 {
		return
	}
	// A snippet's own list may end without a newline.
	lines := "\n" + strings.Join(official, "\n") + "\n"
	c.Storage.Files = append(c.Storage.Files, types.File{
		Node:          types.Node{Path: inventory.EnabledSysextsPath},
		FileEmbedded1: types.FileEmbedded1{Append: []types.Resource{inline(lines)}},
	})
}
