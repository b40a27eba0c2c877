package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pilotlight/pilotlight/inventory"
)

const (
	// zeroChunkBytes is zeroed in one call, which cannot be interrupted, and takes a hard disk a second or two.
	zeroChunkBytes = 256 << 20
	// sanitizeStall ends the wait for a drive that says that it is erasing, and gets no further.
	sanitizeStall = 48 * time.Hour
	sanitizePoll  = time.Second
)

// A method erases a whole disk.
type method struct {
	name  inventory.WipeMethod
	erase func(context.Context) error
}

// erase tries the drive's own methods, best first, and then zeros, until one passes the check. It returns what that found.
func (j *wipeJob) erase(ctx context.Context) (verified string, err error) {
	var methods []method
	var reasons []string
	var resumeAt int64
	if before := j.snapshot(); before.Method == inventory.WipeZeros && before.ZeroedBytes > 0 {
		reasons, resumeAt = []string{before.Why}, min(before.ZeroedBytes, j.disk.SizeBytes)
	} else if j.disk.Kind == inventory.NVMe {
		methods, reasons = j.nvmeMethods(ctx)
	} else {
		methods, reasons = j.ataMethods(ctx, ataOn(j.device))
	}
	methods = append(methods, method{inventory.WipeZeros, func(ctx context.Context) error { return j.zero(ctx, resumeAt) }})

	for _, m := range methods {
		if ctx.Err() != nil {
			return "", ctx.Err()
		}
		j.update(func(d *inventory.DiskWipe) {
			d.Method, d.Why = m.name, strings.Join(reasons, "; ")
			d.ZeroedBytes, d.Percent = resumeAt, percent(resumeAt, j.disk.SizeBytes)
		})
		if verified, err = j.try(ctx, m, resumeAt); err == nil {
			break
		}
		reasons = append(reasons, fmt.Sprintf("%s failed: %s", m.name, firstLine(err)))
	}
	return verified, err
}

// try erases between marking the disk and checking it. A disk that takes no markers is erased all the same, as far as it lets itself be.
func (j *wipeJob) try(ctx context.Context, m method, from int64) (verified string, err error) {
	check, err := openCheck(j.disk)
	if err != nil {
		return "", err
	}
	defer check.close()
	markErr := check.mark(from)
	if err := m.erase(ctx); err != nil {
		return "", err
	}
	if markErr != nil {
		return "", fmt.Errorf("the result cannot be verified: %w", markErr)
	}
	return check.verify(m.name == inventory.WipeZeros)
}

// zero has the kernel write zeros, or have the drive write them. That is BLKZEROOUT, which never settles for a discard.
// It goes on past a bad sector, so that a failing disk keeps as little as it can.
func (j *wipeJob) zero(ctx context.Context, from int64) (failed error) {
	size := j.disk.SizeBytes
	for start := from; start < size; start += zeroChunkBytes {
		end := min(start+zeroChunkBytes, size)
		err := unix.Fallocate(int(j.device.Fd()), unix.FALLOC_FL_ZERO_RANGE|unix.FALLOC_FL_KEEP_SIZE, start, end-start)
		// Progress counts only once it has left the drive's cache, since it is not repeated after a power cut.
		if err := errors.Join(err, j.device.Sync(), ctx.Err()); err != nil {
			failed = cmp.Or(failed, fmt.Errorf("zero from byte %d: %w", start, err))
			if ctx.Err() != nil || !errors.Is(err, unix.EIO) && !errors.Is(err, unix.ENODATA) {
				return failed
			}
		}
		j.update(func(d *inventory.DiskWipe) {
			if d.Percent = percent(end, size); failed == nil {
				d.ZeroedBytes = end
			}
		})
	}
	return failed
}

// sanitizeStatus is what a drive says of its latest sanitize. NVMe and ATA both count progress in 65536ths.
type sanitizeStatus struct {
	running, succeeded, frozen bool
	progress                   uint16
}

// A sanitizer is a drive's sanitize commands.
type sanitizer struct {
	status func(context.Context) (sanitizeStatus, error)
	// unblock ends the state after a failure, in which the drive refuses reads and writes.
	unblock func(context.Context)
}

// awaitSanitize waits until no sanitize runs. After a power cut, that may be one which an earlier boot began.
func (j *wipeJob) awaitSanitize(ctx context.Context, drive sanitizer) (last sanitizeStatus, err error) {
	movedAt := time.Now()
	err = wait.PollUntilContextCancel(ctx, sanitizePoll, true, func(ctx context.Context) (bool, error) {
		status, err := drive.status(ctx)
		if status.progress != last.progress {
			movedAt = time.Now()
		}
		if last = status; err != nil || !status.running {
			return true, err
		}
		j.update(func(d *inventory.DiskWipe) { d.Percent = percent(int64(status.progress), 1<<16) })
		if time.Since(movedAt) > sanitizeStall {
			return true, fmt.Errorf("the drive has made no progress for %s", sanitizeStall)
		}
		return false, nil
	})
	return last, err
}

// sanitizeBy returns the method that start begins.
func (j *wipeJob) sanitizeBy(name inventory.WipeMethod, drive sanitizer, start func(context.Context) error) method {
	return method{name, func(ctx context.Context) error {
		if err := start(ctx); err != nil {
			return err
		}
		status, err := j.awaitSanitize(ctx, drive)
		if err == nil && !status.succeeded {
			err = errors.New("the drive reports that it has failed")
		}
		if err != nil {
			drive.unblock(ctx)
		}
		return err
	}}
}

// readyToSanitize waits for a sanitize that is running, and says why the drive would take no other.
func (j *wipeJob) readyToSanitize(ctx context.Context, drive sanitizer) error {
	status, err := j.awaitSanitize(ctx, drive)
	if err != nil || !status.succeeded {
		drive.unblock(ctx)
		status, err = drive.status(ctx)
	}
	switch {
	case err != nil:
		return fmt.Errorf("the drive's sanitize status cannot be read: %s", firstLine(err))
	case status.frozen:
		return errors.New("the firmware has frozen the drive's sanitize")
	}
	return nil
}

func percent(part, whole int64) int { return int(part * 100 / whole) }

func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}
