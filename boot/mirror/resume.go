package mirror

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

// obtain downloads a file into the store, if it passes verify. What has arrived
// is kept aside under the URL's name, so neither a cut nor a restart loses it.
func (m *Mirror) obtain(ctx context.Context, client *http.Client, from source, verify verifier) (blob, error) {
	stored, err, _ := m.downloads.Do(from.url, func() (any, error) {
		file, err := os.OpenFile(m.store.partialPath(from.url), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			return blob{}, err
		}
		defer file.Close()
		return m.complete(ctx, partial{file, client, from}, verify)
	})
	return stored.(blob), err
}

func (m *Mirror) complete(ctx context.Context, p partial, verify verifier) (blob, error) {
	for first := true; ; first = false {
		resumed, err := p.fill(ctx, m.store)
		if err != nil {
			if p.size() == 0 {
				os.Remove(p.Name())
			}
			return blob{}, err
		}
		b, err := m.store.admit(p.File, verify)
		if err == nil {
			return b, nil
		}
		// The file may have changed upstream between its parts, so it gets one more try from its start.
		if !resumed || !first || p.Truncate(0) != nil {
			os.Remove(p.Name())
			return blob{}, fmt.Errorf("%s: %w", p.from, err)
		}
	}
}

// partial is a download under way.
type partial struct {
	*os.File
	client *http.Client
	from   source
}

func (s *store) partialPath(url string) string {
	return filepath.Join(s.partialDir(), fmt.Sprintf("%x", sha256.Sum256([]byte(url))))
}

func (p partial) size() int64 {
	info, err := p.Stat()
	if err != nil {
		return 0
	}
	return info.Size()
}

// fill asks for the rest for as long as each try gets further than the last.
func (p partial) fill(ctx context.Context, s *store) (resumed bool, err error) {
	for {
		had := p.size()
		resumed = resumed || had > 0
		if err = p.extend(ctx, s, had); err == nil || p.size() <= had || ctx.Err() != nil || errors.Is(err, errDiskFull) {
			return resumed, err
		}
	}
}

func (p partial) extend(ctx context.Context, s *store, had int64) error {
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
	if err := s.requireRoom(response.ContentLength); err != nil {
		return err
	}
	if m, metered := ctx.Value(meterKey{}).(*meter); metered && response.ContentLength > 0 {
		m.fileSize.Store(had + response.ContentLength)
	}
	if _, err := io.Copy(s.sparing(p.File), http.MaxBytesReader(nil, response.Body, maxDownloadBytes-had)); err != nil {
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			return errors.Join(fmt.Errorf("%s is over the limit of %d GiB", p.from, maxDownloadBytes>>30), p.Truncate(0))
		}
		return fmt.Errorf("%s: stopped after %d bytes: %w", p.from, p.size(), s.explain(err))
	}
	return nil
}
