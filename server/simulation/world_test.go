package simulation

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sort"
	"testing"
	"testing/synctest"
	"time"
)

// scratch is where the data directories go. If it is empty, that is the system's temporary directory.
var scratch string

// timeToConverge is ample for every timeout in the product to pass several times.
const timeToConverge = 6 * time.Hour

// A world is one run: a rack, its cluster, a daemon, and an operator.
type world struct {
	t     *testing.T
	rng   *rand.Rand
	began time.Time
	dir   string
	// events are in the order of their times.
	events []event

	rack     rackFile
	machines []*machine
	etcds    []*etcd
	// snapshots has the content of each that was ever taken. A snapshot's file holds its index.
	snapshots []*objects
	// daemon is nil while none runs. build is that of the next to start.
	daemon *daemon
	build  int
	keys   int

	// faultRate is the chance that a step or a call goes wrong, until faultsEnd.
	faultRate float64
	faultsEnd time.Time
	// faults counts them, so that a check can tell whether one has come between a decision and its effect.
	faults int
	// ambushes is how many more faults or commands may be aimed at a busy machine.
	ambushes int
	// interrupting is true while something else happens in the middle of a call of the daemon's.
	interrupting bool

	// hasSnapshot and upgradedKubernetes are what the operator has done.
	hasSnapshot, upgradedKubernetes bool

	violation string
	converged bool
	reached   map[string]bool
	traced    bool
	trace     []string
}

type event struct {
	at time.Time
	do func()
	// betweenCalls keeps the event from interrupting the daemon.
	betweenCalls bool
}

func newWorld(t *testing.T, seed uint64, traced bool) *world {
	w := &world{t: t, rng: rand.New(rand.NewPCG(seed, 0)), began: time.Now(), traced: traced, reached: map[string]bool{}}
	var err error
	w.dir, err = os.MkdirTemp(scratch, "")
	w.must(err)
	w.faultRate, w.faultsEnd = pick(w, 0, 0.02, 0.05, 0.15), w.began.Add(w.between(8*time.Minute, 25*time.Minute))
	w.chooseRack()
	return w
}

func (w *world) close() {
	if w.daemon != nil {
		w.daemon.stop()
	}
	time.Sleep(time.Minute) // for the BMCs' calls to end
	w.must(os.RemoveAll(w.dir))
}

func (w *world) run() {
	w.startDaemon()
	w.must(w.apply(w.rack))
	for _, m := range w.machines {
		w.after(w.between(0, time.Minute), m.powerOn)
	}
	w.scheduleFaults()
	w.scheduleOperator()
	for w.violation == "" && !w.converged {
		w.sleep()
		w.runEvents()
		if w.daemon != nil {
			w.daemon.work()
		}
		w.checkOneCluster()
	}
}

// sleep returns at the next event, or when the daemon's own timer asks for a pass.
func (w *world) sleep() {
	next, d := w.events[0].at, w.daemon
	var passTimer <-chan time.Time
	if d != nil && d.passDue && d.restUntil.Before(next) {
		next = d.restUntil
	} else if d != nil && !d.passDue {
		passTimer = d.Schedule.Pass.C
	}
	select {
	case <-time.After(time.Until(next)):
	case <-passTimer:
		d.passDue = true
	}
	synctest.Wait()
}

func (w *world) runEvents() {
	for w.violation == "" {
		i := slices.IndexFunc(w.events, func(e event) bool { return !e.betweenCalls || !w.interrupting })
		if i < 0 || w.events[i].at.After(time.Now()) {
			return
		}
		do := w.events[i].do
		w.events = slices.Delete(w.events, i, i+1)
		do()
	}
}

func (w *world) schedule(e event) {
	i := sort.Search(len(w.events), func(i int) bool { return w.events[i].at.After(e.at) })
	w.events = slices.Insert(w.events, i, e)
}

func (w *world) after(delay time.Duration, do func()) {
	w.schedule(event{at: time.Now().Add(delay), do: do})
}

func (w *world) afterBetweenCalls(delay time.Duration, do func()) {
	w.schedule(event{at: time.Now().Add(delay), do: do, betweenCalls: true})
}

func (w *world) between(least, most time.Duration) time.Duration {
	return least + time.Duration(w.rng.Int64N(int64(most-least)))
}

func (w *world) seconds(least, most time.Duration) time.Duration {
	return w.between(least*time.Second, most*time.Second)
}

func (w *world) chance(p float64) bool { return w.rng.Float64() < p }

func pick[T any](w *world, options ...T) T { return options[w.rng.IntN(len(options))] }

func (w *world) faulty() bool { return time.Now().Before(w.faultsEnd) }

// goesWrong decides whether one step or call fails.
func (w *world) goesWrong() bool { return w.faulty() && w.chance(w.faultRate) }

func (w *world) logf(format string, args ...any) {
	if w.traced && w.violation == "" {
		w.trace = append(w.trace, fmt.Sprintf("%9.3f  ", time.Since(w.began).Seconds())+fmt.Sprintf(format, args...))
	}
}

// violate ends the run.
func (w *world) violate(format string, args ...any) {
	w.logf("VIOLATION: "+format, args...)
	w.violation = cmp.Or(w.violation, fmt.Sprintf(format, args...))
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// which lists the machines for which matches is true.
func (w *world) which(matches func(*machine) bool) []*machine {
	return slices.DeleteFunc(slices.Clone(w.machines), func(m *machine) bool { return !matches(m) })
}

func (w *world) any(matches func(*machine) bool) bool {
	return slices.ContainsFunc(w.machines, matches)
}
