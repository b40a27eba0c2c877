package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/pilotlight/pilotlight/boot/mirror"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/server/fleet"
)

const (
	// The daemon checks by itself after checkInterval or, if the last check failed, after retryInterval.
	checkInterval = 6 * time.Hour
	retryInterval = 15 * time.Minute
	// freshFor is how long a check, even a failed one, serves every reader.
	freshFor     = 5 * time.Minute
	checkTimeout = time.Minute
	// readerWait is how long a reader waits for a check, which then goes on without it.
	readerWait = 20 * time.Second
)

var components = []inventory.Component{inventory.ComponentFlatcar, inventory.ComponentKubernetes}

// Updates keeps track of the releases that are newer than the rack's.
type Updates struct {
	fetcher  *Fetcher
	checkers map[inventory.Component]*checker
}

// NewUpdates returns an Updates that asks nobody until it is run.
func NewUpdates(f *Fetcher) *Updates {
	u := &Updates{fetcher: f, checkers: map[inventory.Component]*checker{}}
	for _, c := range components {
		u.checkers[c] = &checker{Fetcher: f, component: c, ask: f.Mirror.NewerReleases, wake: fleet.NewSignal(), done: make(chan struct{})}
	}
	return u
}

// Run makes every request to the upstreams. Each component has its own loop, so that one that hangs holds up no other.
func (u *Updates) Run(ctx context.Context) error {
	var loops sync.WaitGroup
	for _, c := range u.checkers {
		loops.Go(func() { c.run(ctx) })
	}
	loops.Wait()
	return nil
}

// Fresh is [Updates.Known], after a bounded wait for a check if the last one is not fresh.
func (u *Updates) Fresh(ctx context.Context) []inventory.ComponentUpdates {
	ctx, cancel := context.WithTimeout(ctx, readerWait)
	defer cancel()
	var waits sync.WaitGroup
	for _, c := range u.checkers {
		waits.Go(func() { c.awaitFresh(ctx) })
	}
	waits.Wait()
	return u.Known()
}

// Known reports on each of the rack's components from the last checks. It neither waits nor asks.
func (u *Updates) Known() []inventory.ComponentUpdates {
	rack := u.fetcher.Store.Rack()
	reports := []inventory.ComponentUpdates{}
	for _, c := range components {
		if mirror.VersionOf(rack, c) != "" {
			last, _ := u.checkers[c].lastFor(rack)
			reports = append(reports, u.fetcher.report(rack, c, last))
		}
	}
	return reports
}

// check is the outcome of asking an upstream. The zero value stands for none.
type check struct {
	mirror.Releases
	query string
	err   error
	// triedAt is when it ended, and doneAt when the last one without an error did.
	triedAt, doneAt time.Time
	// running is true while the next one is under way.
	running bool
}

// checker asks one component's upstream.
type checker struct {
	*Fetcher
	component inventory.Component
	ask       func(context.Context, *inventory.Rack, inventory.Component) (mirror.Releases, error)
	wake      fleet.Signal

	mu   sync.Mutex
	last check
	// done is closed, and replaced, when a check ends.
	done chan struct{}
}

func (c *checker) mayAsk(rack *inventory.Rack) bool {
	version := mirror.VersionOf(rack, c.component)
	return !c.Mirror.Offline() && version != "" && version != inventory.CurrentVersion
}

// lastFor returns the last check, unless that was for other versions or upstreams.
func (c *checker) lastFor(rack *inventory.Rack) (last check, done <-chan struct{}) {
	query := c.Mirror.ReleaseQuery(rack, c.component)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.last.query != query {
		return check{query: query}, c.done
	}
	return c.last, c.done
}

func (c *checker) awaitFresh(ctx context.Context) {
	for {
		rack := c.Store.Rack()
		last, done := c.lastFor(rack)
		if !c.mayAsk(rack) || time.Since(last.triedAt) < freshFor {
			return
		}
		c.wake.Send()
		if !fleet.Await(ctx, done, nil) {
			return
		}
	}
}

func (c *checker) run(ctx context.Context) {
	for ctx.Err() == nil {
		rack, delay := c.Store.Rack(), checkInterval
		if c.mayAsk(rack) {
			last, _ := c.lastFor(rack)
			if time.Since(last.triedAt) >= freshFor {
				last = c.check(ctx, rack, last)
			}
			if last.err != nil {
				delay = retryInterval
			}
			delay -= time.Since(last.triedAt)
		}
		c.AwaitNewRack(ctx, rack, delay, c.wake)
	}
}

func (c *checker) check(ctx context.Context, rack *inventory.Rack, last check) check {
	c.mu.Lock()
	c.last = last
	c.last.running = true
	c.mu.Unlock()

	ctx, stop := c.whileSameUpstreams(ctx, rack)
	defer stop()
	limited, cancel := context.WithTimeoutCause(ctx, checkTimeout, fmt.Errorf("the check was not done within %s", checkTimeout))
	defer cancel()
	found, err := c.ask(limited, rack, c.component)

	next := check{Releases: found, query: last.query, triedAt: time.Now(), doneAt: time.Now()}
	if ctx.Err() != nil {
		next = last // It was called off, which says nothing of the upstream.
	} else if err != nil {
		next = last.failed(found, err)
		if last.err == nil {
			c.Log.Warn("cannot check for newer releases", "component", "updates", "of", c.component, "error", next.err)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.done)
	c.last, c.done = next, make(chan struct{})
	return next
}

// failed keeps what was found before, so that an upstream's bad hour hides no release and resets no alert.
func (c check) failed(partial mirror.Releases, err error) check {
	c.Newer, c.Current = collect.Sorted(slices.Concat(c.Newer, partial.Newer)), cmp.Or(partial.Current, c.Current)
	if len(partial.LTS) > 0 {
		c.LTS = partial.LTS
	}
	c.err, c.triedAt = errors.New(short(err)), time.Now()
	return c
}

// short bounds an error, which may quote an upstream.
func short(err error) string { return fmt.Sprintf("%.500s", err) }
