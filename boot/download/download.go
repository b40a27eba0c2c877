// Package download fetches files over HTTP, for the appliance and for the agent. It resumes after a
// cut, ends stalled requests, honours rate limits, and says which setting to change on a failure.
package download

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"strings"
	"time"
)

const (
	stallTimeout  = time.Minute
	maxSmallBytes = 4 << 20
)

// Client downloads into memory, or into a file.
type Client struct {
	HTTP *http.Client
	// RetryFor is how long [Client.ToFile] keeps trying while no byte arrives.
	RetryFor time.Duration
	// RequireSpace, if set, stops [Client.ToFile] when that many more bytes do not fit.
	RequireSpace func(bytes int64) error
}

// NewUpstreamClient returns a client that ends stalled requests, honours rate limits, and counts bytes for a [Meter].
func NewUpstreamClient() Client {
	dialer := net.Dialer{Timeout: 10 * time.Second}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	// A server may label a .gz file as an encoding; its signature is of the bytes as stored.
	transport.DisableCompression = true
	transport.DialContext = dialer.DialContext
	limited := &rateLimitTransport{RoundTripper: stallTransport{&trustTransport{plain: transport}, stallTimeout}}
	return Client{HTTP: &http.Client{Transport: meteredTransport{limited}}}
}

// Source is a file on a server.
type Source struct {
	URL    string
	Header http.Header
	// Setting is the rack file's field that chooses the server. Without one, errors
	// give no advice and leave out the URL, so the caller must name the file.
	Setting string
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

// wrap names the source in an error.
func (s Source) wrap(err error) error {
	if s.Setting == "" {
		return err
	}
	return fmt.Errorf("%s: %w", s, err)
}

// checkStatus fails unless the response is a whole file.
func (s Source) checkStatus(response *http.Response) error {
	// The server's own words for its status are left out: they may be anything, of any length.
	status := strings.TrimSpace(fmt.Sprint(response.StatusCode, " ", http.StatusText(response.StatusCode)))
	switch {
	case response.StatusCode == http.StatusOK, response.StatusCode == http.StatusNoContent:
		return nil
	case s.Setting == "":
		return errors.New("the server answered " + status)
	case response.StatusCode == http.StatusNotFound:
		return fmt.Errorf("%s answered %s; %w and %s in the rack file", s, status, ErrNotPublished, s.Setting)
	}
	return fmt.Errorf("%s answered %s; if that lasts, set %s in the rack file to a mirror", s, status, s.Setting)
}

// request asks for a file from an offset on.
func (c Client) request(ctx context.Context, from Source, offset int64) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, from.URL, nil)
	if err != nil {
		return nil, err
	}
	maps.Copy(request.Header, from.Header)
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	response, err := c.HTTP.Do(request)
	if err != nil && from.Setting == "" {
		return nil, errors.Unwrap(err) // Without the URL, which may hold a secret.
	}
	return response, AsUnreachable(err, from.Setting)
}

// Get returns the body of a file. The caller must limit what it reads, and close the body.
func (c Client) Get(ctx context.Context, from Source) (io.ReadCloser, error) {
	response, err := c.request(ctx, from, 0)
	if err != nil {
		return nil, err
	}
	if err := from.checkStatus(response); err != nil {
		response.Body.Close()
		return nil, err
	}
	return response.Body, nil
}

// GetSmall returns a file of at most 4 MiB, such as a key, a signature or a list of checksums.
func (c Client) GetSmall(ctx context.Context, from Source) ([]byte, error) {
	body, err := c.Get(ctx, from)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	content, err := io.ReadAll(http.MaxBytesReader(nil, body, maxSmallBytes))
	if err != nil {
		return nil, from.wrap(err)
	}
	return content, nil
}

// CheckSHA256 fails unless a file's hash is the expected one. Both are in lower-case hex.
func CheckSHA256(got, want string) error {
	if got != want {
		return fmt.Errorf("the SHA-256 is %s, not the expected %s", got, want)
	}
	return nil
}
