package boot

import (
	"context"
	"log/slog"
	"os"

	"github.com/pilotlight/pilotlight/boot/internal/install"
	"github.com/pilotlight/pilotlight/boot/internal/sysext"
	"github.com/pilotlight/pilotlight/inventory"
)

// Inspect describes the machine that it runs on. It writes nothing.
func Inspect(ctx context.Context, run inventory.Runner) (inventory.Hardware, error) {
	return install.Inspect(ctx, run)
}

// InstallJob is one install, whose files have all been downloaded and verified.
type InstallJob struct {
	Step inventory.InstallStep
	// Staged returns where a downloaded asset is.
	Staged func(inventory.Asset) string
	// Own lists files to carry over to the same paths on the disk, in order.
	Own []string
	Log *slog.Logger
}

// ErrUnwritten marks an install that failed before it wrote to the disk.
var ErrUnwritten = install.ErrUnwritten

// Install writes Flatcar to the step's disk, if that is still blank or may be erased.
func Install(ctx context.Context, run inventory.Runner, job InstallJob) error {
	return install.Install(ctx, run, install.Job(job))
}

// RunningVersion returns the release of Flatcar that the caller runs on, or nothing if that cannot be told.
func RunningVersion() string { return install.RunningVersion() }

// Update writes another release, from the file of its payload, beside the running one. The next boot tries it.
// Each official extension that is enabled needs its payload too, in a file named flatcar-NAME.gz.
func Update(ctx context.Context, run inventory.Runner, version, payload string, sysextPayloads ...string) error {
	return install.Update(ctx, run, version, payload, sysextPayloads...)
}

// RunningSysexts describes the extensions of the system that the caller runs on.
func RunningSysexts() inventory.RunningSysexts { return sysext.Running(os.DirFS("/")) }

// CheckSysext says why a downloaded extension cannot work, if it is one that the appliance could not read.
func CheckSysext(ctx context.Context, run inventory.Runner, s inventory.Sysext) error {
	return sysext.CheckOnNode(ctx, run, s, s.Path())
}
