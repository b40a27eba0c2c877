// Package snapshots keeps copies of etcd's data on the appliance.
package snapshots

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/fileutil"
)

// nameLayout sorts by time.
const nameLayout = "etcd-20060102T150405Z.db"

// ErrUnknown is returned for a name that no snapshot has.
var ErrUnknown = errors.New("there is no such snapshot; see `pilotlight snapshots`")

// TimeOf returns when the snapshot of that name was taken.
func TimeOf(name string) (time.Time, error) { return time.Parse(nameLayout, name) }

// Store is a directory of snapshots, in the form that etcdutl reads.
type Store struct {
	Dir string
}

// List returns them oldest first.
func (s Store) List() (all []inventory.Snapshot, err error) {
	files, err := os.ReadDir(s.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, file := range files {
		taken, nameErr := TimeOf(file.Name())
		if info, statErr := file.Info(); nameErr == nil && statErr == nil {
			all = append(all, inventory.Snapshot{Name: file.Name(), Time: taken, Size: info.Size()})
		}
	}
	return all, err
}

// Open returns a snapshot's file.
func (s Store) Open(name string) (*os.File, error) {
	if _, err := TimeOf(name); err != nil {
		return nil, fmt.Errorf("%.64s: %w", name, ErrUnknown)
	}
	file, err := os.Open(filepath.Join(s.Dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w", name, ErrUnknown)
	}
	return file, err
}

// Verify reads a snapshot through.
func (s Store) Verify(name string) error {
	file, err := s.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = verify(file)
	return err
}

// ErrDamaged is returned for a snapshot that does not end in its own SHA-256, as etcd sends it.
var ErrDamaged = errors.New("the snapshot is damaged, or cut short")

func verify(file *os.File) (size int64, err error) {
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	data, hash, claimed := info.Size()-sha256.Size, sha256.New(), make([]byte, sha256.Size)
	if data <= 0 {
		return 0, ErrDamaged
	}
	_, hashErr := io.Copy(hash, io.NewSectionReader(file, 0, data))
	_, err = file.ReadAt(claimed, data)
	if err := errors.Join(hashErr, err); err != nil {
		return 0, err
	} else if !bytes.Equal(hash.Sum(nil), claimed) {
		return 0, ErrDamaged
	}
	return info.Size(), nil
}

// Add stores what write gives it, if that is whole. Calls must not overlap.
func (s Store) Add(now time.Time, write func(io.Writer) error) (none inventory.Snapshot, err error) {
	snapshot := inventory.Snapshot{Name: now.UTC().Format(nameLayout), Time: now.UTC().Truncate(time.Second)}
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return none, err
	}
	leftovers, _ := filepath.Glob(filepath.Join(s.Dir, ".etcd-*"))
	for _, leftover := range leftovers {
		_ = os.Remove(leftover)
	}
	err = fileutil.Replace(filepath.Join(s.Dir, snapshot.Name), 0o600, func(file *os.File) (err error) {
		if err = write(file); err == nil {
			snapshot.Size, err = verify(file)
		}
		return err
	})
	if err != nil {
		return none, err
	}
	return snapshot, nil
}

// Prune removes all but the latest few, and those that are held.
func (s Store) Prune(kept int, held func(name string) bool) error {
	all, err := s.List()
	for _, old := range all[:max(len(all)-kept, 0)] {
		if !held(old.Name) {
			err = errors.Join(err, os.Remove(filepath.Join(s.Dir, old.Name)))
		}
	}
	return err
}
