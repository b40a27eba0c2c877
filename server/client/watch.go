package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

// RackView is the whole rack at one moment.
type RackView struct {
	Status inventory.RackStatus
	// Machines are in the order in which they became known.
	Machines []inventory.MachineView
}

var errSilent = errors.New("timed out waiting for the daemon's heartbeat")

// Watch yields the rack as it is, and again after each change and at least every
// ten seconds. It ends with an error, also when ctx does; to carry on, watch again.
func (c *Client) Watch(ctx context.Context) iter.Seq2[RackView, error] {
	return func(yield func(RackView, error) bool) {
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		silence := time.AfterFunc(3*wire.Heartbeat, func() { cancel(errSilent) })
		defer silence.Stop()

		response, err := c.send(ctx, request{method: http.MethodGet, path: "/events"})
		if err != nil {
			yield(RackView{}, err)
			return
		}
		defer response.Body.Close()

		var rack RackView
		for events := bufio.NewReader(response.Body); ; silence.Reset(3 * wire.Heartbeat) {
			if err := rack.applyEvent(events); err != nil {
				yield(RackView{}, fmt.Errorf("the stream from %s has ended: %w", c.url, cmp.Or(context.Cause(ctx), err)))
				return
			}
			// The machines are nil until their first event, which follows the status.
			silence.Stop()
			if rack.Machines != nil && !yield(rack, nil) {
				return
			}
		}
	}
}

// applyEvent reads and applies the next event, without changing what earlier views share. An unknown kind is skipped.
func (v *RackView) applyEvent(events *bufio.Reader) error {
	kind, data, err := readEvent(events)
	if err != nil {
		return err
	}
	switch kind {
	case "status":
		v.Status = inventory.RackStatus{}
		return json.Unmarshal(data, &v.Status)
	case "machines":
		var changed wire.List[inventory.MachineView]
		err = json.Unmarshal(data, &changed)
		v.Machines = merged(v.Machines, changed.Items)
	case "removed":
		var removed wire.Removed
		err = json.Unmarshal(data, &removed)
		v.Machines = slices.DeleteFunc(slices.Clone(v.Machines), func(m inventory.MachineView) bool {
			return slices.Contains(removed.Names, m.Name)
		})
	}
	return err
}

func merged(known, changed []inventory.MachineView) []inventory.MachineView {
	all, places := append([]inventory.MachineView{}, known...), map[string]int{}
	for i, m := range all {
		places[m.Name] = i
	}
	for _, m := range changed {
		if i, found := places[m.Name]; found {
			all[i] = m
		} else {
			all = append(all, m)
		}
	}
	return all
}

func readEvent(events *bufio.Reader) (kind string, data []byte, err error) {
	for {
		line, err := events.ReadBytes('\n')
		if err != nil || len(bytes.TrimSpace(line)) == 0 {
			return kind, data, err
		}
		switch field, value, _ := bytes.Cut(line, []byte(":")); string(field) {
		case "event":
			kind = string(bytes.TrimSpace(value))
		case "data":
			data = append(data, value...)
		}
	}
}
