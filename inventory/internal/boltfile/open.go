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

// formatError says why a sound file is not for this release.
type formatError struct{ error }

// Format says how a file's values are stored.
type Format struct {
	// Number is the format that this release writes.
	Number int
	// Plain is the format whose values are not sealed. A file of it is migrated, and each value passes through Convert.
	Plain   int
	Convert func(bucket, key string, value []byte) ([]byte, error)
	// Key returns the key, which must be durable by then. It may make one only if the file is not sealed yet.
	Key func(sealed bool) ([]byte, error)
}

// Open opens or creates the file at path, and takes its lock. A new file gets the format
// and the buckets. One that is damaged, of an unknown format or of another key is left untouched.
func Open(path string, format Format, buckets ...string) (*bolt.DB, error) {
	return open(path, format, append([]string{Meta}, buckets...), false)
}

// open is told if the file was migrated from one with a damaged meta page.
func open(path string, format Format, buckets []string, wasDamaged bool) (*bolt.DB, error) {
	if err := recoverCrash(func() error { return inspect(path, format, buckets) }); err != nil {
		return nil, explain(path, err)
	}
	db, file, err := openLocked(path)
	if err != nil {
		return nil, explain(path, err)
	}
	damaged, err := hasDamagedMeta(db, file)
	if err != nil {
		return nil, errors.Join(explain(path, err), db.Close())
	}
	migrated, err := prepare(db, file, format, buckets)
	if err == nil && !migrated && (damaged || wasDamaged) {
		err = db.Update(recordDamagedMeta)
	}
	if err == nil && !migrated {
		return db, nil
	}
	if err := errors.Join(err, db.Close()); err != nil {
		return nil, err
	}
	return open(path, format, buckets, damaged)
}

func openLocked(path string) (db *bolt.DB, file *os.File, err error) {
	db, err = bolt.Open(path, 0o600, &bolt.Options{Timeout: lockTimeout,
		OpenFile: func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
			file, err = os.OpenFile(name, flag, mode)
			return file, err
		}})
	if err != nil {
		return nil, nil, err
	}
	// The process that had the lock may have migrated the file, and so have replaced it.
	opened, _ := file.Stat()
	if current, _ := os.Stat(path); !os.SameFile(opened, current) {
		return nil, nil, errors.Join(bolterrors.ErrTimeout, db.Close())
	}
	return db, file, nil
}

func explain(path string, err error) error {
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return fmt.Errorf("%s is locked by another pilotlight; stop that process, or choose another --data-dir", path)
	case errors.As(err, new(formatError)):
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
func inspect(path string, format Format, buckets []string) error {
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

func checkFormat(tx *bolt.Tx, format Format) error {
	var found int
	if tx.Bucket([]byte(Meta)) != nil {
		var err error
		if found, err = Get[int](tx, Meta, formatKey); err != nil {
			return err
		}
	}
	switch found {
	case 0:
		return errors.New("it has no format number, so it may be another program's")
	case format.Number, format.Plain:
		return nil
	}
	return formatError{fmt.Errorf(
		"the database has format %d and this release reads format %d; run the release that wrote it, or a later one", found, format.Number)}
}

// prepare gives a sound file its key. If it has migrated the file, db is no longer the one at its path.
func prepare(db *bolt.DB, file *os.File, format Format, buckets []string) (migrated bool, err error) {
	var found int
	err = db.View(func(tx *bolt.Tx) (err error) {
		if !isNew(tx) {
			found, err = Get[int](tx, Meta, formatKey)
		}
		return err
	})
	if err != nil {
		return false, err
	}
	key, err := format.Key(found == format.Number)
	if err != nil {
		return false, err
	}
	aead, err := newAEAD(key)
	if err != nil {
		return false, err
	}
	attach(db, file, aead)
	switch found {
	case format.Number:
		return false, db.View(func(tx *bolt.Tx) error { return CheckKey(tx, key) })
	case 0:
		if err := db.Update(func(tx *bolt.Tx) error { return create(tx, format.Number, buckets) }); err != nil {
			return false, fmt.Errorf("%s: %w", db.Path(), err)
		}
		return false, nil
	}
	if err := migrate(db, format, aead); err != nil {
		return false, fmt.Errorf("cannot migrate %s to format %d, which needs room for a copy beside it; "+
			"no data is lost, so start again once this is fixed: %w", db.Path(), format.Number, err)
	}
	return true, nil
}

func create(tx *bolt.Tx, format int, buckets []string) error {
	for _, name := range buckets {
		if _, err := tx.CreateBucket([]byte(name)); err != nil {
			return err
		}
	}
	return stamp(tx, format)
}

func stamp(tx *bolt.Tx, format int) error {
	return errors.Join(Put(tx, Meta, formatKey, format), Put(tx, Meta, keyCheckKey, true))
}
