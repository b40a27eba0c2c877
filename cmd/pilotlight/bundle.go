package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server"
	"github.com/pilotlight/pilotlight/server/client"
)

func bundleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "bundle",
		Short:   "Carry all that a rack needs across an air gap, in one file",
		Example: "  pilotlight bundle create -f rack.yaml\n  pilotlight bundle import demo.bundle",
	}
	cmd.AddCommand(bundleCreateCommand(), bundleImportCommand())
	return cmd
}

func bundleCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create -f FILE [BUNDLE]",
		Short: "Fetch all that a rack needs, and write it to one file",
		Long: "Fetch and verify all that a rack needs, and write it to BUNDLE, which by default is the rack's name and \".bundle\". " +
			"It needs no daemon. Downloads are kept, so another run resumes. The bundle's SHA-256 is printed as sha256sum would.",
		Example: "  pilotlight bundle create -f rack.yaml /media/stick/rack.bundle",
		Args:    cobra.MaximumNArgs(1),
	}
	var opts server.BundleOptions
	cmd.Flags().StringVar(&opts.CacheDir, "cache-dir", "", "where downloads are kept (default: pilotlight/bundle in the user's cache)")
	cmd.Flags().StringVar(&opts.IPXEDir, "ipxe-dir", "", "a directory of iPXE binaries to take along (default: the pinned release)")
	return withRackFile(cmd, func(rack *inventory.Rack, args []string) error {
		if opts.CacheDir == "" {
			cache, err := os.UserCacheDir()
			if err != nil {
				return fmt.Errorf("%w; give --cache-dir", err)
			}
			opts.CacheDir = filepath.Join(cache, "pilotlight", "bundle")
		}
		path := cmp.Or(append(args, rack.Name+".bundle")...)
		if path == "-" {
			return errors.New("a bundle cannot be written to standard output, where its checksum goes; name a file")
		}
		bars := term.NewDownloads(cmd.ErrOrStderr())
		opts.Progress = bars.Update
		sum, err := server.CreateBundle(cmd.Context(), rack, path, opts)
		if err == nil {
			bars.Warn()
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s  %s\n", sum, path)
		} else if cmd.Context().Err() != nil {
			return errors.New("interrupted; no bundle was written, and what has been fetched is kept for the next try")
		}
		return err
	})
}

func bundleImportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import BUNDLE",
		Short: "Upload a bundle to the daemon, which verifies and stores it",
		Long: "Upload a bundle to the daemon, which verifies and stores it, all or nothing. BUNDLE may be - for standard input. " +
			"If the rack still lacks any assets, they are listed and the exit status is 1.",
		Example: "  pilotlight bundle import /media/stick/rack.bundle",
		Args:    cobra.ExactArgs(1),
	}
	sum := cmd.Flags().String("sha256", "", "refuse the bundle unless it has this checksum, which bundle create printed")
	return withClient(cmd, func(daemon *client.Client, args []string) error {
		// An empty value is likely an unset shell variable, and must not turn the check off.
		if raw, err := hex.DecodeString(*sum); cmd.Flags().Changed("sha256") && (err != nil || len(raw) != sha256.Size) {
			return fmt.Errorf("--sha256 is %q, and should be the 64 hex digits that `pilotlight bundle create` printed", *sum)
		}
		upload := &upload{
			from: cmd.InOrStdin(), bars: term.NewDownloads(cmd.ErrOrStderr()), status: inventory.AssetStatus{Name: "standard input"},
		}
		if args[0] != "-" {
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			info, err := file.Stat()
			if err != nil || info.IsDir() {
				return cmp.Or(err, fmt.Errorf("%s is a directory, and a bundle is one file", args[0]))
			}
			upload.from, upload.status = file, inventory.AssetStatus{Name: info.Name(), TotalBytes: info.Size()}
		}
		report, err := upload.send(cmd.Context(), daemon, *sum)
		if err != nil {
			return err
		}
		if err := showAssetReport(cmd, report, "left as it was first trusted:", "verified and imported"); err != nil {
			return err
		}
		return showMissingAssets(cmd, daemon)
	})
}

func showMissingAssets(cmd *cobra.Command, daemon *client.Client) error {
	assets, err := daemon.Assets(cmd.Context())
	if err != nil {
		return err
	}
	var missing []inventory.AssetStatus
	for _, asset := range missingAssets(assets) {
		if asset.Derived && !asset.Failed {
			term.Linef(cmd.OutOrStdout(), "the daemon is making %s; machines can boot meanwhile", asset.Name)
			continue
		}
		missing = append(missing, asset)
		term.Linef(cmd.OutOrStdout(), "the rack still lacks %s", asset.Name)
	}
	switch {
	case len(missing) > 0:
		return errors.New("the bundle is imported, but assets are missing; create a bundle from the output of `pilotlight export`")
	case len(assets) == 0:
		return printResult(cmd, "the daemon has no machines yet; apply the rack file")
	}
	return printResult(cmd, "the rack lacks nothing")
}

const redrawInterval = 250 * time.Millisecond

// upload is a bundle on its way to the daemon, which may answer before it has all been read.
type upload struct {
	from io.Reader

	mu     sync.Mutex
	bars   *term.Downloads
	status inventory.AssetStatus
	shown  time.Time
	// stopped is why no more was read: io.EOF, if all of it was.
	stopped error
}

func (u *upload) send(ctx context.Context, daemon *client.Client, sum string) (inventory.AssetReport, error) {
	// A request outlasts its context while its body is being read, and a read of standard input may never return.
	body, feed := io.Pipe()
	defer body.Close()
	defer context.AfterFunc(ctx, func() { feed.CloseWithError(ctx.Err()) })()
	go func() {
		_, err := io.Copy(feed, u)
		feed.CloseWithError(err)
	}()
	report, err := daemon.ImportBundle(ctx, body, sum)

	u.mu.Lock()
	defer u.mu.Unlock()
	bars, whole := u.bars, errors.Is(u.stopped, io.EOF)
	u.bars = nil
	switch {
	case err == nil:
		u.status.Ready = true
		bars.Update([]inventory.AssetStatus{u.status})
	case ctx.Err() != nil && whole:
		err = errors.New("interrupted; the daemon may still finish the import, as `pilotlight assets list` will show")
	case ctx.Err() != nil:
		err = errors.New("interrupted; nothing was imported")
	case u.stopped != nil && !whole:
		err = fmt.Errorf("nothing was imported: %w", u.stopped)
	}
	return report, err
}

func (u *upload) Read(p []byte) (int, error) {
	n, err := u.from.Read(p)
	u.mu.Lock()
	defer u.mu.Unlock()
	u.stopped = err
	u.status.DoneBytes += int64(n)
	if u.bars != nil && time.Since(u.shown) > redrawInterval {
		u.shown = time.Now()
		u.bars.Update([]inventory.AssetStatus{u.status})
	}
	return n, err
}
