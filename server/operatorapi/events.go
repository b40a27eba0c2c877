package operatorapi

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"
	"github.com/danielgtaylor/huma/v2/sse"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/fleet"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

const maxStreams = 64

// The first event has every machine, which a slow link does not carry in the library's 5 s.
func init() { sse.WriteTimeout = 2 * wire.Heartbeat }

type responseKey struct{}

func (a *API) registerEvents(api huma.API) {
	o := operation(http.MethodGet, "/events", "Follow the rack", forReaders)
	o.Description = "Sends the status and all machines, and from then on what changes. To resume, connect again."
	o.Middlewares = huma.Middlewares{func(ctx huma.Context, next func(huma.Context)) {
		open := &a.readerStreams
		if callerOf(ctx.Context()).Role == inventory.Admin {
			open = &a.adminStreams
		}
		defer open.Add(-1)
		if open.Add(1) > maxStreams {
			_ = huma.WriteErr(api, ctx, http.StatusTooManyRequests, fmt.Sprintf("%d event streams are open; that is the limit", maxStreams))
			return
		}
		_, response := humachi.Unwrap(ctx)
		next(huma.WithValue(ctx, responseKey{}, response))
	}}
	sse.Register(api, o, map[string]any{
		"status":   inventory.RackStatus{},
		"machines": wire.List[inventory.MachineView]{},
		"removed":  wire.Removed{},
	}, a.stream)
}

// stream compares states instead of queueing changes, so a slow reader misses nothing that lasts, and holds one snapshot at most.
func (a *API) stream(ctx context.Context, _ *nothing, send sse.Sender) {
	l := listener{caller: callerOf(ctx), send: send, response: ctx.Value(responseKey{}).(http.ResponseWriter)}
	for first := true; ; first = false {
		now := a.feed.look(a, first)
		_, valid := a.Tokens.Identify(l.caller.secret)
		if !valid || l.sendStatus(now.status) != nil || l.sendMachines(now.roster, first) != nil {
			return
		}
		changed, pause := now.changed, now.pause()
		if !fleet.Await(ctx, nil, time.After(pause)) || !fleet.Await(ctx, changed, time.After(streamTick)) {
			return
		}
	}
}

// A listener is one reader, and what it has been told.
type listener struct {
	caller   caller
	send     sse.Sender
	response http.ResponseWriter

	status   inventory.RackStatus
	statusAt time.Time
	roster   uint64
	names    []string
}

func (l *listener) sendStatus(status inventory.RackStatus) error {
	if reflect.DeepEqual(status, l.status) && time.Since(l.statusAt) < wire.Heartbeat/2 {
		return nil
	}
	l.status, l.statusAt = status, time.Now()
	return l.send.Data(l.caller.seesStatus(status))
}

func (l *listener) sendMachines(r roster, first bool) error {
	told, names := l.roster, l.names
	if l.roster, l.names = r.number, r.names; r.number == told {
		return nil
	}
	if !slices.Equal(names, r.names) {
		if gone := sets.List(sets.New(names...).Delete(r.names...)); len(gone) > 0 {
			if err := l.send.Data(wire.Removed{Names: gone}); err != nil {
				return err
			}
		}
	}
	if !first && !slices.ContainsFunc(r.changedIn, func(number uint64) bool { return number > told }) {
		return nil
	}
	return l.writeMachines(r, told)
}

// writeMachines sends those that have changed after a roster. The library would first make a copy of them all, for each reader.
func (l *listener) writeMachines(r roster, after uint64) error {
	control, out := http.NewResponseController(l.response), bufio.NewWriter(l.response)
	_ = control.SetWriteDeadline(time.Now().Add(sse.WriteTimeout))
	_, _ = out.WriteString("event: machines\ndata: {\"items\":[")
	separator := ""
	for i, number := range r.changedIn {
		if number <= after {
			continue
		}
		if _, err := fmt.Fprintf(out, "%s%s", separator, encode(l.caller.sees(r.views[i]))); err != nil {
			return err
		}
		separator = ","
	}
	_, _ = out.WriteString("]}\n\n")
	return errors.Join(out.Flush(), control.Flush())
}
