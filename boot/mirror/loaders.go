package mirror

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/pilotlight/pilotlight/boot/blobs"
	"github.com/pilotlight/pilotlight/boot/download"
	"github.com/pilotlight/pilotlight/boot/ipxe"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

const (
	ipxeURL    = "https://github.com/ipxe/ipxe/releases/download/v2.0.0/ipxeboot.tar.gz"
	ipxeSHA256 = "01a526d4cc791fc30362259c609d6c506cc64a7bdff51b9a5eb788354e17eee1"
	ipxeKey    = "ipxe/v2.0.0"
)

// systemIPXEDirs are where Debian's and Fedora's packages put iPXE.
var systemIPXEDirs = []string{"/usr/lib/ipxe", "/usr/share/ipxe"}

// loaderFiles lists what can serve as each loader: its place in iPXE's release,
// then its names in distributions' packages. Builds that drive the NIC through
// the firmware come first, since they leave the link up.
var loaderFiles = map[ipxe.Loader][]string{
	ipxe.BIOS:      {"x86_64/undionly.kpxe", "undionly.kpxe"},
	ipxe.UEFIAMD64: {"x86_64/snponly.efi", "snponly.efi", "ipxe-snponly-x86_64.efi", "ipxe.efi", "ipxe-x86_64.efi"},
	ipxe.UEFIARM64: {"arm64/snponly.efi", "snponly-arm64.efi", "arm64-efi/snponly.efi", "ipxe-arm64.efi"},
}

func releasedKey(loader ipxe.Loader) string { return path.Join(ipxeKey, string(loader)) }

// givenKey names a loader that was in the --ipxe-dir of whoever made a bundle.
func givenKey(loader ipxe.Loader) string { return path.Join("loader", string(loader)) }

// OpenLoader opens an iPXE binary: from --ipxe-dir if that is set, else from the
// pinned release, else from a bundle, else from the system's package.
func (m *Mirror) OpenLoader(loader ipxe.Loader) (*os.File, error) {
	if loaderFiles[loader] == nil {
		return nil, fs.ErrNotExist
	}
	dirs := []string{m.opts.IPXEDir}
	if m.opts.IPXEDir == "" {
		for _, key := range []string{releasedKey(loader), givenKey(loader)} {
			if b, found := m.store.Lookup(key); found {
				return m.store.Open(b.SHA256)
			}
		}
		dirs = systemIPXEDirs
	}
	for _, dir := range dirs {
		for _, name := range loaderFiles[loader] {
			if file, err := os.Open(filepath.Join(dir, name)); err == nil {
				return file, nil
			}
		}
	}
	return nil, fmt.Errorf("iPXE's %s: %w", loader, fs.ErrNotExist)
}

func (m *Mirror) checkIPXEDir() error {
	if m.opts.IPXEDir == "" {
		return nil
	}
	if _, err := os.ReadDir(m.opts.IPXEDir); err != nil {
		return fmt.Errorf("--ipxe-dir: %w", err)
	}
	return nil
}

func (m *Mirror) hasLoader(arch inventory.Arch) bool {
	return slices.ContainsFunc(ipxe.LoadersFor(arch), func(loader ipxe.Loader) bool {
		file, err := m.OpenLoader(loader)
		return err == nil && file.Close() == nil
	})
}

func (m *Mirror) ipxeNeed(rack *inventory.Rack, arch inventory.Arch) need {
	n := need{name: fmt.Sprintf("iPXE (%s)", arch), field: "upstreams.ipxe", met: func() bool { return m.hasLoader(arch) }}
	n.extras = collect.Map(ipxe.LoadersFor(arch), givenKey)
	if m.opts.IPXEDir != "" {
		n.local = true
		n.fetch = func(context.Context) error {
			return fmt.Errorf("%s holds no iPXE for %s; add %s", m.opts.IPXEDir, arch, ipxe.LoadersFor(arch)[0])
		}
		return n
	}
	n.keys, n.standIn = []string{ipxeKey}, n.met
	if !m.opts.Offline {
		// The system's package serves meanwhile, but the release is still wanted.
		n.met = func() bool { return m.has(ipxeKey, releasedKey(ipxe.LoadersFor(arch)[0])) }
	}
	release := download.Source{URL: cmp.Or(rack.Upstreams.IPXE, ipxeURL), Setting: "upstreams.ipxe"}
	n.fetch = func(ctx context.Context) error { return m.fetchIPXE(ctx, release, ipxeSHA256) }
	n.probe = func(ctx context.Context) error { return m.probeIPXE(ctx, release) }
	return n
}

func (m *Mirror) fetchIPXE(ctx context.Context, from download.Source, sum string) error {
	if !m.has(ipxeKey) {
		if err := m.download(ctx, ipxeKey, from, blobs.HasSHA256(sum)); err != nil {
			return err
		}
	}
	return m.unpackLoaders(sum)
}

// probeIPXE reads the whole of it, which is a few megabytes, since only that can confirm the checksum.
func (m *Mirror) probeIPXE(ctx context.Context, from download.Source) error {
	body, err := m.client.Get(ctx, from)
	if err != nil {
		return err
	}
	defer body.Close()
	b, err := blobs.Hash(io.LimitReader(body, blobs.MaxBytes))
	return cmp.Or(err, download.CheckSHA256(b.SHA256, ipxeSHA256))
}

// unpackStoredLoaders does nothing unless the pinned release is there.
func (m *Mirror) unpackStoredLoaders() error {
	if !m.has(ipxeKey) {
		return nil
	}
	return m.unpackLoaders(ipxeSHA256)
}

// unpackLoaders stores each loader out of iPXE's release, a stored tar.gz.
func (m *Mirror) unpackLoaders(archiveSum string) error {
	file, err := m.store.Open(archiveSum)
	if err != nil {
		return err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return fmt.Errorf("iPXE's release: %w", err)
	}
	missing := map[string]ipxe.Loader{}
	for loader, names := range loaderFiles {
		missing[path.Join("ipxeboot", names[0])] = loader
	}
	for archive := tar.NewReader(unzipped); len(missing) > 0; {
		header, err := archive.Next()
		if err != nil {
			return fmt.Errorf("cannot find %s in iPXE's release: %w", slices.Sorted(maps.Keys(missing))[0], err)
		}
		member := path.Clean(header.Name)
		if loader, wanted := missing[member]; wanted && header.Typeflag == tar.TypeReg {
			if err := m.store.AddNamed(releasedKey(loader), archive); err != nil {
				return err
			}
			delete(missing, member)
		}
	}
	return nil
}

// keepGivenLoaders copies --ipxe-dir into the store, for a bundle.
func (m *Mirror) keepGivenLoaders() error {
	if m.opts.IPXEDir == "" {
		return nil
	}
	var errs []error
	for loader := range loaderFiles {
		if file, err := m.OpenLoader(loader); err == nil {
			errs = append(errs, m.store.AddNamed(givenKey(loader), file), file.Close())
		}
	}
	return errors.Join(errs...)
}
