package snapshots

import (
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func sending(data []byte, err error) func(io.Writer) error {
	return func(out io.Writer) error {
		_, writeErr := out.Write(data)
		return errors.Join(writeErr, err)
	}
}

func TestOnlyWholeSnapshotsAreKept(t *testing.T) {
	store, day := Store{Dir: t.TempDir()}, time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	sum := sha256.Sum256([]byte("data"))
	whole := append([]byte("data"), sum[:]...)
	for _, bad := range []func(io.Writer) error{sending(nil, nil), sending(whole[:35], nil), sending(whole, io.ErrUnexpectedEOF)} {
		if _, err := store.Add(day, bad); err == nil {
			t.Error("a bad snapshot was taken")
		}
	}
	if files, _ := os.ReadDir(store.Dir); len(files) > 0 {
		t.Errorf("%s is left", files)
	}

	for i := range 4 {
		if _, err := store.Add(day.AddDate(0, 0, i), sending(whole, nil)); err != nil {
			t.Fatal(err)
		}
	}
	const first, last = "etcd-20270101T000000Z.db", "etcd-20270104T000000Z.db"
	pruneErr := store.Prune(1, func(name string) bool { return name == first })
	if all, err := store.List(); errors.Join(pruneErr, err) != nil || len(all) != 2 || all[0].Name != first || all[1].Name != last {
		t.Fatalf("got %v, %v, %v", all, pruneErr, err)
	}

	whole[0]++
	if err := os.WriteFile(filepath.Join(store.Dir, last), whole, 0o600); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]error{first: nil, last: ErrDamaged, "etcd-20270102T000000Z.db": ErrUnknown, "../inventory.db": ErrUnknown} {
		if err := store.Verify(name); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", name, err, want)
		}
	}
}
