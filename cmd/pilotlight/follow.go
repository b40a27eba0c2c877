package main

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/term"
	"github.com/pilotlight/pilotlight/server/client"
)

const (
	// startGrace is for a daemon that was started just before the command.
	startGrace     = 5 * time.Second
	reconnectPause = 500 * time.Millisecond
)

// A rackUpdate is the rack as it was last seen.
type rackUpdate struct {
	client.RackView
	// lost, if set, is why that may be out of date.
	lost error
}

// follow calls see with the rack at each change and each second, until that is done
// or fails, or ctx ends. Once the daemon has answered, only its refusal is final.
func follow(ctx context.Context, cmd *cobra.Command, see func(rackUpdate) (done bool, err error)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	news := make(chan rackUpdate)
	go watchWithRetries(ctx, cmd, news)

	rack, err := firstUpdate(ctx, news)
	if err != nil {
		return err
	}
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for {
		if done, err := see(rack); done || err != nil {
			return err
		}
		select {
		case next := <-news:
			if isRefusal(next.lost) {
				return next.lost
			} else if rack.lost = next.lost; next.lost == nil {
				rack = next
			}
		case <-tick.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func firstUpdate(ctx context.Context, news <-chan rackUpdate) (rackUpdate, error) {
	for began := time.Now(); ; {
		select {
		case rack := <-news:
			if rack.lost == nil || isRefusal(rack.lost) || time.Since(began) > startGrace {
				return rack, rack.lost
			}
		case <-ctx.Done():
			return rackUpdate{}, ctx.Err()
		}
	}
}

func watchWithRetries(ctx context.Context, cmd *cobra.Command, news chan<- rackUpdate) {
	tell := func(rack client.RackView, lost error) {
		if ctx.Err() != nil {
			return
		}
		select {
		case news <- rackUpdate{rack, lost}:
		case <-ctx.Done():
		}
	}
	for ; ctx.Err() == nil; time.Sleep(reconnectPause) {
		daemon, err := clientOf(cmd) // A daemon that restarts may listen elsewhere.
		if err != nil {
			tell(client.RackView{}, err)
			continue
		}
		for rack, err := range daemon.Watch(ctx) {
			tell(rack, err)
		}
	}
}

// isRefusal reports whether asking again would get the same answer.
func isRefusal(err error) bool {
	refusal, ok := errors.AsType[*client.Error](err)
	return ok && refusal.Status < http.StatusInternalServerError && refusal.Status != http.StatusTooManyRequests
}

// An outage tells of each loss of the daemon once, and of its return.
type outage struct{ ongoing bool }

func (o *outage) news(lost error) string {
	was := o.ongoing
	switch o.ongoing = lost != nil; {
	case o.ongoing == was:
		return ""
	case o.ongoing:
		return term.Printable("reconnecting: " + lost.Error())
	}
	return "reconnected"
}
