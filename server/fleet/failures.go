package fleet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/store"
)

// A task is something that the loop tries at every pass until it works.
type task struct {
	// machine is empty for the whole rack.
	machine string
	// failure says what it means that the task fails.
	failure string
}

type failure struct {
	reason string
	last   time.Time
}

// Failures are the tasks whose last try has failed.
type Failures struct {
	store *store.Store
	log   *slog.Logger

	mu     sync.Mutex
	byTask map[task]failure
}

// set records the result of a try, and reports whether the task has started or stopped failing.
func (f *Failures) set(t task, err error) (changed bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	_, failing := f.byTask[t]
	if err == nil {
		delete(f.byTask, t)
		return failing
	}
	reason, _, _ := strings.Cut(err.Error(), "\n")
	f.byTask[t] = failure{reason, time.Now()}
	return !failing
}

// ForgetBefore drops the tasks that are no longer tried.
func (f *Failures) ForgetBefore(t time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.DeleteFunc(f.byTask, func(_ task, latest failure) bool { return latest.last.Before(t) })
}

// Notices has a line for each kind of failure, however many machines share it.
func (f *Failures) Notices() (notices []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	machines := map[string][]string{}
	for t := range f.byTask {
		machines[t.failure] = append(machines[t.failure], t.machine)
	}
	for _, what := range slices.Sorted(maps.Keys(machines)) {
		first := slices.Min(machines[what])
		notice := strings.TrimPrefix(first+": "+what+": "+f.byTask[task{first, what}].reason, ": ")
		if more := len(machines[what]) - 1; more > 0 {
			notice += fmt.Sprintf(" (and %d more)", more)
		}
		notices = append(notices, notice)
	}
	return notices
}

// Report takes the result of each try at a task, for a machine or, with no name, for the rack. It writes to the log
// and the machine's timeline when the task starts to fail and when it recovers. The status shows the failure in between.
func (f *Failures) Report(machine, meaning string, err error) {
	t := task{machine, meaning}
	if errors.Is(err, context.Canceled) || !f.set(t, err) {
		return
	}
	message := "resolved: " + t.failure
	if err != nil {
		message = t.failure + ": " + err.Error()
		f.log.Error(t.failure, "component", "cluster", "machine", t.machine, "error", err)
	}
	if t.machine != "" {
		f.store.Note(t.machine, inventory.EventConfigured, message)
	} else if err == nil {
		f.log.Info(message, "component", "cluster")
	}
}
