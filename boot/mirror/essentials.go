package mirror

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
)

// Essentials returns the least that another store needs to go on serving the same
// bytes as this one: an index, and sound files by their paths below the directory.
// They are what was trusted on first use, and ownImage, which no upstream has.
// hasImage is false if that is not whole, and so is left out.
func (m *Mirror) Essentials(ownImage string) (indexText []byte, files []string, hasImage bool) {
	names, blobs := map[string]blob{}, map[string]blob{}
	for name, b := range m.store.all() {
		switch {
		case strings.HasPrefix(name, "current/"), strings.HasPrefix(name, "chart/"), strings.HasPrefix(name, manifestKey(inventory.OwnRegistry)+"/"):
			// These cannot be asked for by digest, and are small.
			if m.store.gather(blobs, b.SHA256) {
				names[name] = b
			}
		case strings.HasPrefix(name, "manifest/"):
			names[name] = b // The name alone has the same image fetched.
		}
	}
	_, sum, _ := strings.Cut(ownImage, "@sha256:")
	hasImage = m.store.gather(blobs, sum)
	for _, sum := range slices.Sorted(maps.Keys(blobs)) {
		files = append(files, path.Join("sha256", sum))
	}
	indexText, _ = json.MarshalIndent(index{indexFormat, names, m.store.accessOf(blobs)}, "", "  ")
	return indexText, files, hasImage
}

// gather adds to found a file and all that it leads to or, if any of that is missing or damaged, nothing.
func (s *store) gather(found map[string]blob, top string) (whole bool) {
	parts := map[string]blob{}
	for due := []string{top}; len(due) > 0; due = due[1:] {
		b, err := s.rehash(due[0])
		if err != nil || b.SHA256 != due[0] {
			return false
		}
		parts[b.SHA256] = b
		m, isManifest := s.manifest(b.SHA256)
		if !isManifest {
			continue
		}
		for _, part := range slices.Concat(m.parts(), m.Manifests) {
			due = append(due, part.Digest.Hex)
		}
	}
	maps.Copy(found, parts)
	return true
}
