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
		Long: "Fetch and verify all that a rack needs, and write it to BUNDLE, which by default is the rack's name and \".bundle\".\n" +
			"It needs no daemon. Downloads are kept, so another run resumes. The bundle's SHA-256 is printed as sha256sum would.",
		Example: "  pilotlight bundle create -f rack.yaml /media/stick/rack.bundle",
		Args:    cobra.MaximumNArgs(1),
	}
	readRack := rackFileFlag(cmd)
	var opts server.BundleOptions
	cmd.Flags().StringVar(&opts.CacheDir, "cache-dir", "", "where downloads are kept (default: pilotlight/bundle in the user's cache)")
	cmd.Flags().StringVar(&opts.IPXEDir, "ipxe-dir", "", "a directory of iPXE binaries to take along (default: the pinned release)")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		file, err := readRack()
		if err != nil {
			return err
		}
		if opts.CacheDir == "" {
			cache, err := os.UserCacheDir()
			if err != nil {
				return fmt.Errorf("%w; give --cache-dir", err)
			}
			opts.CacheDir = filepath.Join(cache, "pilotlight", "bundle")
		}
		path := cmp.Or(append(args, file.Rack.Name+".bundle")...)
		if path == "-" {
			return errors.New("a bundle cannot be written to standard output, where its checksum goes; name a file")
		}
		bars := term.NewDownloads(cmd.ErrOrStderr())
		opts.Progress = bars.Update
		sum, err := server.CreateBundle(cmd.Context(), file.Rack, path, opts)
		if err == nil {
			bars.Warn()
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s  %s\n", sum, path)
		} else if cmd.Context().Err() != nil {
			return errors.New("interrupted; no bundle was written, and what has been fetched is kept for the next try")
		}
		return err
	}
	return cmd
}

func bundleImportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import BUNDLE",
		Short: "Have the daemon verify a bundle and take it in",
		Long: "Have the daemon verify all of a bundle again and take it in, all or nothing. With \"-\" it is read from standard input.\n" +
			"Afterwards it lists what the rack still lacks, and the exit status is then 1.",
		Example: "  pilotlight bundle import /media/stick/rack.bundle",
		Args:    cobra.ExactArgs(1),
	}
	sum := cmd.Flags().String("sha256", "", "the checksum that was printed when it was created; a bundle with another is refused")
	return withClient(cmd, func(daemon *client.Client, args []string) error {
		// An empty one is likely a shell variable that was never set, and must not turn the check off.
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
		if err := showReport(cmd, "text", report, "left as it was first trusted:", "verified and imported"); err != nil {
			return err
		}
		return showLacking(cmd, daemon)
	})
}

func showLacking(cmd *cobra.Command, daemon *client.Client) error {
	assets, err := daemon.Assets(cmd.Context())
	if err != nil {
		return err
	}
	missing := lacking(assets)
	for _, asset := range missing {
		fmt.Fprintln(cmd.OutOrStdout(), term.Printable("the rack still lacks "+asset.Name))
	}
	switch {
	case len(missing) > 0:
		return errors.New("the bundle is imported, but is not all that the rack needs; create one from the daemon's own rack, which `pilotlight export` prints")
	case len(assets) == 0:
		_, err = fmt.Fprintln(cmd.OutOrStdout(), "the daemon has no machines yet; apply the rack file")
	default:
		_, err = fmt.Fprintln(cmd.OutOrStdout(), "the rack lacks nothing")
	}
	return err
}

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
	switch u.bars = nil; {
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
	if u.status.DoneBytes += int64(n); u.bars != nil && time.Since(u.shown) > assetPollInterval {
		u.shown = time.Now()
		u.bars.Update([]inventory.AssetStatus{u.status})
	}
	return n, err
}
