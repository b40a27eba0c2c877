package boltfile

import (
	"cmp"
	"crypto/cipher"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	bolt "go.etcd.io/bbolt"

	"github.com/pilotlight/pilotlight/inventory/fileutil"
)

const migratingSuffix = "-migrating"

// migrate replaces a plain file, which the caller has locked, with a sealed copy. Rewriting
// it in place would leave the plain values in its free pages. The plain file is never
// written to, so a crash before the rename costs nothing, and one after it finds the work done.
func migrate(plain *bolt.DB, format Format, aead cipher.AEAD) error {
	path, err := filepath.EvalSymlinks(plain.Path())
	if err != nil {
		return err
	}
	temporary := path + migratingSuffix
	if err := os.Remove(temporary); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	defer os.Remove(temporary)
	sealed, file, err := openLocked(temporary)
	if err != nil {
		return err
	}
	attach(sealed, file, aead)
	err = plain.View(func(from *bolt.Tx) error {
		return sealed.Update(func(to *bolt.Tx) error {
			if err := copyRecords(from, to, format); err != nil {
				return err
			}
			return stamp(to, format.Number)
		})
	})
	if err := cmp.Or(err, sealed.Close()); err != nil {
		return err
	}
	if err := os.Rename(temporary, path); err != nil {
		return err
	}
	return fileutil.SyncDir(filepath.Dir(path))
}

func copyRecords(from, to *bolt.Tx, format Format) error {
	return from.ForEach(func(name []byte, records *bolt.Bucket) error {
		if _, err := to.CreateBucket(name); err != nil {
			return err
		}
		return records.ForEach(func(key, value []byte) error {
			value, err := format.Convert(string(name), string(key), value)
			if err != nil {
				return fmt.Errorf("damaged record %s/%s: %w", name, key, err)
			}
			return putEncoded(to, string(name), string(key), value)
		})
	})
}
