package boltfile

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"
)

func openNew(t *testing.T) *bolt.DB {
	db, err := Open(filepath.Join(t.TempDir(), "db"), testFormat, things)
	must(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func TestASealedValueOpensOnlyInItsOwnRecord(t *testing.T) {
	db := openNew(t)
	must(t, db.Update(func(tx *bolt.Tx) error {
		must(t, Put(tx, things, "a", "secret"))
		bucket := tx.Bucket([]byte(things))
		return bucket.Put([]byte("b"), bucket.Get([]byte("a")))
	}))
	if got, err := Read[string](db, things, "b"); err == nil {
		t.Errorf("got %q", got)
	}
}

func TestFreePagesAreErasedOnlyOnceNoReaderSeesThem(t *testing.T) {
	db, old := openNew(t), strings.Repeat("old", 3000)
	put := func(key, value string) {
		must(t, db.Update(func(tx *bolt.Tx) error { return Put(tx, things, key, value) }))
	}
	// The file cannot grow while it has a reader, so this makes room first.
	put("a", strings.Repeat(old, 20))
	put("a", old)
	reader, err := db.Begin(false)
	must(t, err)
	stored := bytes.Clone(reader.Bucket([]byte(things)).Get([]byte("a")))
	put("a", "new")

	if EraseFreePages(db) == nil {
		t.Error("it did not notice the reader")
	}
	if got, err := Get[string](reader, things, "a"); got != old {
		t.Errorf("the reader lost its value: %v", err)
	}
	must(t, reader.Rollback())
	must(t, EraseFreePages(db))
	if file, err := os.ReadFile(db.Path()); err != nil || bytes.Contains(file, stored[:64]) || bytes.Contains(file, stored[len(stored)-64:]) {
		t.Errorf("the old value is still in the file: %v", err)
	}
	if got, err := Read[string](db, things, "a"); got != "new" {
		t.Errorf("got %q, %v", got, err)
	}
}
