package mirror

import (
	"archive/tar"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/pilotlight/pilotlight/boot/blobs"
	"github.com/pilotlight/pilotlight/inventory"
)

// A bundle is a tar file: its table of contents, and then each blob under its SHA-256.
const (
	bundleFormat   = 1
	bundleContents = "bundle.json"
	bundleBlobs    = "sha256/"
	// maxContentsBytes has room for some 30,000 files.
	maxContentsBytes = 8 << 20
)

type contents struct {
	Format int                   `json:"format"`
	Names  map[string]blobs.Blob `json:"names"`
	Blobs  []blobs.Blob          `json:"blobs"`
	// Public is as in an [blobs.Index].
	Public map[string]bool `json:"public,omitempty"`
}

func (c contents) size() (bytes int64) {
	for _, b := range c.Blobs {
		bytes += b.Size
	}
	return bytes
}

// WriteBundle writes all that a rack needs, which must have been synced. progress hears how far it is.
func (m *Mirror) WriteBundle(ctx context.Context, rack *inventory.Rack, out io.Writer, progress func(done, total int64)) error {
	c, err := m.contentsFor(rack)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(out)
	text, _ := json.MarshalIndent(c, "", "  ")
	if err := archive.WriteHeader(&tar.Header{Name: bundleContents, Mode: 0o644, Size: int64(len(text))}); err != nil {
		return err
	}
	if _, err := archive.Write(text); err != nil {
		return err
	}

	done, total := int64(0), c.size()
	counted := writerFunc(func(p []byte) (int, error) {
		n, err := archive.Write(p)
		done += int64(n)
		progress(done, total)
		return n, cmp.Or(err, ctx.Err())
	})
	for _, b := range c.Blobs {
		if err := archive.WriteHeader(&tar.Header{Name: bundleBlobs + b.SHA256, Mode: 0o644, Size: b.Size}); err != nil {
			return err
		}
		if err := m.store.CopyTo(counted, b); err != nil {
			return err
		}
	}
	return archive.Close()
}

type writerFunc func([]byte) (int, error)

func (write writerFunc) Write(p []byte) (int, error) { return write(p) }

func (m *Mirror) contentsFor(rack *inventory.Rack) (contents, error) {
	m.readCharts(rack)
	if err := cmp.Or(m.keepGivenLoaders(), m.keepAgents()); err != nil {
		return contents{}, err
	}
	c, included := contents{Format: bundleFormat, Names: map[string]blobs.Blob{}}, map[string]blobs.Blob{}
	needs, optional := m.needs(rack), m.optionalNeeds(rack)
	if err := cmp.Or(m.require(needs), m.requireOptional(optional)); err != nil {
		return c, err
	}
	for _, n := range slices.Concat(needs, optional) {
		for _, key := range slices.Concat(n.keys, n.extras) {
			if b, found := m.store.Lookup(key); found {
				if !isComplete(m.store.Dir, key, b) {
					return c, fmt.Errorf("a part of %s has gone from the cache; try again", n.name)
				}
				c.Names[key] = b
				m.store.Collect(included, b)
			}
		}
	}
	for _, sum := range slices.Sorted(maps.Keys(included)) {
		c.Blobs = append(c.Blobs, included[sum])
	}
	c.Public = m.store.AccessOf(included)
	return c, nil
}
