package fetch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pilotlight/pilotlight/boot/mirror"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/server/fleet"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const rackText = `apiVersion: pilotlight/v1
kind: Rack
name: demo
network: {subnets: [{cidr: 192.0.2.0/24, pool: 192.0.2.100-192.0.2.199}]}
os: {version: 4593.2.5}
kubernetes: {version: 1.34.3}
machines:
  - {name: cp1, macs: ["52:54:00:00:00:01"], address: 192.0.2.11, roles: [control-plane]}
`

// bench runs the checks on a virtual clock, against a bakery that takes a second to answer.
type bench struct {
	*Updates
	t *testing.T

	mu    sync.Mutex
	asked int
	err   error
	hangs bool
}

func newBench(t *testing.T) *bench {
	dir, log := t.TempDir(), slog.New(slog.DiscardHandler)
	db, err := store.Open(filepath.Join(dir, "db"), log)
	must(t, err)
	t.Cleanup(func() { db.Close() })
	executable := filepath.Join(dir, "pilotlight")
	must(t, os.WriteFile(executable, nil, 0o600))
	assets, err := mirror.Open(mirror.Options{Dir: filepath.Join(dir, "assets"), Executable: executable})
	must(t, err)
	b := &bench{Updates: NewUpdates(&Fetcher{Fleet: fleet.New(db, assets, nil, "", log), Mirror: assets}), t: t}
	for _, c := range b.checkers {
		c.ask = b.ask
	}
	b.apply(rackText)
	var running sync.WaitGroup
	running.Go(func() { _ = b.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return b
}

func (b *bench) apply(text string) {
	file, err := rackfile.Parse([]byte(text))
	must(b.t, err)
	_, err = b.fetcher.Store.Apply(file)
	must(b.t, err)
}

func (b *bench) ask(ctx context.Context, _ *inventory.Rack, c inventory.Component) (mirror.Releases, error) {
	if c == inventory.ComponentFlatcar {
		return mirror.Releases{Current: "4593.2.5"}, nil
	}
	time.Sleep(time.Second)
	b.mu.Lock()
	b.asked++
	err, hangs := b.err, b.hangs
	b.mu.Unlock()
	if hangs {
		<-ctx.Done()
		err = context.Cause(ctx)
	}
	if err != nil {
		return mirror.Releases{}, err
	}
	return mirror.Releases{Newer: []string{"1.35.1"}}, nil
}

func (b *bench) set(err error, hangs bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.err, b.hangs = err, hangs
}

// want checks the report on Kubernetes after some time, and how often the bakery has been asked.
func (b *bench) want(after time.Duration, asked int, check inventory.UpdateCheck) inventory.ComponentUpdates {
	b.t.Helper()
	time.Sleep(after)
	synctest.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	got := b.Known()[1]
	if b.asked != asked || got.Check != check {
		b.t.Errorf("asked %d times and got %+v; want %d and %s", b.asked, got, asked, check)
	}
	return got
}

func TestTheDaemonChecksByItselfAndKeepsWhatItKnew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t)
		b.want(0, 0, inventory.CheckPending)
		first := b.want(time.Minute, 1, inventory.CheckDone)
		b.want(checkInterval-2*time.Minute, 1, inventory.CheckDone)

		b.set(errors.New("refused "+strings.Repeat("x", 1<<20)), false)
		got := b.want(2*time.Minute, 2, inventory.CheckFailed)
		if !strings.HasPrefix(got.Message, "refused") || len(got.Message) > 500 || len(got.Newer) != 1 || got.CheckedAt != first.CheckedAt {
			t.Errorf("got %.2000v", fmt.Sprint(got))
		}
		b.set(nil, false)
		b.want(retryInterval-2*time.Minute, 2, inventory.CheckFailed)
		b.want(2*time.Minute, 3, inventory.CheckDone)
	})
}

func TestReadersShareOneCheck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t)
		for i, want := range []inventory.UpdateCheck{inventory.CheckDone, inventory.CheckFailed} {
			var readers sync.WaitGroup
			for reader := range 100 {
				readers.Go(func() {
					time.Sleep(time.Duration(reader) * 100 * time.Millisecond)
					if got := b.Fresh(t.Context())[1]; got.Check != want {
						t.Errorf("got %+v", got)
					}
				})
			}
			readers.Wait()
			b.want(freshFor, i+1, want)
			b.set(errors.New("refused"), false)
		}
	})
}

func TestAnUpstreamThatHangsHoldsUpNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, start := newBench(t), time.Now()
		b.set(nil, true)
		got := b.Fresh(t.Context())
		if got[0].Check != inventory.CheckDone || got[1].Check != inventory.CheckPending || time.Since(start) != readerWait {
			t.Errorf("got %+v after %s", got, time.Since(start))
		}
		if got := b.want(checkTimeout, 1, inventory.CheckFailed); !strings.Contains(got.Message, "not done within") {
			t.Errorf("got %+v", got)
		}
		b.want(retryInterval, 2, inventory.CheckFailed)

		// The next check hangs too, and another upstream does not wait for its end.
		b.set(nil, false)
		b.apply(rackText + "upstreams: {sysexts: \"https://mirror.example.com\"}\n")
		b.want(2*time.Second, 3, inventory.CheckDone)
	})
}

func TestOnlyAChangeThatMattersAsksAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t)
		b.want(time.Minute, 1, inventory.CheckDone)
		b.apply(rackText + "  - {name: w1, macs: [\"52:54:00:00:00:02\"]}\n")
		b.want(time.Minute, 1, inventory.CheckDone)
		b.apply(strings.Replace(rackText, "1.34.3", "1.35.1", 1))
		if got := b.want(0, 1, inventory.CheckPending); len(got.Newer) > 0 {
			t.Errorf("the answer for another version is shown: %+v", got)
		}
		b.want(time.Minute, 2, inventory.CheckDone)
	})
}

func TestSupportIsThatOfWhatStillRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t)
		must(t, b.fetcher.Store.Record("cp1", inventory.EventEnrolled, "enrolled", func(s *lifecycle.State) error {
			s.Installation, s.InCluster = &lifecycle.Installation{Duties: []inventory.Duty{inventory.DutyNode}}, true
			s.InstalledAt = time.Now()
			s.Running = inventory.Running{Agent: "x", OS: "4459.2.0", Kubernetes: "1.33.9"}
			return nil
		}))
		got := b.Fresh(t.Context())
		if got[0].Running != "4459.2.0" || got[0].Support.State != inventory.SupportEnded ||
			got[1].Support.Series != "1.33" || got[1].Newer[0].Kind != inventory.UpdateLaterMinor {
			t.Errorf("got %+v", got)
		}
	})
}

func TestFlatcarsSupportIsNeverAssumed(t *testing.T) {
	streams, failure := mirror.Releases{Current: "4081.3.10", LTS: map[string]bool{"3510": false, "4081": true}}, errors.New("refused")
	for _, c := range []struct {
		channel, version string
		last             check
		stored           []string
		want             inventory.SupportState
	}{
		{"stable", "4593.2.5", check{Releases: mirror.Releases{Current: "4593.2.6"}}, nil, inventory.SupportActive},
		{"stable", "4593.2.5", check{Releases: mirror.Releases{Current: "4593.2.6"}, err: failure}, nil, inventory.SupportUnknown},
		{"stable", "4593.2.5", check{Releases: mirror.Releases{Current: "4757.2.0"}, err: failure}, nil, inventory.SupportEnded},
		{"stable", "4593.2.5", check{}, []string{"4593.2.6"}, inventory.SupportUnknown},
		{"stable", "4593.2.5", check{}, []string{"4757.2.0"}, inventory.SupportEnded},
		{"stable", "current", check{}, nil, inventory.SupportUnknown},
		{"beta", "4593.1.0", check{Releases: mirror.Releases{Current: "4593.1.0"}}, nil, inventory.SupportUnknown},
		{"lts", "4081.3.1", check{Releases: streams}, []string{"5000.3.0"}, inventory.SupportActive},
		{"lts", "4081.3.1", check{Releases: streams, err: failure}, nil, inventory.SupportUnknown},
		{"lts", "3510.3.8", check{Releases: streams}, nil, inventory.SupportEnded},
		{"lts", "3033.3.8", check{Releases: streams}, nil, inventory.SupportUnknown},
	} {
		if got := flatcarSupport(c.channel, c.version, c.last, c.stored); got.State != c.want {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}
