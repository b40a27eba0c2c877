package rack

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/command"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/torture"
)

// MountDataDisk gives a stopped daemon an empty ext4 for its data directory.
func (r *Rack) MountDataDisk(ctx context.Context) error {
	return errors.Join(r.LoseData(), os.Mkdir(r.DataDir(), 0o700),
		command.Run(ctx, "mkfs.ext4", "-q", "-m", "0", r.path("data.img"), "3G"),
		command.Run(ctx, "mount", "-o", "loop", r.path("data.img"), r.DataDir()))
}

func (r *Rack) filler() string { return filepath.Join(r.DataDir(), "filler") }

// FillDataDisk takes every block that is left of it.
func (r *Rack) FillDataDisk() error {
	if _, err := os.Stat(r.path("data.img")); err != nil {
		return errors.New("the data directory is on the host's own disk")
	}
	filler, err := os.Create(r.filler())
	if err != nil {
		return err
	}
	defer filler.Close()
	for end, step := int64(0), int64(1<<30); step >= 4096; {
		switch err := syscall.Fallocate(int(filler.Fd()), 0, end, step); {
		case err == nil:
			end += step
		case errors.Is(err, syscall.ENOSPC):
			step /= 2
		default:
			return err
		}
	}
	return nil
}

// FreeDataDisk undoes FillDataDisk.
func (r *Rack) FreeDataDisk() error { return os.Remove(r.filler()) }

// SetDaemonClock puts the daemon's wall clock that far from the host's, and sees that it is.
func (r *Rack) SetDaemonClock(ctx context.Context, offset time.Duration) error {
	if err := torture.SetClock(r.daemonPID, offset); err != nil {
		return err
	}
	response, _, err := r.request(ctx, http.MethodGet, "/healthz", "")
	if err != nil {
		return err
	}
	date, err := http.ParseTime(response.Header.Get("Date"))
	if err == nil && (time.Until(date)-offset).Abs() > time.Minute {
		return fmt.Errorf("its clock says %s, which is not %s from now", date, offset)
	}
	return err
}
