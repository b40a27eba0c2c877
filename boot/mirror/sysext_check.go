package mirror

import (
	"cmp"
	"fmt"
	"os"
	"sync"

	"github.com/pilotlight/pilotlight/boot/blobs"
	"github.com/pilotlight/pilotlight/boot/download"
	"github.com/pilotlight/pilotlight/boot/sysext"
	"github.com/pilotlight/pilotlight/inventory"
)

// checkSysext describes a stored image for an agent, or says why it cannot work. It is asked
// at each use, since a bundle also brings images and since the verdict depends on os.version.
func (m *Mirror) checkSysext(s extension) (inventory.Sysext, error) {
	described := s.byName()
	b, stored := m.store.Lookup(s.key())
	if !stored {
		return described, nil
	}
	described.Asset = b.Asset(s.file())
	image, err := m.readSysext(b)
	if err != nil {
		// Flatcar has signed an official one, whose format differs between releases.
		if !s.Official {
			described.CheckFor = s.release.Version
		}
		return described, nil
	}
	described.Replaces, err = image.Check(described.ImageName(), sysext.Host{Arch: s.arch, Version: s.release.Version})
	if err != nil {
		return described, fmt.Errorf("the image is refused: %w", err)
	}
	return described, nil
}

// storedCopy tells a file from the one that is fetched in its place once it has been found damaged.
type storedCopy struct {
	sha256   string
	modified int64
}

// readSysext reads each stored image once.
func (m *Mirror) readSysext(b blobs.Blob) (none sysext.Image, err error) {
	info, err := os.Stat(m.store.Path(b.SHA256))
	if err != nil {
		return none, err
	}
	read, _ := m.sysextImages.LoadOrStore(storedCopy{b.SHA256, info.ModTime().UnixNano()}, sync.OnceValues(func() (sysext.Image, error) {
		file, err := m.store.Open(b.SHA256)
		if err != nil {
			return none, err
		}
		defer file.Close()
		// A verdict on a rotten copy would be wrong for the image.
		now, err := blobs.Hash(file)
		if err := cmp.Or(err, download.CheckSHA256(now.SHA256, b.SHA256)); err != nil {
			return none, err
		}
		return sysext.ReadSquashfs(file)
	}))
	return read.(func() (sysext.Image, error))()
}

// CheckSysexts names the first of a machine's extensions that is stored and cannot work.
func (m *Mirror) CheckSysexts(rack *inventory.Rack, machine inventory.Machine) error {
	for _, s := range m.sysextsOf(rack, machine) {
		if _, err := m.checkSysext(s); err != nil {
			return fmt.Errorf("sysexts.%s: %w", s.name, err)
		}
	}
	return nil
}
