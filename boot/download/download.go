// Package download fetches files from upstream servers. It resumes after a cut, ends
// stalled requests, honours rate limits, and says which setting to change on a failure.
package download

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/pilotlight/pilotlight/boot/blobs"
)

const (
	stallTimeout = time.Minute
	// MaxBytes bounds one file.
	MaxBytes = 16 << 30
)

// Client downloads into memory, or into a store.
type Client struct {
	// HTTP ends stalled requests, honours rate limits, and counts bytes for a [Meter].
	HTTP *http.Client

	store    *blobs.Store
	inFlight singleflight.Group
}

// NewClient returns a client that downloads into store.
func NewClient(store *blobs.Store) *Client {
	dialer := net.Dialer{Timeout: 10 * time.Second}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	// A server may label a .gz file as an encoding; its signature is of the bytes as stored.
	transport.DisableCompression = true
	transport.DialContext = dialer.DialContext
	limited := &rateLimitTransport{RoundTripper: stallTransport{transport, stallTimeout}}
	return &Client{HTTP: &http.Client{Transport: meteredTransport{limited}}, store: store}
}

// UnreachableError is an upstream that gave no answer at all.
type UnreachableError struct {
	Host    string
	setting string
	cause   error
}

func (e *UnreachableError) Error() string {
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](e.cause); untrusted {
		return fmt.Sprintf("cannot trust %s (%v); add its authority to this host's, or name a file with it in SSL_CERT_FILE", e.Host, e.cause)
	}
	return fmt.Sprintf("cannot reach %s (%v); check this host's network and HTTPS_PROXY, or set %s in the rack file to a mirror",
		e.Host, e.cause, e.setting)
}

// AsUnreachable recognises a failure to connect, and returns other errors as they are.
func AsUnreachable(err error, setting string) error {
	if limited, ok := errors.AsType[*rateLimitError](err); ok {
		return limited
	}
	if unreachable, ok := errors.AsType[*UnreachableError](err); ok {
		return unreachable
	}
	request, ok := errors.AsType[*url.Error](err)
	if !ok {
		return err
	}
	host := request.URL
	if u, err := url.Parse(request.URL); err == nil {
		host = u.Host
	}
	// Port numbers would make every attempt's message a new one.
	cause := request.Err
	if dns, ok := errors.AsType[*net.DNSError](cause); ok {
		cause = errors.New("no address for that name")
		if dns.IsTimeout {
			cause = errors.New("no answer from DNS")
		}
	} else if op, ok := errors.AsType[*net.OpError](cause); ok {
		cause = op.Err
	}
	return &UnreachableError{host, setting, cause}
}

// Source is a file upstream, and the rack file's setting that decides where.
type Source struct {
	URL, Setting string
}

// String leaves out the query, which may hold a token, since errors are shown to read-only callers.
func (s Source) String() string {
	public, _, _ := strings.Cut(s.URL, "?")
	return public
}

// Join returns the source of a file below s.
func (s Source) Join(parts ...string) Source {
	s.URL = strings.TrimSuffix(s.URL, "/") + "/" + strings.Join(parts, "/")
	return s
}

// ErrNotPublished marks a file that its server says is not there.
var ErrNotPublished = errors.New("check the version")

// request asks for a file from an offset on. Past zero, the answer may also be a part, or say that there is none.
func request(ctx context.Context, client *http.Client, from Source, offset int64) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, from.URL, nil)
	if err != nil {
		return nil, err
	}
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, AsUnreachable(err, from.Setting)
	}
	status := response.StatusCode
	if status == http.StatusOK || offset > 0 && (status == http.StatusPartialContent || status == http.StatusRequestedRangeNotSatisfiable) {
		return response, nil
	}
	response.Body.Close()
	if status == http.StatusNotFound {
		return nil, fmt.Errorf("%s answered %s; %w and %s in the rack file", from, response.Status, ErrNotPublished, from.Setting)
	}
	return nil, fmt.Errorf("%s answered %s; if that lasts, set %s in the rack file to a mirror", from, response.Status, from.Setting)
}

// Get returns the body of a file. Reading more than limit bytes fails.
func (c *Client) Get(ctx context.Context, from Source, limit int64) (io.ReadCloser, error) {
	response, err := request(ctx, c.HTTP, from, 0) //nolint:bodyclose // The caller closes it.
	if err != nil {
		return nil, err
	}
	return http.MaxBytesReader(nil, response.Body, limit), nil
}

// GetSmall returns a file of at most [blobs.MaxSmallBytes].
func (c *Client) GetSmall(ctx context.Context, from Source) ([]byte, error) {
	body, err := c.Get(ctx, from, blobs.MaxSmallBytes)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	content, err := io.ReadAll(body)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", from, err)
	}
	return content, nil
}
