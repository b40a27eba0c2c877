package install

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/pilotlight/pilotlight/boot/extents"
	"github.com/pilotlight/pilotlight/boot/sysext"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/fileutil"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// Job is one install, whose files have all been downloaded and verified.
type Job struct {
	Step protocol.InstallStep
	// Staged returns where a downloaded asset is.
	Staged func(inventory.Asset) string
	// Own lists the live system's files that go to the same paths on the disk,
	// in order. The agent's identity comes last: a disk that has it is complete.
	Own []string
	Log *slog.Logger
}

// ErrUnwritten marks an install that failed before it wrote to the disk.
var ErrUnwritten = errors.New("nothing was written")

func unwritten(err error) error { return fmt.Errorf("%w: %w", ErrUnwritten, err) }

// Install writes Flatcar and the job's files to the disk, and syncs them.
func Install(ctx context.Context, run protocol.Runner, job Job) error {
	disk, err := job.prepare(ctx, run)
	if err != nil {
		return unwritten(err)
	}
	image, err := extents.Open(job.Staged(job.Step.Image))
	if err != nil {
		return unwritten(err)
	}
	defer image.Close()
	if err := image.CheckFits(disk.SizeBytes); err != nil {
		return unwritten(err)
	}
	device, err := claim(ctx, run, disk.Path)
	if err != nil {
		return unwritten(err)
	}

	if err = writeImage(ctx, run, image, device); err == nil {
		err = job.complete(ctx, run, disk.Path)
	}
	if err != nil {
		// As it is, the disk might boot a system with no agent, in place of the network.
		_, wipeErr := run(context.WithoutCancel(ctx), "wipefs", "--all", "--force", disk.Path)
		return errors.Join(err, wipeErr)
	}
	if !bootedByUEFI() {
		return nil
	}
	if err := addBootEntry(ctx, run, disk.Path); err != nil {
		job.Log.Warn("the firmware must find the disk without a boot entry", "error", err)
	}
	return nil
}

// complete adds the Ignition config and the job's files to a disk that Flatcar has been written to.
func (job Job) complete(ctx context.Context, run protocol.Runner, disk string) error {
	err := withMounted(ctx, run, disk, "OEM", func(oem string) error {
		return os.WriteFile(filepath.Join(oem, "config.ign"), job.Step.Ignition, 0o600)
	})
	if err != nil {
		return err
	}
	err = withMounted(ctx, run, disk, "ROOT", func(root string) error {
		// Hooks go first, since the last file that is copied marks the disk as complete.
		if err := runHooks(ctx, run, "install.after", job.Step.Hooks.After, "PILOTLIGHT_DISK="+disk, "PILOTLIGHT_ROOT="+root); err != nil {
			return err
		}
		return job.copyTo(root)
	})
	// This empties the drive's own write cache. A device is synced as a directory is.
	return errors.Join(err, fileutil.SyncDir(disk))
}

// prepare runs the first hooks, and returns the disk that may be written.
func (job Job) prepare(ctx context.Context, run protocol.Runner) (inventory.Disk, error) {
	for _, s := range job.Step.Sysexts {
		if err := sysext.CheckOnNode(ctx, run, s, job.Staged(s.Asset)); err != nil {
			return inventory.Disk{}, err
		}
	}
	disk, err := confirmTarget(ctx, run, job.Step)
	if err != nil {
		return disk, err
	}
	if before := job.Step.Hooks.Before; len(before) > 0 {
		if err := runHooks(ctx, run, "install.before", before, "PILOTLIGHT_DISK="+disk.Path); err != nil {
			return disk, err
		}
		// They may have moved devices about, or written to this one.
		return confirmTarget(ctx, run, job.Step)
	}
	return disk, nil
}

// runHooks passes each command as one argument, and our own values only in its environment.
func runHooks(ctx context.Context, run protocol.Runner, field string, commands []string, environment ...string) error {
	for i, command := range commands {
		args := slices.Concat(environment, []string{"bash", "-e", "-o", "pipefail", "-c", command, field})
		if _, err := run(ctx, "env", args...); err != nil {
			// A read-only caller sees the first line, and bash may quote the command.
			return fmt.Errorf("command %d of %s failed\n%w", i+1, field, err)
		}
	}
	return nil
}

// confirmTarget looks again, at the last moment, at the disk that the appliance chose.
func confirmTarget(ctx context.Context, run protocol.Runner, step protocol.InstallStep) (inventory.Disk, error) {
	hardware, err := Inspect(ctx, run)
	if err != nil {
		return inventory.Disk{}, err
	}
	disk, found := hardware.Find(step.Disk)
	// Only here are the configs known that the snippets merge from elsewhere.
	wiped := hardware.WipedBy(step.Ignition, disk)
	switch {
	case !found:
		return inventory.Disk{}, fmt.Errorf("%s is gone, or now matches more than one disk", step.Disk)
	case !disk.Blank && !step.Erase:
		return inventory.Disk{}, fmt.Errorf("%s now holds %s", disk, disk.Contents)
	case len(wiped) > 0 && !step.Erase:
		return inventory.Disk{}, fmt.Errorf("a snippet would erase %s; to allow that, run `pilotlight install NAME --erase`",
			inventory.DescribeContents(wiped))
	default:
		return disk, nil
	}
}

func (job Job) copyTo(root string) error {
	for _, s := range job.Step.Sysexts {
		if err := copyFile(job.Staged(s.Asset), filepath.Join(root, s.Path())); err != nil {
			return err
		}
	}
	for _, path := range job.Own {
		if err := copyFile(path, filepath.Join(root, path)); err != nil {
			return err
		}
	}
	return nil
}

// copyFile keeps the file's permissions, and makes the directories above it:
// a new ROOT has neither /opt nor /var.
func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	return fileutil.Create(to, os.O_TRUNC, info.Mode().Perm(), 0o755, fileutil.CopyFrom(source))
}
