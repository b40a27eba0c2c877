package mirror

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"os"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/pilotlight/pilotlight/inventory"
)

// These are far beyond any real image, and bound what a crafted one costs to follow.
const (
	maxManifestObjects = 2048
	maxIndexDepth      = 2
	maxVariants        = 4
)

// shelf finds blobs by their SHA-256: in the store, or in a bundle that is not yet trusted.
type shelf func(sum string) (*os.File, error)

func (s *store) manifest(sum string) (manifest, bool) { return shelf(s.open).manifest(sum) }

func (open shelf) manifest(sum string) (m manifest, isManifest bool) {
	file, err := open(sum)
	if err != nil {
		return m, false
	}
	defer file.Close()
	text := bufio.NewReader(io.LimitReader(file, maxSmallBytes))
	if start, _ := text.Peek(64); !bytes.HasPrefix(bytes.TrimSpace(start), []byte("{")) {
		return m, false
	}
	whole, err := io.ReadAll(text)
	if err != nil || bytes.Count(whole, []byte("{")) > maxManifestObjects {
		return m, false
	}
	return m, json.Unmarshal(whole, &m) == nil && m.SchemaVersion == 2
}

func (open shelf) holds(b blob) bool {
	file, err := open(b.SHA256)
	if err != nil {
		return false
	}
	defer file.Close()
	info, err := file.Stat()
	return err == nil && info.Size() == b.Size
}

// reach adds to found a blob and, if it is a manifest, all that it leads to and that is there.
func (open shelf) reach(found map[string]blob, b blob) {
	if _, seen := found[b.SHA256]; seen || !open.holds(b) {
		return
	}
	found[b.SHA256] = b
	m, _ := open.manifest(b.SHA256)
	for _, part := range m.parts() {
		if open.holds(blobOf(part)) {
			found[part.Digest.Hex] = blobOf(part)
		}
	}
	for _, child := range m.Manifests {
		open.reach(found, blobOf(child))
	}
}

// runsOn reports whether all of an image is there for an architecture, below at most depth indexes.
func (open shelf) runsOn(b blob, arch inventory.Arch, depth int) bool {
	m, isManifest := open.manifest(b.SHA256)
	if isManifest && m.Manifests == nil {
		return !slices.ContainsFunc(m.parts(), func(part v1.Descriptor) bool { return !open.holds(blobOf(part)) })
	}
	held := slices.DeleteFunc(m.builtFor(arch), func(child v1.Descriptor) bool { return !open.holds(blobOf(child)) })
	return depth > 0 && slices.ContainsFunc(held[:min(len(held), maxVariants)], func(child v1.Descriptor) bool {
		return open.runsOn(blobOf(child), arch, depth-1)
	})
}

// whole reports whether all that a name promises is there.
func (open shelf) whole(name string, b blob) bool {
	if rest, isImage := strings.CutPrefix(name, "image/"); isImage {
		arch, _, _ := strings.Cut(rest, "/")
		return open.runsOn(b, inventory.Arch(arch), maxIndexDepth)
	}
	return open.holds(b)
}

// read is for small files.
func (open shelf) read(b blob) ([]byte, error) {
	file, err := open(b.SHA256)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxSmallBytes))
}
