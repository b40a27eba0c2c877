package main

import (
	"context"
	"errors"
	"io"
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
	// connErr, if set, is why the connection to the daemon is down. The view is then out of date.
	connErr error
}

// follow calls see with the rack at each change and each second, until see is done or fails, or the command is interrupted.
// Once the daemon has answered, follow reconnects after any error but a refusal, and says so on outages.
func follow(cmd *cobra.Command, outages io.Writer, see func(rackUpdate) (done bool, err error)) error {
	ctx, cancel := context.WithCancel(cmd.Context())
	defer cancel()
	updates := make(chan rackUpdate)
	go watchWithRetries(ctx, cmd, updates)

	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	var rack rackUpdate
	for began, answered := time.Now(), false; ; {
		select {
		case next := <-updates:
			switch {
			case next.connErr == nil:
				if rack.connErr != nil {
					term.Linef(outages, "reconnected")
				}
				rack, answered = next, true
			case isRefusal(next.connErr), !answered && time.Since(began) > startGrace:
				return next.connErr
			case answered:
				if rack.connErr == nil {
					term.Linef(outages, "reconnecting: %v", next.connErr)
				}
				rack.connErr = next.connErr
			}
		case <-tick.C:
		case <-ctx.Done():
			return ctx.Err()
		}
		if !answered {
			continue
		}
		if done, err := see(rack); done || err != nil {
			return err
		}
	}
}

func watchWithRetries(ctx context.Context, cmd *cobra.Command, updates chan<- rackUpdate) {
	send := func(rack client.RackView, err error) {
		if ctx.Err() != nil {
			return
		}
		select {
		case updates <- rackUpdate{rack, err}:
		case <-ctx.Done():
		}
	}
	for ; ctx.Err() == nil; time.Sleep(reconnectPause) {
		daemon, err := clientOf(cmd) // A daemon that restarts may listen elsewhere.
		if err != nil {
			send(client.RackView{}, err)
			continue
		}
		for rack, err := range daemon.Watch(ctx) {
			send(rack, err)
		}
	}
}

// isRefusal reports whether asking again would get the same answer.
func isRefusal(err error) bool {
	refusal, ok := errors.AsType[*client.Error](err)
	return ok && refusal.Status < http.StatusInternalServerError && refusal.Status != http.StatusTooManyRequests
}
