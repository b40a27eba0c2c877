package mirror

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"
)

// impatientTransport ends a request that has stopped, however long a moving one
// takes. A limit on the connection would not do: HTTP/2's pings keep that busy.
type impatientTransport struct {
	http.RoundTripper
	limit time.Duration
}

func (t impatientTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	timer := time.AfterFunc(t.limit, func() { cancel(fmt.Errorf("nothing has come for %s", t.limit)) })
	body := impatientBody{ctx: ctx, cancel: cancel, timer: timer, limit: t.limit}
	response, err := t.RoundTripper.RoundTrip(request.WithContext(ctx))
	if timer.Stop(); err != nil {
		defer cancel(nil)
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	body.ReadCloser, response.Body = response.Body, &body
	return response, nil
}

type impatientBody struct {
	io.ReadCloser
	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer
	limit  time.Duration
}

func (b *impatientBody) Read(p []byte) (int, error) {
	b.timer.Reset(b.limit)
	defer b.timer.Stop()
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		err = cmp.Or(context.Cause(b.ctx), err)
	}
	return n, err
}

func (b *impatientBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}
