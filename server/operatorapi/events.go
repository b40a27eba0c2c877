package operatorapi

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/sse"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/fleet"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

const (
	maxStreams = 64
	// streamPause gathers a burst of changes into one event.
	streamPause = 250 * time.Millisecond
	// streamTick notices what changes outside the store: deadlines, downloads and the cluster.
	streamTick = time.Second
)

// The first event has every machine, which a slow link does not carry in the library's 5 s.
func init() { sse.WriteTimeout = 2 * wire.Heartbeat }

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
		next(ctx)
	}}
	sse.Register(api, o, map[string]any{
		"status":   inventory.RackStatus{},
		"machines": wire.List[inventory.MachineView]{},
		"removed":  wire.Removed{},
	}, a.stream)
}

// stream compares states instead of queueing changes, so a slow reader costs no memory and misses nothing that lasts.
func (a *API) stream(ctx context.Context, _ *nothing, send sse.Sender) {
	f := feed{caller: callerOf(ctx), send: send}
	for {
		changed := a.Store.Changed()
		_, valid := a.Tokens.Identify(f.caller.secret)
		if !valid || f.sendStatus(a.Status()) != nil || f.sendMachines(a.Store.Views()) != nil {
			return
		}
		time.Sleep(streamPause)
		if !fleet.Await(ctx, changed, time.After(streamTick)) {
			return
		}
	}
}

// feed is what one reader has been told.
type feed struct {
	caller   caller
	send     sse.Sender
	status   inventory.RackStatus
	statusAt time.Time
	machines map[string]inventory.MachineView
}

func (f *feed) sendStatus(status inventory.RackStatus) error {
	if reflect.DeepEqual(status, f.status) && time.Since(f.statusAt) < wire.Heartbeat-2*streamTick {
		return nil
	}
	f.status, f.statusAt = status, time.Now()
	return f.send.Data(f.caller.seesStatus(status))
}

func (f *feed) sendMachines(views []inventory.MachineView) error {
	before, changed := f.machines, []inventory.MachineView{}
	f.machines = make(map[string]inventory.MachineView, len(views))
	for _, m := range views {
		f.machines[m.Name] = m
		if !m.SameAs(before[m.Name]) {
			changed = append(changed, f.caller.sees(m))
		}
		delete(before, m.Name)
	}
	if len(before) > 0 {
		if err := f.send.Data(wire.Removed{Names: slices.Sorted(maps.Keys(before))}); err != nil {
			return err
		}
	}
	if len(changed) == 0 && before != nil {
		return nil
	}
	return f.send.Data(wire.List[inventory.MachineView]{Items: changed})
}
