package fileutil

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
)

// An Entry is a file, a symbolic link or a directory, with all that it takes to put it back.
type Entry struct {
	Mode fs.FileMode `json:"mode"`
	UID  int         `json:"uid"`
	GID  int         `json:"gid"`
	// Content is a link's target. A directory has none.
	Content []byte `json:"content,omitempty"`
}

// ReadEntry follows no link at the path's end. It returns nil if nothing is there.
func ReadEntry(path string) (*Entry, error) {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	owner := info.Sys().(*syscall.Stat_t)
	e := &Entry{Mode: info.Mode(), UID: int(owner.Uid), GID: int(owner.Gid)}
	switch info.Mode().Type() {
	case 0:
		e.Content, err = os.ReadFile(path)
	case fs.ModeSymlink:
		var target string
		target, err = os.Readlink(path)
		e.Content = []byte(target)
	case fs.ModeDir:
	default:
		err = errors.New(path + " is no file, link or directory")
	}
	return e, err
}

// Write replaces what is at path, whole or not at all. It removes no directory that holds anything.
func (e Entry) Write(path string) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if info, err := os.Lstat(path); err == nil && info.IsDir() != e.Mode.IsDir() {
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	switch e.Mode.Type() {
	case fs.ModeDir:
		return errors.Join(os.MkdirAll(path, 0o700), os.Chown(path, e.UID, e.GID), os.Chmod(path, e.Mode))
	case fs.ModeSymlink:
		return errors.Join(renameio.Symlink(string(e.Content), path), os.Lchown(path, e.UID, e.GID))
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	_, err = file.Write(e.Content)
	if err := errors.Join(err, file.Chown(e.UID, e.GID), file.Chmod(e.Mode)); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

// A Checkpoint is some files as they were before a change that may have to be undone, even after a crash.
type Checkpoint struct {
	// Patterns are for [filepath.Glob]. Whatever matches one of them and is not in Entries is new.
	Patterns []string         `json:"patterns"`
	Entries  map[string]Entry `json:"entries"`
}

// TakeCheckpoint reads the files and links that match.
func TakeCheckpoint(patterns ...string) (Checkpoint, error) {
	c := Checkpoint{patterns, map[string]Entry{}}
	for _, pattern := range patterns {
		paths, err := filepath.Glob(pattern)
		if err != nil {
			return c, err
		}
		for _, path := range paths {
			if e, err := ReadEntry(path); err != nil {
				return c, err
			} else if e != nil && !e.Mode.IsDir() {
				c.Entries[path] = *e
			}
		}
	}
	return c, nil
}

// Restore puts the files back, and removes the new ones.
func (c Checkpoint) Restore() error {
	now, err := TakeCheckpoint(c.Patterns...)
	for path := range now.Entries {
		if _, old := c.Entries[path]; !old {
			err = errors.Join(err, os.Remove(path))
		}
	}
	for path, e := range c.Entries {
		err = errors.Join(err, e.Write(path))
	}
	return err
}

// SaveJSON replaces a file that only its owner may read, and makes that durable.
func SaveJSON(path string, value any) error {
	text, err := json.Marshal(value)
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	if err := renameio.WriteFile(path, text, 0o600, renameio.WithTempDir(filepath.Dir(path))); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// LoadJSON reads what [SaveJSON] has written. It returns nil if there is no such file.
func LoadJSON[T any](path string) (*T, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	value := new(T)
	return value, json.Unmarshal(text, value)
}
