package operatorapi

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"
	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"

	"github.com/pilotlight/pilotlight/boot/bmc"
	"github.com/pilotlight/pilotlight/server/fleet"
	"github.com/pilotlight/pilotlight/server/internal/wire"
	"github.com/pilotlight/pilotlight/server/power"
)

const (
	// consoleWriteLimit ends a console whose reader has stopped, before the BMC would forget the session.
	consoleWriteLimit = 30 * time.Second
	// maxCloseReason is what a WebSocket's close frame holds.
	maxCloseReason = 123
)

var errHungUp = errors.New("the client has hung up, or stopped reading")

type consoleRequest struct {
	Name     string `path:"name"`
	TakeOver bool   `query:"takeOver" doc:"End the console that is open, be it through this daemon or not."`
}

func (a *API) registerConsole(api huma.API) {
	o := operation(http.MethodGet, "/machines/{name}/console", "Attach to the serial console")
	o.Description = "A WebSocket. Binary messages, of up to 32 KiB, are the console's bytes. A text message from the daemon is a notice. " +
		"One from the client ends the console, once the input before it has been sent. Any other end has its reason in the close frame."
	o.DefaultStatus = http.StatusSwitchingProtocols
	huma.Register(api, o, func(_ context.Context, in *consoleRequest) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(ctx huma.Context) {
			if refusal, ok := errors.AsType[huma.StatusError](a.console(ctx, in)); ok {
				_ = huma.WriteErr(api, ctx, refusal.GetStatus(), refusal.Error())
			}
		}}, nil
	})
}

// console returns an error only if it has not answered.
func (a *API) console(request huma.Context, in *consoleRequest) error {
	m, err := a.machine(in.Name)
	if err != nil {
		return err
	}
	// A plain GET must take over nobody's console.
	if !strings.EqualFold(request.Header("Upgrade"), "websocket") {
		return huma.NewError(http.StatusUpgradeRequired, "this route is a WebSocket; use `pilotlight console`")
	}
	audit := func(message string, args ...any) {
		a.audit(request.Context(), message, append([]any{"from", request.RemoteAddr(), "machine", m.Name}, args...)...)
	}
	var link consoleLink
	audit("a console is being opened", "takeOver", in.TakeOver)
	var ended error
	caller := callerOf(request.Context())
	err = a.Power.Console(m.Machine, caller.Name, in.TakeOver, func(ctx context.Context, console *bmc.Console) {
		r, w := humachi.Unwrap(request)
		if link.conn, ended = websocket.Accept(statusNoter{w, request}, r, nil); ended == nil {
			authorised, stop := a.whileAuthorised(context.WithValue(ctx, callerKey{}, caller), func() { _ = link.conn.CloseNow() })
			defer stop()
			ended = link.relay(authorised, console)
		}
	})
	if err != nil {
		audit("a console was not opened", "reason", err)
		return consoleRefusal(m.Name, err)
	}
	code, reason := websocket.StatusNormalClosure, "the client has left"
	if ended != nil {
		code, reason = websocket.StatusGoingAway, ended.Error()
	}
	audit("a console has ended", "reason", reason)
	// The BMC has been let go by now, so a client that waits for this can attach again at once.
	if link.conn != nil {
		_ = link.conn.Close(code, strings.ToValidUTF8(reason[:min(len(reason), maxCloseReason)], ""))
	}
	return nil
}

func consoleRefusal(name string, err error) error {
	switch {
	case errors.Is(err, bmc.ErrConsoleTaken):
		return conflictf("%s: %v; end it with `pilotlight console %[1]s --take-over`", name, err)
	case errors.Is(err, bmc.ErrConsoleDisabled), errors.Is(err, bmc.ErrConsoleNotSet):
		return conflictf("%s: %v", name, err)
	case errors.Is(err, power.ErrTooManyConsoles):
		return huma.Error429TooManyRequests(err.Error())
	}
	return powerError(name, err)
}

// statusNoter sets the status through huma, where the metrics find it.
type statusNoter struct {
	http.ResponseWriter
	request huma.Context
}

func (s statusNoter) WriteHeader(status int)      { s.request.SetStatus(status) }
func (s statusNoter) Unwrap() http.ResponseWriter { return s.ResponseWriter }

// consoleLink is the client's side of a console.
type consoleLink struct{ conn *websocket.Conn }

func (l consoleLink) relay(ctx context.Context, console *bmc.Console) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	input := make(chan []byte)
	go l.read(ctx, end, input)
	go l.ping(ctx)
	// The library drops the connection when a write's context ends, so a write that is under way gets a moment to finish.
	writes, abort := context.WithCancel(context.Background())
	defer abort()
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, abort) })
	send := func(kind websocket.MessageType, data []byte) error {
		limited, cancel := context.WithTimeout(writes, consoleWriteLimit)
		defer cancel()
		if l.conn.Write(limited, kind, data) != nil {
			end(errHungUp)
		}
		return context.Cause(ctx)
	}
	return console.Relay(ctx, bmc.Terminal{
		Input:  input,
		Output: func(data []byte) error { return send(websocket.MessageBinary, data) },
		Notice: func(text string) { _ = send(websocket.MessageText, []byte(text)) },
	})
}

// read lasts until the connection is closed, or ctx ends while it has input to hand over.
func (l consoleLink) read(ctx context.Context, end context.CancelCauseFunc, input chan<- []byte) {
	for ctx.Err() == nil {
		switch kind, data, err := l.conn.Read(context.Background()); {
		case err != nil:
			end(errHungUp)
		case kind == websocket.MessageText:
			close(input)
			return
		default:
			select {
			case input <- data:
			case <-ctx.Done():
			}
		}
	}
}

// ping keeps a proxy from taking the console for idle. No answer is
// needed, since it may be queued behind input; TCP's keepalive finds a client that is gone.
func (l consoleLink) ping(ctx context.Context) {
	for fleet.Await(ctx, nil, time.After(wire.Heartbeat)) {
		limited, cancel := context.WithTimeout(context.Background(), consoleWriteLimit)
		_ = l.conn.Ping(limited)
		cancel()
	}
}
