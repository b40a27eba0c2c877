package blobs

import (
	"errors"
	"fmt"
	"syscall"
)

// reserveBytes is left free, so that no download stops the database from recording leases.
const reserveBytes = 256 << 20

// RequireSpace fails unless that many bytes fit beside the reserve.
func (s *Store) RequireSpace(bytes int64) error {
	var disk syscall.Statfs_t
	if syscall.Statfs(s.root, &disk) != nil {
		return nil // The write will tell.
	}
	if free := int64(disk.Bavail) * disk.Bsize; bytes > free-reserveBytes {
		return fmt.Errorf("the disk is full: %d MiB and a reserve of %d MiB do not fit in %s; "+
			"free some space, or run `pilotlight assets prune`", bytes>>20, reserveBytes>>20, s.root)
	}
	return nil
}

// ExplainDiskFull rewords the error of a write that found no space, and returns other errors as they are.
func (s *Store) ExplainDiskFull(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return fmt.Errorf("the disk is full; free some space in %s, or run `pilotlight assets prune`", s.root)
	}
	return err
}
