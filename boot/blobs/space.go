package blobs

import (
	"errors"
	"fmt"
	"io"
	"syscall"
)

// reserveBytes is left free, so that no download stops the database from recording leases.
const reserveBytes = 256 << 20

// ErrDiskFull marks a write that found no space, or would have used the reserve.
var ErrDiskFull = errors.New("the disk is full")

// RequireSpace fails unless that many bytes fit beside the reserve.
func (s *Store) RequireSpace(bytes int64) error {
	var disk syscall.Statfs_t
	if syscall.Statfs(s.root, &disk) != nil {
		return nil // The write will tell.
	}
	if free := int64(disk.Bavail) * disk.Bsize; bytes > free-reserveBytes {
		return fmt.Errorf("%w: %d MiB more, and %d to spare, do not fit in %s; free some, or run `pilotlight assets prune`",
			ErrDiskFull, bytes>>20, reserveBytes>>20, s.root)
	}
	return nil
}

// KeepReserve returns a writer that stops short of the reserve. Several downloads may share the space, and some have no length.
func (s *Store) KeepReserve(file io.Writer) io.Writer { return &reserveWriter{file: file, store: s} }

type reserveWriter struct {
	file      io.Writer
	store     *Store
	unchecked int
}

func (w *reserveWriter) Write(p []byte) (int, error) {
	const checkEvery = 1 << 20
	w.unchecked += len(p)
	if w.unchecked > checkEvery {
		if err := w.store.RequireSpace(checkEvery); err != nil {
			return 0, err
		}
		w.unchecked = 0
	}
	return w.file.Write(p)
}

// ExplainDiskFull rewords the error of a write that found no space, and returns other errors as they are.
func (s *Store) ExplainDiskFull(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return fmt.Errorf("%w; free some space in %s, or run `pilotlight assets prune`", ErrDiskFull, s.root)
	}
	return err
}
