package mirror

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
)

const (
	stallLimit = time.Minute

	maxDownloadBytes = 16 << 30
	// maxSmallBytes bounds what is read into memory: keys, signatures, sums and manifests.
	maxSmallBytes = 4 << 20
)

func newClient() *http.Client {
	dialer := net.Dialer{Timeout: 10 * time.Second}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	// A server may label a .gz file as an encoding; its signature is of the bytes as stored.
	transport.DisableCompression = true
	transport.DialContext = dialer.DialContext
	return &http.Client{Transport: meteredTransport{&politeTransport{RoundTripper: impatientTransport{transport, stallLimit}}}}
}

// unreachableError is an upstream that gave no answer at all.
type unreachableError struct {
	host, setting string
	cause         error
}

func (e *unreachableError) Error() string {
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](e.cause); untrusted {
		return fmt.Sprintf("cannot trust %s (%v); add its authority to this host's, or name a file with it in SSL_CERT_FILE", e.host, e.cause)
	}
	return fmt.Sprintf("cannot reach %s (%v); check this host's network and HTTPS_PROXY, or set %s in the rack file to a mirror", e.host, e.cause, e.setting)
}

// asUnreachable recognises a failure to connect, and returns other errors as they are.
func asUnreachable(err error, setting string) error {
	if limited, ok := errors.AsType[*rateLimitError](err); ok {
		return limited
	}
	if unreachable, ok := errors.AsType[*unreachableError](err); ok {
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
	return &unreachableError{host, setting, cause}
}

// source is a file upstream, and the rack file's setting that decides where.
type source struct {
	url, setting string
}

// String leaves out the query, which may hold a token, since errors are shown to read-only callers.
func (s source) String() string {
	public, _, _ := strings.Cut(s.url, "?")
	return public
}

func (s source) join(parts ...string) source {
	s.url = strings.TrimSuffix(s.url, "/") + "/" + strings.Join(parts, "/")
	return s
}

// errNotPublished marks a file that its server says is not there.
var errNotPublished = errors.New("check the version")

// request asks for a file from an offset on. Past zero, the answer may also be a part, or say that there is none.
func request(ctx context.Context, client *http.Client, from source, offset int64) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, from.url, nil)
	if err != nil {
		return nil, err
	}
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, asUnreachable(err, from.setting)
	}
	status := response.StatusCode
	if status == http.StatusOK || offset > 0 && (status == http.StatusPartialContent || status == http.StatusRequestedRangeNotSatisfiable) {
		return response, nil
	}
	response.Body.Close()
	if status == http.StatusNotFound {
		return nil, fmt.Errorf("%s answered %s; %w and %s in the rack file", from, response.Status, errNotPublished, from.setting)
	}
	return nil, fmt.Errorf("%s answered %s; if that lasts, set %s in the rack file to a mirror", from, response.Status, from.setting)
}

func (m *Mirror) get(ctx context.Context, from source, limit int64) (io.ReadCloser, error) {
	response, err := request(ctx, m.client, from, 0) //nolint:bodyclose // The caller closes it.
	if err != nil {
		return nil, err
	}
	return http.MaxBytesReader(nil, response.Body, limit), nil
}

func (m *Mirror) getSmall(ctx context.Context, from source) ([]byte, error) {
	body, err := m.get(ctx, from, maxSmallBytes)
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

// download stores a file under key, if it passes verify.
func (m *Mirror) download(ctx context.Context, key string, from source, verify verifier) error {
	b, err := m.obtain(ctx, m.client, from, verify)
	if err != nil {
		return err
	}
	return m.store.name(key, b)
}
