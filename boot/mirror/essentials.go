package mirror

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/boot/blobs"
	"github.com/pilotlight/pilotlight/inventory"
)

// Essentials returns the least that another store needs to go on serving the same
// bytes as this one: an index, and intact files by their paths below the directory.
// They are what was trusted on first use, and ownImage, which no upstream has.
// hasImage is false if that is not whole, and so is left out.
func (m *Mirror) Essentials(ownImage string) (indexText []byte, files []string, hasImage bool) {
	names, needed := map[string]blobs.Blob{}, map[string]blobs.Blob{}
	for name, b := range m.store.Names() {
		switch {
		case strings.HasPrefix(name, "current/"), strings.HasPrefix(name, "chart/"),
			strings.HasPrefix(name, manifestKey(inventory.OwnRegistry)+"/"):
			// These cannot be asked for by digest, and are small.
			if m.store.CollectIntact(needed, b.SHA256) {
				names[name] = b
			}
		case strings.HasPrefix(name, "manifest/"):
			names[name] = b // The name alone has the same image fetched.
		}
	}
	_, sum, _ := strings.Cut(ownImage, "@sha256:")
	hasImage = m.store.CollectIntact(needed, sum)
	for _, sum := range slices.Sorted(maps.Keys(needed)) {
		files = append(files, path.Join("sha256", sum))
	}
	indexText, _ = json.MarshalIndent(blobs.Index{Format: blobs.IndexFormat, Names: names, Public: m.store.AccessOf(needed)}, "", "  ")
	return indexText, files, hasImage
}
