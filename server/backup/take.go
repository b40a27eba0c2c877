// Package backup takes a backup of a data directory, and restores one. Package backupfile has the format.
package backup

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"net/netip"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/server/internal/backupfile"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

// Source is a running daemon.
type Source struct {
	DataDir string
	Store   *store.Store
	// Assets is the mirror's Essentials.
	Assets  func(ownImage string) (index []byte, files []string, hasImage bool)
	Version string
	Address netip.Addr
}

// Archive is a backup that has been taken, and is yet to be written. It holds its
// files open, so that neither a slow reader nor their removal affects anything.
type Archive struct {
	backupfile.Manifest
	contents []io.ReaderAt
	open     []*os.File
}

// Take does all that can fail for any reason but the reader's. The caller must close the archive.
func Take(from Source) (*Archive, error) {
	a := &Archive{Manifest: backupfile.Manifest{Format: backupfile.Format, Backup: inventory.Backup{
		Rack: from.Store.Rack().Name, Taken: time.Now().UTC().Truncate(time.Second), Version: from.Version, Address: from.Address,
	}}}
	if err := a.collect(from); err != nil {
		a.Close()
		return nil, err
	}
	return a, nil
}

func (a *Archive) collect(from Source) error {
	cluster, err := a.addStore(from)
	if err != nil {
		return err
	}
	// Without the file, the daemon is to make a new token at its next start.
	if err := a.addFile(from.DataDir, wire.TokenFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := cmp.Or(a.addAssets(from, cluster.ControllerImage), a.addSnapshot(from.DataDir)); err != nil {
		return err
	}
	return a.Check()
}

// addStore copies the database to a file that has no name, and so outlives no crash.
func (a *Archive) addStore(from Source) (none lifecycle.Cluster, err error) {
	database, err := os.CreateTemp(from.DataDir, ".backup-")
	if err != nil {
		return none, err
	}
	a.open = append(a.open, database)
	if err := os.Remove(database.Name()); err != nil {
		return none, err
	}
	keys, cluster, err := from.Store.Copy(database)
	if err != nil {
		return none, err
	}
	err = a.add(backupfile.DatabaseFile, database)
	for _, name := range slices.Sorted(maps.Keys(keys)) {
		err = errors.Join(err, a.add(path.Join(backupfile.KeysDir, name), bytes.NewReader(keys[name])))
	}
	return cluster, err
}

func (a *Archive) addAssets(from Source, image string) error {
	index, files, hasImage := from.Assets(image)
	if image != "" && !hasImage {
		a.Warnings = append(a.Warnings,
			"the appliance had lost the controllers' image, "+image+", so the backup lacks it, and a new Node cannot pull it")
	}
	err := a.add(backupfile.IndexFile, bytes.NewReader(index))
	for _, name := range files {
		err = errors.Join(err, a.addFile(from.DataDir, path.Join(backupfile.AssetsDir, name)))
	}
	return err
}

func (a *Archive) addSnapshot(dataDir string) error {
	entries, err := os.ReadDir(filepath.Join(dataDir, backupfile.SnapshotsDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range slices.Backward(entries) {
		if name := path.Join(backupfile.SnapshotsDir, entry.Name()); backupfile.IsSnapshot(name) {
			a.Snapshot = name
			return a.addFile(dataDir, name)
		}
	}
	return err
}

func (a *Archive) addFile(dataDir, name string) error {
	content, err := os.Open(filepath.Join(dataDir, name))
	if err != nil {
		return err
	}
	a.open = append(a.open, content)
	return a.add(name, content)
}

func (a *Archive) add(name string, content io.ReaderAt) error {
	f, err := backupfile.Describe(name, io.NewSectionReader(content, 0, math.MaxInt64))
	a.Files, a.contents = append(a.Files, f), append(a.contents, content)
	return err
}

// Write streams the archive.
func (a *Archive) Write(out io.Writer) error {
	zipped, _ := gzip.NewWriterLevel(out, gzip.BestSpeed)
	members := tar.NewWriter(zipped)
	put := func(name string, size int64, content io.ReaderAt) error {
		err := members.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: size, ModTime: a.Taken})
		if err == nil {
			_, err = io.CopyN(members, io.NewSectionReader(content, 0, size), size)
		}
		return err
	}
	text, _ := json.MarshalIndent(a.Manifest, "", "  ")
	if err := put(backupfile.ManifestFile, int64(len(text)), bytes.NewReader(text)); err != nil {
		return err
	}
	for i, f := range a.Files {
		if err := put(f.Name, f.Size, a.contents[i]); err != nil {
			return fmt.Errorf("%s: %w", f.Name, err)
		}
	}
	return errors.Join(members.Close(), zipped.Close())
}

// Close releases the files.
func (a *Archive) Close() {
	for _, f := range a.open {
		f.Close()
	}
}
