package mirror

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/boot/blobs"
	"github.com/pilotlight/pilotlight/boot/download"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/fileutil"
)

// ErrBadBundle marks a bundle that is refused for what it holds.
var ErrBadBundle = errors.New("the bundle is refused, and nothing was imported")

// Import takes in a bundle, all or nothing: no file of it is served until every
// one is verified. wantSum, if not empty, is the SHA-256 that the whole must have.
func (m *Mirror) Import(bundle io.Reader, wantSum string) (report inventory.AssetReport, err error) {
	m.pruning.RLock()
	defer m.pruning.RUnlock()
	dir, err := os.MkdirTemp(m.store.IncomingDir(), "bundle")
	if err != nil {
		return report, m.store.ExplainDiskFull(err)
	}
	defer os.RemoveAll(dir)

	in, hash := stagedBundle{store: m.store, dir: blobs.Dir(dir)}, sha256.New()
	whole := bufio.NewReader(io.TeeReader(bundle, hash))
	err = in.unpack(whole)
	if err == nil {
		_, err = io.Copy(io.Discard, whole)
	}
	if err == nil && wantSum != "" {
		err = download.CheckSHA256(fmt.Sprintf("%x", hash.Sum(nil)), strings.ToLower(wantSum))
	}
	if err == nil {
		err = in.verify()
	}
	if err != nil {
		return report, fmt.Errorf("%w: %w", ErrBadBundle, m.store.ExplainDiskFull(err))
	}

	report = inventory.AssetReport{Files: len(in.Blobs), Bytes: in.size()}
	if report.Names, err = in.commit(); err == nil {
		err = m.unpackStoredLoaders()
	}
	return report, err
}

// stagedBundle is a bundle that is unpacked beside the store, and not yet in it.
type stagedBundle struct {
	contents
	store *blobs.Store
	dir   blobs.Dir
}

func (in *stagedBundle) unpack(whole *bufio.Reader) error {
	var plain io.Reader = whole
	if magic, _ := whole.Peek(2); string(magic) == "\x1f\x8b" {
		unzipped, err := gzip.NewReader(whole)
		if err != nil {
			return err
		}
		plain = unzipped
	}
	archive := tar.NewReader(plain)
	if err := in.readContents(archive); err != nil {
		return err
	}

	due := map[string]blobs.Blob{}
	for _, b := range in.Blobs {
		if !blobs.IsSHA256(b.SHA256) || b.Size < 0 || b.Size > blobs.MaxBytes {
			return fmt.Errorf("it lists %.80q, of %d bytes, which is not a SHA-256 or is over %d GiB",
				b.SHA256, b.Size, blobs.MaxBytes>>30)
		}
		due[bundleBlobs+b.SHA256] = b
	}
	if err := in.store.RequireSpace(in.size()); err != nil {
		return err
	}
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) && len(due) == 0 {
			return nil
		} else if err != nil {
			return cutShort(err)
		}
		// A member's name only picks an entry of the list, and so never reaches the file system.
		b, listed := due[header.Name]
		if !listed || header.Typeflag != tar.TypeReg || header.Size != b.Size {
			return fmt.Errorf("it holds %.200q, which is not one of the plain files that it lists", header.Name)
		}
		delete(due, header.Name)
		if err := in.stage(archive, b); err != nil {
			return cutShort(err)
		}
	}
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("it is cut short; copy it again, and note that FAT32 holds no file over 4 GiB")
	}
	return err
}

func (in *stagedBundle) readContents(archive *tar.Reader) error {
	header, err := archive.Next()
	if err != nil || header.Name != bundleContents || header.Size > maxContentsBytes {
		return errors.New("it is not a file that `pilotlight bundle create` wrote")
	}
	text, err := io.ReadAll(archive)
	if err != nil {
		return cutShort(err)
	}
	err = json.Unmarshal(text, &in.contents)
	if in.Format > bundleFormat {
		return fmt.Errorf("it has format %d and this release reads format %d; import it with the release that wrote it",
			in.Format, bundleFormat)
	} else if err != nil || in.Format != bundleFormat {
		return fmt.Errorf("its %s is damaged", bundleContents)
	}
	return nil
}

func (in *stagedBundle) stage(content io.Reader, want blobs.Blob) error {
	return fileutil.Create(in.dir.Path(want.SHA256), os.O_EXCL, 0o600, 0o700, func(file io.Writer) error {
		got, err := blobs.Hash(io.TeeReader(content, file))
		if err == nil && got != want {
			return fmt.Errorf("%s is damaged; copy the bundle again", bundleBlobs+want.SHA256)
		}
		return err
	})
}

// commit returns the names that are left as they were: what has been trusted once does not move.
// A tag's other image is set aside, for when the operator has the tag refreshed.
func (in *stagedBundle) commit() (kept []string, err error) {
	for _, b := range in.Blobs {
		if err := os.Rename(in.dir.Path(b.SHA256), in.store.Path(b.SHA256)); err != nil && !in.store.Holds(b) {
			return nil, err
		}
	}
	err = in.store.Update(func(i blobs.Index) {
		for _, b := range in.Blobs {
			if public, known := in.Public[b.SHA256]; known {
				i.Public[b.SHA256] = i.Public[b.SHA256] || public
			}
		}
		names, before := i.Names, maps.Clone(i.Names)
		for name := range in.Names {
			if ref, isTag := strings.CutPrefix(name, "manifest/"); isTag {
				for _, key := range keysOf(ref) {
					delete(names, importedKey(key))
				}
			}
		}
		for name, b := range in.Names {
			pin := name
			if parts := strings.SplitN(name, "/", 3); parts[0] == "image" {
				pin = manifestKey(parts[2])
			}
			if earlier, known := before[pin]; known && earlier != b && stillHolds(in.store, before, pin) {
				kept = append(kept, pin)
				if ref, isTag := strings.CutPrefix(pin, "manifest/"); isTag && !strings.HasPrefix(ref, chartsPrefix) {
					names[importedKey(name)] = b
				}
			} else {
				names[name] = b
			}
		}
	})
	kept = slices.DeleteFunc(kept, func(name string) bool { return path.Base(name) == keyFile })
	return collect.Sorted(kept), err
}

// stillHolds reports whether what a name was first trusted to be is of any use. If it is lost, another may take its place.
func stillHolds(store *blobs.Store, names map[string]blobs.Blob, name string) bool {
	ref, isTag := strings.CutPrefix(name, "manifest/")
	if !isTag || strings.HasPrefix(ref, inventory.OwnRegistry+"/") {
		return store.Holds(names[name])
	}
	return store.HasImage(names[name], inventory.AMD64) || store.HasImage(names[name], inventory.ARM64)
}
