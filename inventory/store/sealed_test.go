package store

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/pilotlight/pilotlight/inventory/internal/boltfile"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
)

// plainDatabase is what the release of format 1 made of plainRack, after a rack that had one more machine.
// Neither file ever changes. Every password in them begins with "s3cret".
const plainDatabase, plainRack = "testdata/format-1/inventory.db", "testdata/format-1/rack.yaml"

func contentOf(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

func copyOfPlainDatabase(t *testing.T) (path string) {
	path = filepath.Join(t.TempDir(), "inventory.db")
	must(t, os.WriteFile(path, contentOf(t, plainDatabase), 0o600))
	return path
}

func wantMigrated(t *testing.T, path string) {
	t.Helper()
	store, err := Open(path, quiet)
	must(t, err)
	defer store.Close()
	file, err := rackfile.Read(plainRack)
	must(t, err)
	if changes, err := store.Plan(file); err != nil || len(changes) > 0 || !store.HasApplied(file) {
		t.Errorf("the rack file is not the stored one: %v, %v", changes, err)
	}
	if password, err := store.BMCPassword(*file.Rack.Machines[0].BMC); password != "s3cret-bmc" {
		t.Errorf("got %q, %v", password, err)
	}
	if bytes.Contains(contentOf(t, path), []byte("s3cret")) {
		t.Error("the file still holds a password as plain text")
	}
	if _, err := os.Stat(path + "-migrating"); err == nil {
		t.Error("the temporary copy is still there")
	}
}

func TestAMigrationIsFinishedAfterACrashAtAnyStep(t *testing.T) {
	done := copyOfPlainDatabase(t)
	wantMigrated(t, done)
	key, sealed := contentOf(t, keyPath(done, DatabaseKey)), contentOf(t, done)
	for step, left := range map[string]map[string][]byte{
		"writing the key":   {"keys/.database.key123": key[:7]},
		"after the key":     {"keys/database.key": key},
		"creating the copy": {"keys/database.key": key, "inventory.db-migrating": nil},
		"writing the copy":  {"keys/database.key": key, "inventory.db-migrating": sealed[:len(sealed)/3]},
		"before the rename": {"keys/database.key": key, "inventory.db-migrating": sealed},
		"after the rename":  {"keys/database.key": key, "inventory.db": sealed},
	} {
		t.Run(step, func(t *testing.T) {
			path := copyOfPlainDatabase(t)
			must(t, os.Mkdir(keyPath(path, ""), 0o700))
			for name, content := range left {
				must(t, os.WriteFile(filepath.Join(filepath.Dir(path), name), content, 0o600))
			}
			wantMigrated(t, path)
		})
	}
}

func TestAMigrationThatFailsLeavesThePlainDatabase(t *testing.T) {
	path := copyOfPlainDatabase(t)
	must(t, os.MkdirAll(path+"-migrating/in the way", 0o700))
	_, err := Open(path, quiet)
	wantError(t, err, "cannot migrate")
	if !bytes.Equal(contentOf(t, path), contentOf(t, plainDatabase)) {
		t.Error("the file was changed")
	}
	must(t, os.RemoveAll(path+"-migrating"))
	wantMigrated(t, path)
}

func TestALinkedDatabaseIsMigratedWhereItLies(t *testing.T) {
	target, link := copyOfPlainDatabase(t), filepath.Join(t.TempDir(), "inventory.db")
	must(t, os.Symlink(target, link))
	wantMigrated(t, link)
	if bytes.Contains(contentOf(t, target), []byte("s3cret")) {
		t.Error("the link's target is still plain")
	}
}

func TestALostOrWrongDatabaseKeyDestroysNothing(t *testing.T) {
	f := newFixture(t)
	keyFile := f.KeyPath(DatabaseKey)
	key := contentOf(t, keyFile)
	if info, err := os.Stat(keyFile); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the key file: %v, %v", info, err)
	}
	must(t, os.Remove(keyFile))
	_, _, err := f.Copy(io.Discard)
	wantError(t, err, "keys/database.key is missing")
	another := []byte(strings.Repeat("ab", boltfile.KeyBytes))
	must(t, os.WriteFile(keyFile, another, 0o600))
	_, _, err = f.Copy(io.Discard)
	wantError(t, err, "keys/database.key is not the key")
	must(t, errors.Join(f.Close(), os.Remove(keyFile)))
	before := contentOf(t, f.path)

	_, err = Open(f.path, quiet)
	wantError(t, err, keyFile+" is missing")
	if _, err := os.Stat(keyFile); err == nil {
		t.Error("a new key was made")
	}
	for _, wrong := range [][]byte{another, key[:32], []byte("not a key"), nil} {
		must(t, os.WriteFile(keyFile, wrong, 0o600))
		_, err = Open(f.path, quiet)
		wantError(t, err, keyFile+" is not the key")
		if !bytes.Equal(contentOf(t, keyFile), wrong) || !bytes.Equal(contentOf(t, f.path), before) {
			t.Error("a file was changed")
		}
	}

	must(t, os.WriteFile(keyFile, bytes.TrimSpace(key), 0o600))
	f.Store = nil
	if f.restart(); f.Rack().Name != "demo" {
		t.Error("the rack is gone")
	}
}

func TestABMCPasswordLeavesTheFileWithItsMachine(t *testing.T) {
	// A large rack frees more pages than the next write uses again.
	f := newFixture(t, append(onW1("{"+bmcLogin+", password: hunter2}"), "os:", "annotations: {a: "+strings.Repeat("a", 50_000)+"}\nos:")...)
	// The record is looked for as it is stored, since whoever has the key could open it.
	var record []byte
	must(t, f.db.View(func(tx *bolt.Tx) error {
		record = bytes.Clone(tx.Bucket([]byte(boltfile.Meta)).Get([]byte(passwordsKey)))
		return nil
	}))
	must(t, f.apply("name: w1", "name: other"))
	if bytes.Contains(contentOf(t, f.path), record) {
		t.Error("the password is still in a free page")
	}
	if f.restart(); len(f.Rack().Machines) != 3 {
		t.Error("the rack is gone")
	}
}
