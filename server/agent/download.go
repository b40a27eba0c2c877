package agent

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/pilotlight/pilotlight/boot/download"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/fileutil"
)

// resumeWithin is how long a download waits for an appliance that is restarting.
const resumeWithin = time.Minute

// download leaves a file that is whole and verified, or none.
func (c *client) download(ctx context.Context, asset inventory.Asset, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	downloader := download.Client{HTTP: c.http, RetryFor: resumeWithin}
	err := fileutil.Replace(to, 0o644, func(file *os.File) error {
		return downloader.ToFile(ctx, download.Source{URL: c.base + asset.URLPath()}, file, asset.Size, func() error {
			sum, err := fileutil.SHA256(file.Name())
			return cmp.Or(err, download.CheckSHA256(sum, asset.SHA256))
		})
	})
	if err != nil {
		return fmt.Errorf("%s: %w", asset.Name, err)
	}
	return nil
}
