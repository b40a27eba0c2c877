package backup

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/fileutil"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/server/internal/backupfile"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

// Restore makes dataDir the archive's, all or nothing. It replaces no file.
func Restore(archive io.Reader, dataDir string) (none inventory.Backup, err error) {
	r, err := backupfile.NewReader(archive)
	if err != nil {
		return none, refused(err)
	}
	if err := os.MkdirAll(dataDir, 0o700); err != nil {
		return none, fmt.Errorf("%w; run as root, or choose another --data-dir", err)
	}
	unlock, err := lock(dataDir)
	if err != nil {
		return none, err
	}
	defer unlock()

	switch earlier, err := resume(dataDir); {
	case err != nil:
		return none, err
	case earlier.SameAs(r.Manifest):
		return earlier.Backup, nil
	}
	if err := cmp.Or(requireVacant(dataDir), requireRoom(dataDir, r.Size())); err != nil {
		return none, err
	}
	if err := stage(r, dataDir); err != nil {
		return none, errors.Join(refused(err), os.RemoveAll(filepath.Join(dataDir, stagingDir)))
	}
	if err := commit(dataDir); err != nil {
		return none, err
	}
	_, err = resume(dataDir)
	return r.Backup, err
}

func refused(err error) error { return fmt.Errorf("nothing was restored: %w", err) }

func requireVacant(dataDir string) error {
	var held []string
	for _, name := range []string{backupfile.DatabaseFile, wire.TokenFile} {
		if _, err := os.Lstat(filepath.Join(dataDir, name)); err == nil {
			held = append(held, name)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if keys, err := os.ReadDir(filepath.Join(dataDir, backupfile.KeysDir)); len(keys) > 0 {
		held = append(held, backupfile.KeysDir+"/")
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if len(held) > 0 {
		return fmt.Errorf("%s holds %s, and a restore replaces nothing; stop its daemon and move that away, or choose another --data-dir",
			dataDir, strings.Join(held, ", "))
	}
	return nil
}

func requireRoom(dataDir string, bytes int64) error {
	var disk unix.Statfs_t
	if unix.Statfs(dataDir, &disk) != nil || disk.Blocks == 0 {
		return nil // A write will tell.
	}
	if free := disk.Bavail * uint64(disk.Bsize); free < uint64(bytes) {
		return fmt.Errorf("the backup holds %d MiB, and %s has room for %d", bytes>>20+1, dataDir, free>>20)
	}
	return nil
}

// stage leaves in the staging directory all that is to be published, verified and on disk.
func stage(r *backupfile.Reader, dataDir string) error {
	dir := filepath.Join(dataDir, stagingDir)
	create := func(name string, fill func(io.Writer) error) error {
		return fileutil.Create(filepath.Join(dir, name), os.O_EXCL, 0o600, 0o700, fill)
	}
	for _, f := range r.Files {
		if err := create(f.Name, func(out io.Writer) error { return r.CopyNext(out, f) }); err != nil {
			return err
		}
	}
	if err := r.Finish(); err != nil {
		return err
	}
	if err := voidGrants(&r.Backup, filepath.Join(dir, backupfile.DatabaseFile)); err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(dataDir, backupfile.IndexFile)); err == nil {
		r.Warnings = append(r.Warnings,
			backupfile.IndexFile+" already exists and is kept, so tags and charts keep the digests that it records")
	}
	if err := create(backupfile.ManifestFile, func(out io.Writer) error { return json.NewEncoder(out).Encode(r.Manifest) }); err != nil {
		return err
	}
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		return fileutil.SyncDir(path)
	})
}

// voidGrants marks the database as restored, which voids its permits and suspends its admin tokens, and adds warnings to about.
// It comes before publishing, so that no daemon can ever see the database as it was.
func voidGrants(about *inventory.Backup, database string) (err error) {
	db, err := store.Open(database, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, db.Close()) }()
	if db.Rack().Name == "" {
		return errors.New("the backup's database holds no rack")
	}
	unpermitted, err := db.MarkRestored(*about)
	if len(unpermitted) > 0 {
		about.Warnings = append(about.Warnings, "these machines' permits to erase a disk are void: "+strings.Join(unpermitted, ", "))
	}
	tokens, tokensErr := db.Tokens()
	var suspended, working []string
	for _, name := range slices.Sorted(maps.Keys(tokens)) {
		if tokens[name].Suspended {
			suspended = append(suspended, name)
		} else {
			working = append(working, name)
		}
	}
	if len(suspended) > 0 {
		about.Warnings = append(about.Warnings, "these admin tokens may have been revoked since, "+
			"so each is suspended until `pilotlight token resume NAME`: "+strings.Join(suspended, ", "))
	}
	if len(working) > 0 {
		about.Warnings = append(about.Warnings,
			"these read-only tokens work, even if they have been revoked since: "+strings.Join(working, ", "))
	}
	return cmp.Or(err, tokensErr)
}
