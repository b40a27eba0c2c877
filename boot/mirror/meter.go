package mirror

import (
	"context"
	"io"
	"net/http"
	"sync/atomic"
)

// meter counts the bytes of the downloads that share a context.
type meter struct {
	done, total atomic.Int64
	// fileSize is that of the whole of the latest file, if it is known.
	fileSize atomic.Int64
}

type meterKey struct{}

func (m *meter) attach(ctx context.Context) context.Context {
	return context.WithValue(ctx, meterKey{}, m)
}

// meteredTransport sits below every client of ours, the registries' too.
type meteredTransport struct{ http.RoundTripper }

func (t meteredTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(request)
	m, metered := request.Context().Value(meterKey{}).(*meter)
	if err == nil && metered && request.Method == http.MethodGet && response.StatusCode < http.StatusMultipleChoices && response.ContentLength > 0 {
		m.total.Add(response.ContentLength)
		response.Body = &meteredBody{response.Body, m, response.ContentLength}
	}
	return response, err
}

type meteredBody struct {
	io.ReadCloser
	meter  *meter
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
