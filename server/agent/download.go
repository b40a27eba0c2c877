package agent

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"github.com/pilotlight/pilotlight/boot/download"
	"github.com/pilotlight/pilotlight/inventory"
)

// resumeWithin is how long a download waits for an appliance that is restarting.
const resumeWithin = time.Minute

// download leaves a file that is whole and verified, or none.
func (c *client) download(ctx context.Context, asset inventory.Asset, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(to, renameio.WithTempDir(filepath.Dir(to)), renameio.WithPermissions(0o644))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	downloader := download.Client{HTTP: c.http, RetryFor: resumeWithin}
	err = downloader.ToFile(ctx, download.Source{URL: c.base + asset.URLPath()}, file.File, asset.Size, func() error {
		sum, err := hashFile(file.Name())
		if err := cmp.Or(err, download.CheckSHA256(sum, asset.SHA256)); err != nil {
			return err
		}
		return file.CloseAtomicallyReplace()
	})
	if err != nil {
		return fmt.Errorf("%s: %w", asset.Name, err)
	}
	return nil
}

func hashFile(name string) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hex.EncodeToString(hash.Sum(nil)), err
}
