package mirror

import (
	"bufio"
	"compress/bzip2"
	"context"
	"fmt"
	"io"
	"path"

	"github.com/pilotlight/pilotlight/boot/blobs"
	"github.com/pilotlight/pilotlight/boot/extents"
	"github.com/pilotlight/pilotlight/inventory"
)

// extentsFile is a release's disk image as machines get it. It has no signature, so no bundle may bring it.
const extentsFile = "flatcar-extents.zip"

// Image returns the disk image for an install, or says what is missing.
func (m *Mirror) Image(rack *inventory.Rack, arch inventory.Arch) (inventory.Asset, error) {
	n := m.unpackNeed(rack, arch)
	return m.asset(n.keys[0], extentsFile), m.require(append(m.installNeeds(rack, arch), n))
}

// Unpack makes the extents of each verified disk image that has none yet, and reports whether it made any.
// It needs no upstream, and can run beside [Mirror.Sync].
func (m *Mirror) Unpack(ctx context.Context, rack *inventory.Rack) (made bool) {
	for _, n := range m.unpackNeeds(rack) {
		if m.meets(n) || m.triedLately(rack, n) && m.lastAttempt(n).err != nil {
			continue
		}
		if err := m.attempt(ctx, rack, n); err == nil {
			made = true
			m.opts.Log.Info("verified and stored", "asset", n.name)
		} else if ctx.Err() == nil {
			m.opts.Log.Error(err.Error(), "asset", n.name)
		}
		if !m.has(n.extras...) {
			m.attempts.Delete(n.name) // The original was damaged, and the next copy of it deserves a try at once.
		}
	}
	return made
}

// Arrivals is signalled when [Mirror.Unpack] may have more to do.
func (m *Mirror) Arrivals() chan struct{} { return m.arrivals }

func (m *Mirror) announce() {
	select {
	case m.arrivals <- struct{}{}:
	default:
	}
}

func (m *Mirror) unpackNeeds(rack *inventory.Rack) (needs []need) {
	for _, arch := range rack.Arches() {
		if m.has(m.release(rack, arch).key(imageFile)) {
			needs = append(needs, m.unpackNeed(rack, arch))
		}
	}
	return needs
}

func (m *Mirror) unpackNeed(rack *inventory.Rack, arch inventory.Arch) need {
	r := m.release(rack, arch)
	source, _ := m.store.Lookup(r.key(imageFile))
	name, key := fmt.Sprintf("the unpacked image of Flatcar %s (%s)", r.Version, arch), path.Join("extents", source.SHA256)
	return need{
		name: name, keys: []string{key}, extras: []string{r.key(imageFile)}, local: true,
		fetch: func(ctx context.Context) error {
			m.setProgress(inventory.AssetStatus{Name: name, Message: "being unpacked"})
			return m.unpack(ctx, source, key)
		},
	}
}

func (m *Mirror) unpack(ctx context.Context, source blobs.Blob, key string) error {
	if err := m.store.RequireSpace(source.Size); err != nil {
		return err
	}
	// The file may have been damaged since its signature was checked. If so, this removes it, and it is fetched again.
	if err := m.store.CopyTo(io.Discard, source); err != nil {
		return err
	}
	file, err := m.store.Open(source.SHA256)
	if err != nil {
		return err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()

	packed, out := io.Pipe()
	defer packed.Close()
	go func() { out.CloseWithError(extents.Pack(out, bzip2.NewReader(bufio.NewReaderSize(file, 1<<20)))) }()
	if err := m.store.AddNamed(key, packed); err != nil {
		return fmt.Errorf("cannot unpack %s: %w", imageFile, err)
	}
	return nil
}
