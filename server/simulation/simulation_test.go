//go:build !race

// Package simulation runs the real planner, upkeep and store against modelled machines, Kubernetes and etcd, on a
// virtual clock. A seed picks the rack, the operator's commands and the faults, and the same seed gives the same run.
//
// One goroutine runs at a time, so the race detector could find nothing here, and would only make it slow.
package simulation

import (
	"flag"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seedCount = flag.Uint64("seeds", 500, "how many seeds to run; with 1, the trace is printed")
)

func TestMain(m *testing.M) {
	// On a disk, the store's syncs would take all the time.
	if dir, err := os.MkdirTemp("/dev/shm", "pilotlight-simulation-"); err == nil {
		scratch = dir
		defer os.RemoveAll(dir)
	}
	debug.SetGCPercent(1000)
	m.Run()
}

func simulate(t *testing.T, seed uint64, traced bool) (w *world) {
	synctest.Test(t, func(t *testing.T) {
		w = newWorld(t, seed, traced)
		defer w.close()
		w.run()
	})
	return w
}

func TestEveryRackStaysSafeAndConverges(t *testing.T) {
	var next, failures atomic.Uint64
	var reached sync.Map
	t.Run("seeds", func(t *testing.T) {
		for range runtime.GOMAXPROCS(0) {
			t.Run("", func(t *testing.T) {
				t.Parallel()
				for i := next.Add(1) - 1; i < *seedCount && failures.Load() < 20; i = next.Add(1) - 1 {
					seed := *firstSeed + i
					w := simulate(t, seed, *seedCount == 1)
					for what := range w.reached {
						reached.Store(what, true)
					}
					if *seedCount == 1 || w.violation != "" && failures.Add(1) == 1 {
						t.Log(strings.Join(simulate(t, seed, true).trace, "\n"))
					}
					if w.violation != "" {
						t.Errorf("seed %d: %s\nreplay: go test -v ./server/simulation -run EveryRack -seeds 1 -seed %[1]d", seed, w.violation)
					}
				}
			})
		}
	})
	// A simulation that never gets to the dangerous parts would pass too.
	for _, what := range mustReach {
		if _, found := reached.Load(what); !found && *firstSeed == 1 && *seedCount >= 500 && !t.Failed() {
			t.Errorf("no seed has reached %q", what)
		}
	}
}

var mustReach = strings.Fields(`
	install erase etcd init found-together found-again join leave yield fence
	replace-agent upgrade-etcd upgrade-node update-os restart refresh repoint stage-restore stop-for-restore start-restored
	converge converge-quietly reconfigure upload encrypt network-reverted flag-reverted
	reboot-done reboot-halted off-in-maintenance core-off-in-maintenance wiped end-wipe
	upgrade-done upgrade-halted restore-without crash-in-a-call crash-in-a-write impostor`)

func TestASeedReplaysExactly(t *testing.T) {
	for seed := range uint64(10) {
		first, second := simulate(t, seed, true).trace, simulate(t, seed, true).trace
		for i := range max(len(first), len(second)) {
			if i >= len(first) || i >= len(second) || first[i] != second[i] {
				t.Fatalf("seed %d differs after %s", seed, first[i-1])
			}
		}
	}
}
