package download

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"
)

// stallTransport ends a request that has stopped, however long a moving one
// takes. A timeout on the connection would not do: HTTP/2's pings keep that busy.
type stallTransport struct {
	http.RoundTripper
	timeout time.Duration
}

func (t stallTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	timer := time.AfterFunc(t.timeout, func() { cancel(fmt.Errorf("nothing has come for %s", t.timeout)) })
	body := stallBody{ctx: ctx, cancel: cancel, timer: timer, timeout: t.timeout}
	response, err := t.RoundTripper.RoundTrip(request.WithContext(ctx))
	timer.Stop()
	if err != nil {
		defer cancel(nil)
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	body.ReadCloser, response.Body = response.Body, &body
	return response, nil
}

type stallBody struct {
	io.ReadCloser
	ctx     context.Context
	cancel  context.CancelCauseFunc
	timer   *time.Timer
	timeout time.Duration
}

func (b *stallBody) Read(p []byte) (int, error) {
	b.timer.Reset(b.timeout)
	defer b.timer.Stop()
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		err = cmp.Or(context.Cause(b.ctx), err)
	}
	return n, err
}

func (b *stallBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}
