package agent

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"github.com/pilotlight/pilotlight/inventory"
)

// resumeWithin is how long a download waits for an appliance that is restarting.
const resumeWithin = time.Minute

// download leaves a file that is whole and verified, or none.
func (c *client) download(ctx context.Context, asset inventory.Asset, to string) error {
	if err := c.save(ctx, asset, to); err != nil {
		return fmt.Errorf("%s: %w", asset.Name, err)
	}
	return nil
}

func (c *client) save(ctx context.Context, asset inventory.Asset, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(to, renameio.WithTempDir(filepath.Dir(to)), renameio.WithPermissions(0o644))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	hash := sha256.New()
	if err := c.copyResuming(ctx, io.MultiWriter(file, hash), asset); err != nil {
		return err
	}
	if sum := hex.EncodeToString(hash.Sum(nil)); sum != asset.SHA256 {
		return fmt.Errorf("its SHA-256 is %s, not the expected %s", sum, asset.SHA256)
	}
	return file.CloseAtomicallyReplace()
}

func (c *client) copyResuming(ctx context.Context, out io.Writer, asset inventory.Asset) error {
	var done int64
	for advanced := time.Now(); ; sleep(ctx, firstRetry) {
		n, err := c.copyFrom(ctx, out, asset, done)
		done += n
		if n > 0 {
			advanced = time.Now()
		}
		cutOff := errors.Is(err, io.ErrUnexpectedEOF) || errors.As(err, new(*url.Error)) || errors.As(err, new(*net.OpError))
		if !cutOff || ctx.Err() != nil || time.Since(advanced) > resumeWithin {
			return err
		}
	}
}

func (c *client) copyFrom(ctx context.Context, out io.Writer, asset inventory.Asset, offset int64) (int64, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.base+asset.URLPath(), nil)
	if err != nil {
		return 0, err
	}
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	body, err := c.send(request)
	if err != nil {
		return 0, err
	}
	defer body.Close()
	return io.Copy(out, io.LimitReader(body, asset.Size-offset))
}
