package backup

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pilotlight/pilotlight/inventory/fileutil"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/server/internal/backupfile"
)

// A data directory may be a mount point, so it cannot be swapped whole. A restore
// happens instead at the moment that stagingDir becomes committedDir. Whoever finds
// the first removes it, and whoever finds the second moves its files into place.
const (
	stagingDir   = ".restore-staging"
	committedDir = ".restore-committed"
)

// Settle finishes or undoes a restore that was cut short. No other can begin until release is called.
func Settle(dataDir string) (release func(), err error) {
	if release, err = lock(dataDir); err != nil {
		return nil, err
	}
	if _, err := resume(dataDir); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

func lock(dataDir string) (unlock func(), err error) {
	dir, err := os.Open(dataDir)
	if err != nil {
		return nil, fmt.Errorf("%w; run as its owner, or choose another --data-dir", err)
	}
	// Any other error is that of a file system which cannot lock a directory.
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		dir.Close()
		return nil, fmt.Errorf("%s is locked by another pilotlight, which is restoring it or starting; try again", dataDir)
	}
	return func() { dir.Close() }, nil
}

func commit(dataDir string) error {
	if err := os.Rename(filepath.Join(dataDir, stagingDir), filepath.Join(dataDir, committedDir)); err != nil {
		return err
	}
	return fileutil.SyncDir(dataDir)
}

// resume returns the manifest of the restore that it has finished, if any.
func resume(dataDir string) (m backupfile.Manifest, err error) {
	staging, committed := filepath.Join(dataDir, stagingDir), filepath.Join(dataDir, committedDir)
	if err := os.RemoveAll(staging); err != nil {
		return m, err
	}
	text, err := os.ReadFile(filepath.Join(committed, backupfile.ManifestFile))
	if errors.Is(err, fs.ErrNotExist) {
		return m, nil
	} else if err == nil {
		m, err = backupfile.ParseManifest(text)
	}
	if err == nil {
		// Staging migrates a plain database, and makes a key for it that the manifest cannot list.
		err = publish(committed, dataDir, backupfile.KeysDir+"/"+store.DatabaseKey)
	}
	for i := 0; err == nil && i < len(m.Files); i++ {
		err = publish(committed, dataDir, m.Files[i].Name)
	}
	if err != nil {
		return m, fmt.Errorf("cannot finish the restore that is waiting in %s: %w", committed, err)
	}
	// Under the other name, what is left may be removed in any order.
	if err := os.Rename(committed, staging); err != nil {
		return m, err
	}
	return m, cmp.Or(os.RemoveAll(staging), fileutil.SyncDir(dataDir))
}

// publish moves one file into place, unless that has been done.
func publish(committed, dataDir, name string) error {
	from, to := filepath.Join(committed, name), filepath.Join(dataDir, name)
	if _, err := os.Lstat(from); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if _, err := os.Lstat(to); err == nil {
		if strings.HasPrefix(name, backupfile.AssetsDir+"/") || backupfile.IsSnapshot(name) || sameContent(from, to) {
			return nil
		}
		return fmt.Errorf("%s has appeared meanwhile; move it away", to)
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	err := os.Rename(from, to)
	if errors.Is(err, unix.EXDEV) { // Snapshots and assets may have a disk of their own.
		err = copyFile(from, to)
	}
	for dir := name; err == nil && dir != "."; {
		dir = filepath.Dir(dir)
		err = fileutil.SyncDir(filepath.Join(dataDir, dir))
	}
	return err
}

func sameContent(a, b string) bool {
	first, firstErr := fileutil.SHA256(a)
	second, secondErr := fileutil.SHA256(b)
	return firstErr == nil && secondErr == nil && first == second
}

func copyFile(from, to string) error {
	content, err := os.Open(from)
	if err != nil {
		return err
	}
	defer content.Close()
	return fileutil.Replace(to, 0o600, func(out *os.File) error { return fileutil.CopyFrom(content)(out) })
}
