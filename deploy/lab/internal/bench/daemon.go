package bench

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/standin"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/upstream"
)

const (
	mib        = 1 << 20
	loaderName = "snponly.efi"
)

// daemon starts Pilotlight with a loader of 1 MiB. Without c.Upstream it is offline.
func (s *stage) daemon(ctx context.Context, l *link, c settings) (*server, error) {
	c.OSVersion = standin.Version
	server, err := s.configure("Pilotlight", "rack.yaml", c)
	if err != nil {
		return nil, err
	}
	if _, err := writeNoise(filepath.Join(server.path("ipxe"), loaderName), mib); err != nil {
		return nil, err
	}
	err = server.start(nil, s.Pilotlight, "serve", "--data-dir", server.path("data"), "--rack", server.path("rack.yaml"),
		"--interface", l.name(), "--ipxe-dir", server.path("ipxe"), "--listen", l.operator(),
		fmt.Sprint("--offline=", c.Offline || c.Upstream == nil))
	if err != nil {
		return nil, err
	}
	return server, server.await(ctx, func(ctx context.Context) error {
		_, err := l.from().Fetch(ctx, l.port(daemonPort), []string{"/boot.ipxe"})
		return err
	})
}

// operator is where the link's daemon serves its API.
func (l *link) operator() string { return fmt.Sprintf("127.0.0.1:%d", 7070+int(l.index)) }

// liveDaemon starts Pilotlight, and waits until it has mirrored the release and
// offers to boot it.
func (s *stage) liveDaemon(ctx context.Context, l *link, machines int, r release) (*server, error) {
	c := l.settings(machines)
	c.Upstream = &r.Addresses
	server, err := s.daemon(ctx, l, c)
	if err != nil {
		return nil, err
	}
	return server, server.await(ctx, func(ctx context.Context) error {
		_, _, err := fetchBoots(ctx, l, 1)
		return err
	})
}

// A release has Flatcar's files, properly signed. Its initrd is noise, which the daemon serves as it is.
type release struct {
	upstream.Addresses
	imageFile string
	imageSum  [sha256.Size]byte
}

// smallDisk is "an image" in bzip2.
const smallDisk = "BZh91AY&SY\x02@\x94\n\x00\x00\x01\x11\x00@\x00\"\xa3 \x001\x0c\x01\x01\xb2\x8b\x00w\xc5\xdc\x91N\x14$\x00\x90%\x02\x80"

// serveRelease serves a release whose initrd has the given size, and the OCI layout in images, if any.
func (s *stage) serveRelease(ctx context.Context, imageSize int64, images string) (r release, err error) {
	dir := filepath.Join(s.dir, "release")
	kernel, initrd := filepath.Join(dir, standin.ReleaseFiles[0]), filepath.Join(dir, standin.ReleaseFiles[1])
	_, kernelErr := writeNoise(kernel, 4096)
	r.imageFile = initrd
	r.imageSum, err = writeNoise(initrd, imageSize)
	if err := errors.Join(kernelErr, err, os.WriteFile(filepath.Join(dir, standin.ImageFile), []byte(smallDisk), 0o644)); err != nil {
		return r, err
	}
	// The last benchmark's upstream may still be closing, so each has its own address.
	r.Addresses, err = upstream.Serve(ctx, netip.AddrFrom4([4]byte{127, 0, 1, s.number}),
		upstream.Content{Version: standin.Version, Release: dir, Images: images})
	return r, err
}

// writeNoise writes a file whose bytes follow from its name, and returns its digest.
func writeNoise(path string, size int64) (sum [sha256.Size]byte, err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return sum, err
	}
	file, err := os.Create(path)
	if err != nil {
		return sum, err
	}
	hash := sha256.New()
	_, err = io.CopyN(io.MultiWriter(file, hash), rand.NewChaCha8(sha256.Sum256([]byte(filepath.Base(path)))), size)
	return [sha256.Size]byte(hash.Sum(nil)), errors.Join(err, file.Close())
}
