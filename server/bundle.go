package server

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pilotlight/pilotlight/boot/mirror"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/platform/helm"
	"github.com/pilotlight/pilotlight/server/fleet"
)

// BundleOptions say how a bundle is made.
type BundleOptions struct {
	// CacheDir keeps the downloads, so that another run resumes.
	CacheDir string
	// IPXEDir, if set, is the only source of iPXE.
	IPXEDir string
	// Progress, if set, is told again and again how the downloads and then the writing stand.
	Progress func([]inventory.AssetStatus)
}

const (
	bundleTries      = 4
	progressInterval = 200 * time.Millisecond
)

// CreateBundle fetches all that a rack needs and writes it to one file, whose SHA-256 it returns. It needs no daemon.
func CreateBundle(ctx context.Context, rack *inventory.Rack, path string, opts BundleOptions) (sum string, err error) {
	if len(rack.Arches()) == 0 {
		return "", errors.New("the rack lists no machine, so a bundle would be empty; list one, or turn discovery on")
	}
	// The rename at the end would fail on a directory, and would replace a device or a pipe.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a plain file; name the file to write, as in /media/stick/%s.bundle", path, rack.Name)
	}
	// The file is begun first, so that a bad path costs no download.
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o644))
	if err != nil {
		return "", err
	}
	defer file.Cleanup() //nolint:errcheck // It fails only to remove what is of no use.
	claim, err := claimDir(opts.CacheDir)
	if err != nil {
		return "", err
	}
	defer claim.Close()
	assets, err := openAssets(opts.CacheDir, Options{IPXEDir: opts.IPXEDir, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return "", err
	}
	if opts.Progress == nil {
		opts.Progress = func([]inventory.AssetStatus) {}
	}
	if err := fetchAll(ctx, assets, rack, opts.Progress); err != nil {
		return "", err
	}

	hash, writing, told := sha256.New(), inventory.AssetStatus{Name: filepath.Base(path)}, time.Time{}
	err = assets.WriteBundle(ctx, rack, io.MultiWriter(file, hash), func(done, total int64) {
		if writing.DoneBytes, writing.TotalBytes = done, total; time.Since(told) > progressInterval {
			told = time.Now()
			opts.Progress([]inventory.AssetStatus{writing})
		}
	})
	if err == nil {
		err = file.CloseAtomicallyReplace()
	}
	writing.Ready = err == nil
	opts.Progress([]inventory.AssetStatus{writing})
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}

func openAssets(dir string, opts Options) (*mirror.Mirror, error) {
	executable, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return mirror.Open(mirror.Options{
		Dir: dir, Executable: executable, IPXEDir: opts.IPXEDir, Offline: opts.Offline,
		Charts: helm.ChartReader(), Log: opts.Log.With("component", "assets"),
	})
}

// claimDir keeps a second process out until the result is closed.
func claimDir(dir string) (io.Closer, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	opened, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	// Any other error is that of a file system which cannot lock a directory.
	if err := syscall.Flock(int(opened.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		opened.Close()
		return nil, fmt.Errorf("another pilotlight is using %s; wait for it, or choose another --cache-dir", dir)
	}
	return opened, nil
}

func fetchAll(ctx context.Context, assets *mirror.Mirror, rack *inventory.Rack, progress func([]inventory.AssetStatus)) error {
	downloads := func() []inventory.AssetStatus {
		return slices.DeleteFunc(assets.Status(rack), func(a inventory.AssetStatus) bool { return a.Derived })
	}
	var reporting sync.WaitGroup
	assets.RefreshTags() // The cache may be months old.
	fetching, stop := context.WithCancel(ctx)
	reporting.Go(func() {
		for fleet.Await(fetching, nil, time.After(progressInterval)) {
			progress(downloads())
		}
	})
	backoff := wait.Backoff{Duration: time.Second, Factor: 2, Steps: bundleTries}
	for try := 1; !assets.Sync(ctx, rack) && try < bundleTries && fleet.Await(ctx, nil, time.After(backoff.Step())); {
		try++
	}
	stop()
	reporting.Wait()

	if ctx.Err() != nil {
		return ctx.Err()
	}
	statuses := downloads()
	progress(statuses)
	var reasons []string
	for _, status := range statuses {
		if status.Failed && !slices.ContainsFunc(reasons, func(reason string) bool { return strings.HasSuffix(reason, status.Message) }) {
			reasons = append(reasons, status.Name+": "+status.Message)
		}
	}
	if len(reasons) > 0 {
		return fmt.Errorf("no bundle was written; what has been fetched is kept for the next try:\n%s", strings.Join(reasons, "\n"))
	}
	return nil
}
