package bmc

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

const (
	shownEvents = 10
	// searchedEvents are searched for a fault, which the entries of one reboot would push out of those shown.
	searchedEvents = 50
	maxFaults      = 10
)

var errLate = errors.New("it does not answer in time")

// Status returns the power, the health and the latest events. A log that cannot be read before ctx ends is no error.
func (t Target) Status(ctx context.Context) (inventory.BMCStatus, error) {
	c, err := t.connect(ctx)
	if err != nil {
		return inventory.BMCStatus{}, orLate(ctx, err)
	}
	defer func() {
		if expired(ctx) {
			go c.logout() // It would wait for a BMC that has stopped answering.
		} else {
			c.logout()
		}
	}()
	status, err := c.health(ctx)
	if err != nil {
		return inventory.BMCStatus{}, orLate(ctx, err)
	}
	status.Faults = collect.Map(status.Faults[:min(len(status.Faults), maxFaults)], t.clean)

	if status.Events, err = c.events(ctx); err != nil {
		status.EventsError = t.clean(orLate(ctx, err).Error())
	}
	slices.Reverse(status.Events)
	shown := slices.Clone(status.Events[:min(len(status.Events), shownEvents)])
	if fault := status.LatestFault(); fault >= shownEvents {
		shown = append(shown, status.Events[fault])
	}
	for i := range shown {
		shown[i].Message = t.clean(shown[i].Message)
	}
	status.Events = shown
	return status, nil
}

// expired goes by the clock too, since a socket's deadline may fire just before the context's.
func expired(ctx context.Context) bool {
	deadline, has := ctx.Deadline()
	return ctx.Err() != nil || has && !time.Now().Before(deadline)
}

func orLate(ctx context.Context, err error) error {
	if expired(ctx) {
		return errLate
	}
	return err
}

// clean makes a BMC's text one short line, without the login, which it may quote.
func (t Target) clean(text string) string {
	basic := base64.StdEncoding.EncodeToString([]byte(t.BMC.Username + ":" + t.Password))
	text = strings.NewReplacer(basic, "xxxxx", t.Password, "xxxxx").Replace(text)
	words := strings.FieldsFunc(fmt.Sprintf("%.300s", text), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	return strings.Join(words, " ")
}

func tail[T any](items []T, n int) []T { return items[max(0, len(items)-n):] }

// byASetClock returns zero for a time that only counts from the BMC's start, or is IPMI's mark for none (IPMI 2.0, 37.1).
func byASetClock(moment time.Time) time.Time {
	if seconds := moment.Unix(); seconds <= 0x20000000 || seconds >= 0xffffffff {
		return time.Time{}
	}
	return moment.UTC()
}
