package operatorapi

import (
	"slices"
	"sync"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/store"
)

const (
	// streamPause gathers a burst of changes into one event. A large rack takes longer to look at, and so is looked at less often.
	streamPause     = 250 * time.Millisecond
	pausePerMachine = 250 * time.Microsecond
	maxPause        = 3 * time.Second
	// streamTick notices what changes outside the store: deadlines, downloads and the cluster.
	streamTick = time.Second
)

// A feed looks at the rack once for all event streams.
type feed struct {
	mu     sync.Mutex
	latest snapshot
}

// A snapshot is the rack at one moment. Nothing that it refers to changes.
type snapshot struct {
	taken time.Time
	// changed is closed once the store has moved on.
	changed <-chan struct{}
	status  inventory.RackStatus
	roster  roster
}

// A roster is all machines. Each look at them has the next number, so a stream need remember only that, and the names.
type roster struct {
	number   uint64
	revision store.Revision
	taken    time.Time
	names    []string
	views    []inventory.MachineView
	// changedIn has, for each view, the number of the last roster in which it differed from the one before.
	changedIn []uint64
}

func (s snapshot) pause() time.Duration {
	return min(streamPause+pausePerMachine*time.Duration(len(s.roster.names)), maxPause)
}

// look returns a recent snapshot. A stream's first has every change that the store has had, and fresh times of last contact.
func (f *feed) look(a *API, first bool) snapshot {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !first && time.Since(f.latest.taken) < f.latest.pause() {
		return f.latest
	}
	r, revision := f.latest.roster, a.Store.Revision()
	f.latest = snapshot{taken: time.Now(), changed: a.Store.Changed(), status: a.Status(), roster: r}
	if revision != r.revision || first && time.Since(r.taken) > streamTick {
		f.latest.roster = r.followedBy(revision, a.Store.Views())
	}
	return f.latest
}

func (r roster) followedBy(revision store.Revision, views []inventory.MachineView) roster {
	next := roster{number: r.number + 1, revision: revision, taken: time.Now(), views: views, changedIn: make([]uint64, len(views))}
	if next.names = collect.Map(views, func(m inventory.MachineView) string { return m.Name }); slices.Equal(next.names, r.names) {
		next.names = r.names
	}
	places := make(map[string]int, len(r.names))
	for i, name := range r.names {
		places[name] = i
	}
	for i, name := range next.names {
		next.changedIn[i] = next.number
		if was, known := places[name]; known && views[i].SameAs(r.views[was]) {
			next.changedIn[i] = r.changedIn[was]
		}
	}
	return next
}
