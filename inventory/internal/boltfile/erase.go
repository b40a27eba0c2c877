package boltfile

import (
	"bytes"
	"errors"
	"time"

	bolt "go.etcd.io/bbolt"
)

// readerTimeout is how long an erase waits for transactions that still see replaced values.
const readerTimeout = time.Second

// EraseFreePages zeroes the pages in which bbolt leaves replaced and deleted values, which
// the key would still open. The caller must keep every other writer out until it returns.
func EraseFreePages(db *bolt.DB) error {
	return recoverCrash(func() error {
		// After an empty write both meta pages name the same tree, so the older stays usable if the newer is damaged.
		if err := db.Update(func(*bolt.Tx) error { return nil }); err != nil {
			return err
		}
		if err := awaitReaders(db); err != nil {
			return err
		}
		return db.View(zeroFreePages)
	})
}

// awaitReaders returns once no reader can see a free page. Later ones see only pages that are in use.
func awaitReaders(db *bolt.DB) error {
	for deadline := time.Now().Add(readerTimeout); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		// bbolt releases freed pages as a write begins, and counts those that a reader holds as it ends.
		tx, err := db.Begin(true)
		if err != nil {
			return err
		}
		if err := tx.Rollback(); err != nil || db.Stats().PendingPageN == 0 {
			return err
		}
	}
	return errors.New("a long read, such as a backup's, is still using the pages")
}

// zeroFreePages writes through bbolt's own descriptor, since the path may by now be another file's.
func zeroFreePages(tx *bolt.Tx) error {
	file, pageBytes := handleOf(tx.DB()).file, tx.DB().Info().PageSize
	content, zeros := make([]byte, pageBytes), make([]byte, pageBytes)
	freelists, err := freelistPages(file, pageBytes)
	if err != nil {
		return err
	}
	for id := 2; id < int(tx.Size())/pageBytes; id++ {
		page, err := tx.Page(id)
		if err != nil {
			return err
		} else if page.Type != "free" || freelists[id] {
			continue
		}
		offset := int64(id) * int64(pageBytes)
		if _, err = file.ReadAt(content, offset); err == nil && !bytes.Equal(content, zeros) {
			_, err = file.WriteAt(zeros, offset)
		}
		if err != nil {
			return err
		}
	}
	return file.Sync()
}
