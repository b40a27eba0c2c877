package boltfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// formatKey holds a bare number in every format, so that any release can tell another's file.
const formatKey = "format"

const lockTimeout = time.Second

// unfit says why a sound file is not for this release.
type unfit struct{ error }

// Open opens or creates the file at path, and takes its lock. A new file gets the
// format and the buckets. One that is damaged, or of another format, is left untouched.
func Open(path string, format int, buckets ...string) (*bolt.DB, error) {
	buckets = append([]string{Meta}, buckets...)
	if err := survive(func() error { return inspect(path, format, buckets) }); err != nil {
		return nil, explain(path, err)
	}
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: lockTimeout})
	if err != nil {
		return nil, explain(path, err)
	}
	if err := prepare(db, format, buckets); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
	}
	return db, nil
}

func explain(path string, err error) error {
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return fmt.Errorf("%s is locked by another pilotlight; stop that one, or choose another --data-dir", path)
	case errors.As(err, new(unfit)):
		return fmt.Errorf("%s: %w", path, err)
	case errors.As(err, new(syscall.Errno)):
		return fmt.Errorf("open the database %s: %w", path, err)
	}
	return Damaged(path, err)
}

// Damaged returns the error for a file that cannot be trusted, with the way out.
func Damaged(path string, cause error) error {
	return fmt.Errorf("%s is damaged (%w), and has been left as it is; installed machines keep running. "+
		"Move the data directory aside, and run `pilotlight restore` with your latest backup", path, cause)
}

// inspect reads the whole file, with no means of writing to it.
func inspect(path string, format int, buckets []string) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		return nil
	} else if err != nil {
		return err
	}
	db, err := bolt.Open(path, 0, &bolt.Options{Timeout: lockTimeout, ReadOnly: true, PreLoadFreelist: true})
	if err != nil {
		return err
	}
	defer db.Close()
	return db.View(func(tx *bolt.Tx) error {
		// Another process may have grown it until we had the lock.
		if info, err = os.Stat(path); err != nil {
			return err
		} else if info.Size() < tx.Size() {
			return fmt.Errorf("it has %d of its %d bytes", info.Size(), tx.Size())
		}
		if err := verifyPages(tx); err != nil || isNew(tx) {
			return err
		}
		if err := checkFormat(tx, format); err != nil {
			return err
		}
		return verify(tx, buckets)
	})
}

// isNew is true until the first write. bbolt's two meta pages use up the numbers before that.
func isNew(tx *bolt.Tx) bool {
	first, _ := tx.Cursor().First()
	return first == nil && tx.ID() < 2
}

func checkFormat(tx *bolt.Tx, format int) error {
	var found int
	if tx.Bucket([]byte(Meta)) != nil {
		var err error
		if found, err = Get[int](tx, Meta, formatKey); err != nil {
			return err
		}
	}
	switch found {
	case format:
		return nil
	case 0:
		return errors.New("it has no format number, so it may be another program's")
	}
	return unfit{fmt.Errorf("the database has format %d and this release reads format %d; run the release that wrote it, or a later one", found, format)}
}

func prepare(db *bolt.DB, format int, buckets []string) error {
	var due bool
	if err := db.View(func(tx *bolt.Tx) error { due = isNew(tx); return nil }); err != nil || !due {
		return err
	}
	return db.Update(func(tx *bolt.Tx) error {
		for _, name := range buckets {
			if _, err := tx.CreateBucket([]byte(name)); err != nil {
				return err
			}
		}
		return Put(tx, Meta, formatKey, format)
	})
}
