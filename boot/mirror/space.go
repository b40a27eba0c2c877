package mirror

import (
	"errors"
	"fmt"
	"io"
	"syscall"
)

// reserveBytes is left free, so that no download stops the database from recording leases.
const reserveBytes = 256 << 20

var errDiskFull = errors.New("the disk is full")

func (s *store) requireRoom(bytes int64) error {
	var disk syscall.Statfs_t
	if syscall.Statfs(s.dir, &disk) != nil {
		return nil // The write will tell.
	}
	if free := int64(disk.Bavail) * disk.Bsize; bytes > free-reserveBytes {
		return fmt.Errorf("%w: %d MiB more, and %d to spare, do not fit in %s; free some, or run `pilotlight assets prune`",
			errDiskFull, bytes>>20, reserveBytes>>20, s.dir)
	}
	return nil
}

// sparing returns a writer that stops short of the reserve. Several downloads may share the room, and some have no length.
func (s *store) sparing(file io.Writer) io.Writer {
	const lookEvery = 1 << 20
	var unchecked int
	return writerFunc(func(p []byte) (int, error) {
		if unchecked += len(p); unchecked > lookEvery {
			if err := s.requireRoom(lookEvery); err != nil {
				return 0, err
			}
			unchecked = 0
		}
		return file.Write(p)
	})
}

// explain rewords a write that found no room.
func (s *store) explain(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return fmt.Errorf("%w; free some space in %s, or run `pilotlight assets prune`", errDiskFull, s.dir)
	}
	return err
}
