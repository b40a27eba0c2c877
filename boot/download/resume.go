package download

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"time"
)

const (
	retryInterval = time.Second
	// chunkBytes is how much is written between two checks of the free space.
	chunkBytes = 1 << 20
)

// ToFile downloads what file lacks, up to limit bytes in all, and then calls publish to verify the file and
// move it into place. After a cut, the file keeps what has arrived. If publish fails, the file is emptied.
func (c Client) ToFile(ctx context.Context, from Source, file *os.File, limit int64, publish func() error) error {
	t := transfer{Client: c, from: from, file: file, limit: limit}
	for first := true; ; first = false {
		if err := t.fill(ctx); err != nil {
			return err
		}
		err := publish()
		if err == nil {
			return nil
		}
		// The file may have changed on the server between its parts, so it gets one more try from its start.
		if file.Truncate(0) != nil || !t.resumed || !first {
			return from.wrap(err)
		}
	}
}

// transfer is a download under way.
type transfer struct {
	Client
	from    Source
	file    *os.File
	limit   int64
	resumed bool
}

// seekEnd returns the file's size, and has the next write go there.
func (t *transfer) seekEnd() int64 {
	size, _ := t.file.Seek(0, io.SeekEnd)
	return size
}

// fill asks again at once after a request that made progress, and otherwise until RetryFor has passed.
func (t *transfer) fill(ctx context.Context) error {
	for lastProgress := time.Now(); ; {
		had := t.seekEnd()
		t.resumed = t.resumed || had > 0
		switch cutOff, err := t.extend(ctx, had); {
		case !cutOff || ctx.Err() != nil:
			return err
		case t.seekEnd() > had:
			lastProgress = time.Now()
		case time.Since(lastProgress) >= t.RetryFor:
			return err
		default:
			time.Sleep(retryInterval)
		}
	}
}

// extend makes one request for the rest of the file. cutOff is true if the connection failed, so another request may help.
func (t *transfer) extend(ctx context.Context, had int64) (cutOff bool, err error) {
	response, err := t.request(ctx, t.from, had)
	if err != nil {
		return true, err
	}
	defer response.Body.Close()
	if had > 0 && response.StatusCode == http.StatusRequestedRangeNotSatisfiable {
		return false, nil // The whole file is here, or else it will not verify.
	}
	if err := t.from.checkStatus(response); err != nil && (had == 0 || response.StatusCode != http.StatusPartialContent) {
		return false, err
	}
	if had > 0 && !strings.HasPrefix(response.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", had)) {
		if err := t.file.Truncate(0); err != nil {
			return false, err
		}
		had = t.seekEnd()
	}
	if m, metered := ctx.Value(meterKey{}).(*Meter); metered && response.ContentLength > 0 {
		m.fileSize.Store(had + response.ContentLength)
	}
	return t.write(http.MaxBytesReader(nil, response.Body, t.limit-had), response.ContentLength)
}

// write checks the space again before each chunk, since several downloads may share it and some announce no length.
func (t *transfer) write(body io.Reader, length int64) (cutOff bool, err error) {
	for needed := length; err == nil; needed = chunkBytes {
		if t.RequireSpace != nil {
			if err := t.RequireSpace(needed); err != nil {
				return false, err
			}
		}
		_, err = io.CopyN(t.file, body, chunkBytes)
	}
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return false, errors.Join(t.from.wrap(fmt.Errorf("the file is over the limit of %d bytes", t.limit)), t.file.Truncate(0))
	}
	_, diskFailed := errors.AsType[*fs.PathError](err)
	return !diskFailed, t.from.wrap(fmt.Errorf("stopped after %d bytes: %w", t.seekEnd(), err))
}
