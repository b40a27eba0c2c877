package store

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	bolt "go.etcd.io/bbolt"

	"github.com/pilotlight/pilotlight/inventory/fileutil"
	"github.com/pilotlight/pilotlight/inventory/internal/boltfile"
)

// KeyPath returns where the named key file is kept: beside the database, never in it.
func (s *Store) KeyPath(name string) string { return keyPath(s.db.Path(), name) }

func keyPath(database, name string) string {
	return filepath.Join(filepath.Dir(database), "keys", name)
}

// Key returns the content of a key file, made by generate if there has never
// been one. The database remembers its fingerprint, so a key that is lost or
// swapped is an error: a new one would lock out everything that trusts the old.
func (s *Store) Key(name string, generate func() ([]byte, error)) (content []byte, err error) {
	path := s.KeyPath(name)
	err = s.update(func(tx *bolt.Tx) error {
		known, err := boltfile.Get[string](tx, keysBucket, name)
		if err != nil {
			return err
		}
		content, err = os.ReadFile(path)
		switch {
		case errors.Is(err, fs.ErrNotExist) && known != "":
			return fmt.Errorf("%s is missing, and a new key would lock out the machines that trust it; put it back from a backup", path)
		case errors.Is(err, fs.ErrNotExist):
			content, err = createKey(path, generate)
		}
		if err != nil {
			return err
		}
		switch fingerprint := fingerprintOf(content); known {
		case "":
			return boltfile.Put(tx, keysBucket, name, fingerprint)
		case fingerprint:
			return errUnchanged
		}
		return fmt.Errorf("%s is not the key that belongs to this database; put the original back from a backup", path)
	})
	return content, err
}

func fingerprintOf(key []byte) string { return fmt.Sprintf("%x", sha256.Sum256(key)) }

func createKey(path string, generate func() ([]byte, error)) ([]byte, error) {
	content, err := generate()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	if err := renameio.WriteFile(path, content, 0o600, renameio.WithTempDir(filepath.Dir(path))); err != nil {
		return nil, err
	}
	// The name, and its directory's, must be on disk before the database depends on them.
	return content, errors.Join(fileutil.SyncDir(filepath.Dir(path)), fileutil.SyncDir(filepath.Dir(filepath.Dir(path))))
}
