package install

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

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
	scratch, err := os.MkdirTemp("", "pilotlight-install-")
	if err != nil {
		return unwritten(err)
	}
	// Never RemoveAll: after a failed unmount, the new system would be under it.
	config, root := filepath.Join(scratch, "config.ign"), filepath.Join(scratch, "root")
	defer os.Remove(scratch)
	defer os.Remove(root)
	defer os.Remove(config)
	if err := errors.Join(os.WriteFile(config, job.Step.Ignition, 0o600), os.Mkdir(root, 0o700)); err != nil {
		return unwritten(err)
	}

	if _, err := run(ctx, "flatcar-install", "-d", disk.Path, "-f", job.Staged(job.Step.Image), "-i", config); err != nil {
		return err
	}

	if err := job.complete(ctx, run, disk.Path, root); err != nil {
		// As it is, the disk would boot a system with no agent, in place of the network.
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

// complete adds the job's files to a disk that Flatcar has been written to, by way of the mount point root.
func (job Job) complete(ctx context.Context, run protocol.Runner, disk, root string) error {
	partition, err := rootPartition(ctx, run, disk)
	if err != nil {
		return err
	}
	if _, err := run(ctx, "mount", "-t", "ext4", partition, root); err != nil {
		return err
	}
	// Hooks go first, since the last file that is copied marks the disk as complete.
	copyErr := runHooks(ctx, run, "install.after", job.Step.Hooks.After, "PILOTLIGHT_DISK="+disk, "PILOTLIGHT_ROOT="+root)
	if copyErr == nil {
		copyErr = job.copyTo(root)
	}
	_, err = run(context.WithoutCancel(ctx), "umount", root)
	// flatcar-install leaves data in the kernel's and the disk's write caches. A device is synced as a directory is.
	return errors.Join(copyErr, err, fileutil.SyncDir(disk))
}

// prepare returns the disk, ready to be written.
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
		if disk, err = confirmTarget(ctx, run, job.Step); err != nil {
			return disk, err
		}
	}
	return disk, release(ctx, run, disk.Path)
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

// rootPartition searches one disk only, since a label alone could be on any.
func rootPartition(ctx context.Context, run protocol.Runner, disk string) (string, error) {
	devices, err := listBlockDevices(ctx, run, disk)
	if err != nil {
		return "", err
	}
	for _, device := range devices {
		for _, partition := range device.Children {
			if partition.tags(ctx, run)["LABEL"] == "ROOT" {
				return partition.Path, nil
			}
		}
	}
	return "", fmt.Errorf("%s has no ROOT partition after the install", disk)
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
