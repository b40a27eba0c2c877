package operatorapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/internal/wire"
	"github.com/pilotlight/pilotlight/server/logs"
)

// logStallLimit frees the place of a reader that takes nothing, and leaves time to read a screen in a pager.
const logStallLimit = 10 * time.Minute

type logParams struct {
	Name   string `path:"name"`
	Unit   string `query:"unit" doc:"Only this systemd unit's entries."`
	Kernel bool   `query:"kernel" doc:"Only the kernel's messages."`
	Since  string `query:"since" doc:"A duration such as 1h, or a time as in RFC 3339."`
	Lines  int    `query:"lines" doc:"Only the last entries. Without it there are 200, or with since all."`
	Boot   int    `query:"boot" doc:"0 for the current boot, -1 for the one before."`
	Follow bool   `query:"follow" doc:"Go on with new entries."`

	query inventory.LogQuery
}

// Resolve tells a zero from a parameter that is absent.
func (p *logParams) Resolve(ctx huma.Context) []error {
	p.query = inventory.LogQuery{Unit: p.Unit, Kernel: p.Kernel, Since: p.Since, Follow: p.Follow}
	if ctx.Query("lines") != "" {
		p.query.Lines = &p.Lines
	}
	if ctx.Query("boot") != "" {
		p.query.Boot = &p.Boot
	}
	return nil
}

func (a *API) registerLogs(api huma.API) {
	o := operation(http.MethodGet, "/machines/{name}/logs", "Read a log", audited)
	o.Description = "The text is the machine's, and may hold any bytes. If the log fails once it has begun, its last line is `" +
		wire.LogCutShort + "REASON`, and the connection is broken."
	o.Responses = map[string]*huma.Response{"200": {Description: "The journal's entries, oldest first.", Content: binary("text/plain")}}
	huma.Register(api, o, func(_ context.Context, p *logParams) (*huma.StreamResponse, error) {
		if err := p.query.Validate(); err != nil {
			return nil, huma.Error422UnprocessableEntity(err.Error())
		}
		if _, err := a.anyMachine(p.Name); err != nil {
			return nil, err
		}
		return &huma.StreamResponse{Body: func(ctx huma.Context) { a.streamLog(api, ctx, p) }}, nil
	})
}

func (a *API) streamLog(api huma.API, ctx huma.Context, p *logParams) {
	request, response := humachi.Unwrap(ctx)
	a.audit(ctx.Context(), "a log is being read", "from", ctx.RemoteAddr(), "path", request.URL.RequestURI())
	w := &streamWriter{ctx: ctx, control: http.NewResponseController(response), mediaType: "text/plain; charset=utf-8"}
	authorised, stop := a.whileAuthorised(ctx.Context(), func() { _ = w.control.SetWriteDeadline(time.Now()) })
	err := a.Logs.Copy(authorised, w, p.Name, p.query)
	stop()

	_ = w.control.SetWriteDeadline(time.Now().Add(wire.Heartbeat))
	switch {
	case err == nil:
		_, _ = w.Write(nil) // An empty log has its header too.
	case !w.begun:
		_ = huma.WriteErr(api, ctx, logStatus(err), err.Error())
	default:
		if w.midLine {
			fmt.Fprintln(ctx.BodyWriter())
		}
		fmt.Fprintln(ctx.BodyWriter(), wire.LogCutShort+strings.Join(strings.Fields(err.Error()), " "))
		// This breaks the connection, so that no client mistakes a partial log for a complete one.
		_, _ = w.control.Flush(), w.control.SetWriteDeadline(time.Now())
	}
}

func logStatus(err error) int {
	switch {
	case errors.Is(err, errRevoked):
		return http.StatusUnauthorized
	case errors.Is(err, logs.ErrNoEntries):
		return http.StatusNotFound
	case errors.Is(err, logs.ErrNoAgent), errors.Is(err, logs.ErrOldAgent):
		return http.StatusConflict
	case errors.Is(err, logs.ErrTooMany):
		return http.StatusTooManyRequests
	}
	return http.StatusBadGateway
}

// A streamWriter sends the status only with the first write, so that a failure before then is a problem document.
type streamWriter struct {
	ctx            huma.Context
	control        *http.ResponseController
	mediaType      string
	begun, midLine bool
}

func (w *streamWriter) Write(text []byte) (int, error) {
	if !w.begun {
		w.begun = true
		w.ctx.SetHeader("Content-Type", w.mediaType)
		w.ctx.SetStatus(http.StatusOK)
	}
	if len(text) > 0 {
		w.midLine = text[len(text)-1] != '\n'
	}
	_ = w.control.SetWriteDeadline(time.Now().Add(logStallLimit))
	n, err := w.ctx.BodyWriter().Write(text)
	return n, errors.Join(err, w.control.Flush())
}
