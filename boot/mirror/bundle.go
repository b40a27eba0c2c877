package mirror

import (
	"archive/tar"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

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
	Format int             `json:"format"`
	Names  map[string]blob `json:"names"`
	Blobs  []blob          `json:"blobs"`
	// Public is as in an [index].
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
		if err := m.store.copyOut(counted, b); err != nil {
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
	c, blobs := contents{Format: bundleFormat, Names: map[string]blob{}}, map[string]blob{}
	needs, optional := m.needs(rack), m.optionalNeeds(rack)
	if err := cmp.Or(m.require(needs), m.requireOptional(optional)); err != nil {
		return c, err
	}
	for _, n := range slices.Concat(needs, optional) {
		for _, key := range slices.Concat(n.keys, n.extras) {
			if b, found := m.store.lookup(key); found {
				if !shelf(m.store.open).whole(key, b) {
					return c, fmt.Errorf("a part of %s has gone from the cache; try again", n.name)
				}
				c.Names[key] = b
				shelf(m.store.open).reach(blobs, b)
			}
		}
	}
	for _, sum := range slices.Sorted(maps.Keys(blobs)) {
		c.Blobs = append(c.Blobs, blobs[sum])
	}
	c.Public = m.store.accessOf(blobs)
	return c, nil
}

// copyOut checks on the way, since a bundle is carried to where nothing can be fetched again.
func (s *store) copyOut(out io.Writer, b blob) error {
	file, err := s.open(b.SHA256)
	if err != nil {
		return err
	}
	defer file.Close()
	read, err := hashOf(io.TeeReader(file, out))
	if err == nil && read != b {
		return errors.Join(fmt.Errorf("%s was damaged, and has been removed; try again", file.Name()), os.Remove(file.Name()))
	}
	return err
}
