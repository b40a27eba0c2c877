package logs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
	"github.com/pilotlight/pilotlight/inventory/store"
)

const (
	key      = "key"
	machines = inventory.MaxLogStreams/inventory.MaxLogStreamsPerMachine + 1
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// withRelay runs a test on a virtual clock, with installed machines from w0 on whose agents have just called.
func withRelay(t *testing.T, test func(*testing.T, *Relay)) {
	synctest.Test(t, func(t *testing.T) {
		db, err := store.Open(filepath.Join(t.TempDir(), "inventory.db"), slog.New(slog.DiscardHandler))
		must(t, err)
		t.Cleanup(func() { db.Close() })
		text := "apiVersion: pilotlight/v1\nkind: Rack\nname: test\nos: {version: 4593.2.5}\nnetwork: {subnets: [{cidr: 192.0.2.0/24}]}\nmachines:\n"
		for i := range machines {
			text += fmt.Sprintf("- {name: w%d, macs: ['02:00:00:00:00:%02x'], address: 192.0.2.%d}\n", i, i, 10+i)
		}
		file, err := rackfile.Parse([]byte(text))
		must(t, err)
		_, err = db.Apply(file)
		must(t, err)
		for _, m := range file.Rack.Machines {
			must(t, db.Amend(m.Name, func(s *lifecycle.State) error {
				s.Phase, s.InstalledAt, s.DiskBootAt, s.AgentKey = inventory.PhaseInstalled, time.Now(), time.Now(), key
				return nil
			}))
			db.NoteCall(m.Name)
		}
		test(t, New(db))
	})
}

func startCopy(ctx context.Context, r *Relay, w io.Writer, name string) <-chan error {
	done := make(chan error, 1)
	go func() { done <- r.Copy(ctx, w, name, inventory.LogQuery{}) }()
	synctest.Wait()
	return done
}

func wantRefusal(t *testing.T, r *Relay, name string, after time.Duration, want error, text string) {
	t.Helper()
	began := time.Now()
	err := r.Copy(t.Context(), io.Discard, name, inventory.LogQuery{})
	if !errors.Is(err, want) || !strings.Contains(err.Error(), text) || time.Since(began) != after {
		t.Errorf("got %v after %s, want %q after %s", err, time.Since(began), text, after)
	}
}

func TestWhyALogCannotBeRead(t *testing.T) {
	withRelay(t, func(t *testing.T, r *Relay) {
		wantRefusal(t, r, "absent", 0, ErrNoAgent, "none is enrolled")
		wantRefusal(t, r, "w0", answerTimeout, ErrNoAgent, "nothing came for 10s")
		r.NoteReport("w0", key, false)
		wantRefusal(t, r, "w0", 0, ErrOldAgent, "pilotlight upgrade")

		time.Sleep(lifecycle.SilenceLimit)
		_, err := r.Poll(t.Context(), "w2", key)
		must(t, err)
		wantRefusal(t, r, "w1", 0, ErrNoAgent, "its agent has not called since")
		// One that polls is asked, though a poll does not count as its call.
		wantRefusal(t, r, "w2", answerTimeout, ErrNoAgent, "nothing came")
		if m, _ := r.store.View("w2"); m.Status.Stale != inventory.StaleSilent {
			t.Errorf("it is %q", m.Status.Stale)
		}
	})
}

func TestStreamsAreLimitedAndGiveTheirPlacesBack(t *testing.T) {
	withRelay(t, func(t *testing.T, r *Relay) {
		ctx, cancel := context.WithCancel(t.Context())
		for i := range inventory.MaxLogStreams {
			startCopy(ctx, r, io.Discard, fmt.Sprint("w", i/inventory.MaxLogStreamsPerMachine))
		}
		wantRefusal(t, r, "w0", 0, ErrTooMany, "for one machine")
		wantRefusal(t, r, fmt.Sprint("w", machines-1), 0, ErrTooMany, "for the rack")
		cancel()
		synctest.Wait()
		wantRefusal(t, r, "w0", answerTimeout, ErrNoAgent, "nothing came")
	})
}

func TestASlowReaderHoldsTheAgentBack(t *testing.T) {
	withRelay(t, func(t *testing.T, r *Relay) {
		reader, writer := io.Pipe()
		done := startCopy(t.Context(), r, writer, "w0")
		request, err := r.Poll(t.Context(), "w0", key)
		must(t, err)
		deliver := func(name, text string, want protocol.LogReceipt) {
			t.Helper()
			if got, err := r.Deliver(t.Context(), name, key, protocol.LogChunk{ID: request.ID, Text: []byte(text)}); err != nil || got != want {
				t.Errorf("%q got %+v and %v", text, got, err)
			}
		}
		deliver("w1", "from another machine", protocol.LogReceipt{Stop: true})
		deliver("w0", "a", protocol.LogReceipt{Taken: true})
		for range 10 {
			deliver("w0", "b", protocol.LogReceipt{})
		}
		go func() { writer.CloseWithError(<-done) }()
		go deliver("w0", "b", protocol.LogReceipt{Taken: true})
		if got, err := io.ReadAll(reader); string(got) != "ab" || !errors.Is(err, ErrNoAgent) {
			t.Errorf("got %q and %v", got, err)
		}
	})
}

func TestOnlyTheLatestPollOfTheCurrentKeyIsAsked(t *testing.T) {
	withRelay(t, func(t *testing.T, r *Relay) {
		if _, err := r.Poll(t.Context(), "w0", "former"); !errors.Is(err, ErrNotEnrolled) {
			t.Errorf("got %v", err)
		}
		var requests [2]protocol.LogRequest
		for i := range requests {
			go func() { requests[i], _ = r.Poll(t.Context(), "w0", key) }()
			synctest.Wait()
		}
		if startCopy(t.Context(), r, io.Discard, "w0"); requests[0].ID != "" || requests[1].ID == "" {
			t.Errorf("the polls got %+v", requests)
		}
	})
}
