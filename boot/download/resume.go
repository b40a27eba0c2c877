package download

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/pilotlight/pilotlight/boot/blobs"
)

// ToStore downloads a file into the store, if it passes verify. What has arrived is kept under the URL's name,
// so neither a cut nor a restart loses it. The requests go through client: [Client.HTTP], or one that adds a login.
func (c *Client) ToStore(ctx context.Context, client *http.Client, from Source, verify blobs.Verifier) (blobs.Blob, error) {
	stored, err, _ := c.inFlight.Do(from.URL, func() (any, error) {
		file, err := os.OpenFile(c.store.PartialPath(from.URL), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			return blobs.Blob{}, err
		}
		defer file.Close()
		return c.complete(ctx, partial{file, client, from}, verify)
	})
	return stored.(blobs.Blob), err
}

func (c *Client) complete(ctx context.Context, p partial, verify blobs.Verifier) (blobs.Blob, error) {
	for first := true; ; first = false {
		resumed, err := p.fill(ctx, c.store)
		if err != nil {
			if p.size() == 0 {
				os.Remove(p.Name())
			}
			return blobs.Blob{}, err
		}
		b, err := c.store.MoveIn(p.File, verify)
		if err == nil {
			return b, nil
		}
		// The file may have changed upstream between its parts, so it gets one more try from its start.
		if !resumed || !first || p.Truncate(0) != nil {
			os.Remove(p.Name())
			return blobs.Blob{}, fmt.Errorf("%s: %w", p.from, err)
		}
	}
}

// partial is a download under way.
type partial struct {
	*os.File
	client *http.Client
	from   Source
}

func (p partial) size() int64 {
	info, err := p.Stat()
	if err != nil {
		return 0
	}
	return info.Size()
}

// fill asks for the rest for as long as each try gets further than the last.
func (p partial) fill(ctx context.Context, s *blobs.Store) (resumed bool, err error) {
	for {
		had := p.size()
		resumed = resumed || had > 0
		err = p.extend(ctx, s, had)
		if err == nil || p.size() <= had || ctx.Err() != nil || errors.Is(err, blobs.ErrDiskFull) {
			return resumed, err
		}
	}
}

func (p partial) extend(ctx context.Context, s *blobs.Store, had int64) error {
	response, err := request(ctx, p.client, p.from, had)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode == http.StatusRequestedRangeNotSatisfiable:
		return nil // All of it is here, or else it will not verify.
	case had > 0 && !strings.HasPrefix(response.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", had)):
		if err := p.Truncate(0); err != nil {
			return err
		}
		had = 0
	}
	if err := s.RequireSpace(response.ContentLength); err != nil {
		return err
	}
	if m, metered := ctx.Value(meterKey{}).(*Meter); metered && response.ContentLength > 0 {
		m.fileSize.Store(had + response.ContentLength)
	}
	if _, err := io.Copy(s.KeepReserve(p.File), http.MaxBytesReader(nil, response.Body, MaxBytes-had)); err != nil {
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			return errors.Join(fmt.Errorf("%s is over the limit of %d GiB", p.from, MaxBytes>>30), p.Truncate(0))
		}
		return fmt.Errorf("%s: stopped after %d bytes: %w", p.from, p.size(), s.ExplainDiskFull(err))
	}
	return nil
}
