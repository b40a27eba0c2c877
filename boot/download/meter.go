package download

import (
	"context"
	"io"
	"net/http"
	"sync/atomic"
)

// Meter counts the bytes of the downloads that share a context.
type Meter struct {
	done, total atomic.Int64
	fileSize    atomic.Int64
}

type meterKey struct{}

// Progress returns how many bytes have arrived, and how many have been announced.
func (m *Meter) Progress() (done, total int64) { return m.done.Load(), m.total.Load() }

// FileSize returns the full size of the latest file, or 0 if that is unknown.
func (m *Meter) FileSize() int64 { return m.fileSize.Load() }

// Attach returns a context whose downloads the meter counts.
func (m *Meter) Attach(ctx context.Context) context.Context {
	return context.WithValue(ctx, meterKey{}, m)
}

// meteredTransport sits below every client of ours, the registries' too.
type meteredTransport struct{ http.RoundTripper }

func (t meteredTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(request)
	m, metered := request.Context().Value(meterKey{}).(*Meter)
	if err == nil && metered && request.Method == http.MethodGet && response.StatusCode < http.StatusMultipleChoices &&
		response.ContentLength > 0 {
		m.total.Add(response.ContentLength)
		response.Body = &meteredBody{response.Body, m, response.ContentLength}
	}
	return response, err
}

type meteredBody struct {
	io.ReadCloser
	meter  *Meter
	unread int64
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.unread -= int64(n)
	b.meter.done.Add(int64(n))
	return n, err
}

// Close takes back what was cut off, which the request that resumes will count.
func (b *meteredBody) Close() error {
	b.meter.total.Add(-b.unread)
	b.unread = 0
	return b.ReadCloser.Close()
}
