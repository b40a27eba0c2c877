package install

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// claim opens a disk for writing, once the kernel has let go of it. The
// live system assembles old arrays and volumes by itself, and an attempt that was
// killed leaves its mounts; either would keep the new partitions from appearing.
func claim(ctx context.Context, run protocol.Runner, disk string) (*os.File, error) {
	devices, err := listBlockDevices(ctx, run, disk)
	if err != nil {
		return nil, err
	}
	for _, device := range devices {
		stopUsers(ctx, run, device)
	}
	// An exclusive open succeeds only if nothing holds the disk or any part of it.
	file, err := os.OpenFile(disk, os.O_RDWR|os.O_EXCL, 0)
	if err != nil {
		return nil, fmt.Errorf("the disk is still in use: %w", err)
	}
	return file, nil
}

// stopUsers works from the top of the stack down. Most of these commands find
// nothing to do and fail, so only the outcome is checked.
func stopUsers(ctx context.Context, run protocol.Runner, device blockDevice) {
	for _, child := range device.Children {
		stopUsers(ctx, run, child)
	}
	_, _ = run(ctx, "umount", "--all-targets", device.Path)
	switch {
	case strings.HasPrefix(device.Path, "/dev/mapper/"):
		_, _ = run(ctx, "dmsetup", "remove", device.Path)
	case strings.HasPrefix(device.Path, "/dev/md") && device.Type != "part":
		_, _ = run(ctx, "mdadm", "--stop", device.Path)
	}
}
