package install

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pilotlight/pilotlight/boot/extents"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// rereadBackoff outlasts udev, which opens the partitions to probe them and so makes the disk busy.
var rereadBackoff = wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Steps: 6}

// writeImage closes the disk, and has the kernel find its new partitions.
func writeImage(ctx context.Context, run protocol.Runner, image *extents.Image, disk *os.File) error {
	if err := errors.Join(image.Write(ctx, disk), disk.Close()); err != nil {
		return err
	}
	// A udev that is stuck on another device is no reason to fail, so only the reread counts.
	settle := func() { _, _ = run(ctx, "udevadm", "settle") }
	defer settle()
	var rereadErr error
	err := wait.ExponentialBackoffWithContext(ctx, rereadBackoff, func(ctx context.Context) (bool, error) {
		settle()
		_, rereadErr = run(ctx, "blockdev", "--rereadpt", disk.Name())
		return rereadErr == nil, nil
	})
	return errors.Join(rereadErr, err)
}

// withMounted mounts the disk's file system that has the label, for as long as use takes.
func withMounted(ctx context.Context, run protocol.Runner, disk, label string, use func(dir string) error) error {
	partition, kind, err := findPartition(ctx, run, disk, label)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "pilotlight-install-")
	if err != nil {
		return err
	}
	// Never RemoveAll: after a failed unmount, the new system would be under it.
	defer os.Remove(dir)
	_, err = run(ctx, "mount", "-t", kind, partition, dir)
	// Every copy of an image has the same UUID, and the kernel refuses a btrfs whose twin it has seen since it booted.
	if err != nil && kind == "btrfs" {
		if _, tuneErr := run(ctx, "btrfstune", "-f", "-u", partition); tuneErr == nil {
			_, err = run(ctx, "mount", "-t", kind, partition, dir)
		}
	}
	if err != nil {
		return err
	}
	err = use(dir)
	_, umountErr := run(context.WithoutCancel(ctx), "umount", dir)
	return errors.Join(err, umountErr)
}

// findPartition searches one disk only, since a label alone could be on any.
func findPartition(ctx context.Context, run protocol.Runner, disk, label string) (path, fileSystem string, err error) {
	devices, err := listBlockDevices(ctx, run, disk)
	if err != nil {
		return "", "", err
	}
	for _, device := range devices {
		for _, partition := range device.Children {
			if tags := partition.tags(ctx, run); tags["LABEL"] == label {
				return partition.Path, tags["TYPE"], nil
			}
		}
	}
	return "", "", fmt.Errorf("%s has no %s partition after the install", disk, label)
}
