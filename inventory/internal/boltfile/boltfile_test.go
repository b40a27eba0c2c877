package boltfile

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"
)

const things = "things"

var testFormat = Format{
	Number: 2, Plain: 1, Key: func(bool) ([]byte, error) { return make([]byte, KeyBytes), nil },
	Convert: func(_, _ string, value []byte) ([]byte, error) { return value, nil },
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// worn returns a file that has had records written, replaced and deleted, and what is left of them.
func worn(t *testing.T) (file []byte, records map[string]string) {
	path, random := filepath.Join(t.TempDir(), "db"), rand.New(rand.NewPCG(1, 1))
	db, err := Open(path, testFormat, things)
	must(t, err)
	records = map[string]string{}
	for range 10 {
		must(t, db.Update(func(tx *bolt.Tx) (err error) {
			for range 40 {
				key := fmt.Sprint("key", random.IntN(200))
				if random.IntN(4) == 0 {
					delete(records, key)
					err = errors.Join(err, Delete(tx, things, key))
				} else {
					records[key] = strings.Repeat(key, 1+random.IntN(30))
					err = errors.Join(err, Put(tx, things, key, records[key]))
				}
			}
			return err
		}))
	}
	// A damaged meta page looks like a torn write, and costs the last transaction.
	must(t, db.Update(func(*bolt.Tx) error { return nil }))
	var size int64
	must(t, db.View(func(tx *bolt.Tx) error { size = tx.Size(); return nil }))
	must(t, db.Close())
	file, err = os.ReadFile(path)
	must(t, err)
	return file[:size], records
}

func TestNoWrongBitInABranchHangsOrCrashesTheOpening(t *testing.T) {
	sound, _ := worn(t)
	path, branch := filepath.Join(t.TempDir(), "db"), 0
	must(t, os.WriteFile(path, sound, 0o600))
	db, err := Open(path, testFormat, things)
	must(t, err)
	must(t, db.View(func(tx *bolt.Tx) error {
		branch = int(tx.Bucket([]byte(things)).Root()) * os.Getpagesize()
		return nil
	}))
	must(t, db.Close())
	var refusals strings.Builder
	for bit := range 96 * 8 {
		damaged := slices.Clone(sound)
		damaged[branch+bit/8] ^= 1 << (bit % 8)
		must(t, errors.Join(os.Remove(path), os.WriteFile(path, damaged, 0o600)))
		if db, err := Open(path, testFormat, things); err != nil {
			refusals.WriteString(err.Error())
		} else {
			must(t, db.Close())
		}
	}
	if !strings.Contains(refusals.String(), "dangling child pointer") {
		t.Error("no bit moved a child, so the file has the wrong shape for this test")
	}
}

func TestAFileThatIsCutShortWhileOpenFailsItsCheck(t *testing.T) {
	sound, _ := worn(t)
	path := filepath.Join(t.TempDir(), "db")
	must(t, os.WriteFile(path, sound, 0o600))
	db, err := Open(path, testFormat, things)
	must(t, err)
	defer db.Close()
	must(t, db.View(VerifySums))
	must(t, os.Truncate(path, int64(2*os.Getpagesize())))
	if db.View(VerifySums) == nil {
		t.Error("it passes with only its meta pages")
	}
}

func TestDamageIsRefusedOrHarmless(t *testing.T) {
	sound, records := worn(t)
	seed, page := rand.NewPCG(0, 0), os.Getpagesize()
	random := rand.New(seed)
	somePage := func(file []byte) []byte { return file[random.IntN(len(file)/page)*page:][:page] }
	for name, damage := range map[string]func([]byte) []byte{
		"a wrong bit":          func(f []byte) []byte { f[random.IntN(len(f))] ^= 1 << random.IntN(8); return f },
		"a wrong header":       func(f []byte) []byte { somePage(f)[random.IntN(48)] ^= 1 << random.IntN(8); return f },
		"a page of zeros":      func(f []byte) []byte { clear(somePage(f)); return f },
		"a page that is stray": func(f []byte) []byte { copy(somePage(f), somePage(f)); return f },
		"a lost end":           func(f []byte) []byte { return f[:1+random.IntN(len(f)-1)] },
	} {
		seed.Seed(2, 2)
		refused := 0
		for round := range 200 {
			path, damaged := filepath.Join(t.TempDir(), "db"), damage(slices.Clone(sound))
			must(t, os.WriteFile(path, damaged, 0o600))
			db, err := Open(path, testFormat, things)
			if err != nil {
				refused++
				if after, _ := os.ReadFile(path); !bytes.Equal(after, damaged) || !strings.Contains(err.Error(), "pilotlight restore") {
					t.Errorf("%s, round %d: the file has changed, or there is no way out in: %v", name, round, err)
				}
				continue
			}
			must(t, db.View(func(tx *bolt.Tx) error {
				got, err := All[string](tx, things)
				if !maps.Equal(got, records) {
					t.Errorf("%s, round %d: it opened with other records", name, round)
				}
				return err
			}))
			must(t, db.Close())
		}
		if refused == 0 {
			t.Errorf("%s was never refused", name)
		}
	}
}
