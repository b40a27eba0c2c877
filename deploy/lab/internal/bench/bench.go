// Package bench measures the daemon beside dnsmasq, Kea and nginx, under the
// same load in one run. deploy/lab/README.md gives the method.
package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/progress"
)

// A Plan is one run, as the lab passes it to itself in the sandbox.
type Plan struct {
	Pilotlight string
	Peers      Peers
	Names      []string // of the benchmarks to run
	Rounds     int
	Start      time.Time
}

type benchmark struct {
	name string
	run  func(*stage, context.Context) (Table, error)
}

var benchmarks = []benchmark{
	{"leases", (*stage).poolLeases},
	{"listed", (*stage).listedLeases},
	{"image", (*stage).image},
	{"script", (*stage).scripts},
	{"ignition", (*stage).ignitions},
	{"tftp", (*stage).tftp},
	{"requests", (*stage).requests},
	{"installs", (*stage).installs},
	{"streams", (*stage).streams},
	{"memory", (*stage).memory},
	{"bundle", (*stage).bundle},
}

// roundLimit bounds a server's start, or one turn of load.
const roundLimit = 2 * time.Minute

// Names lists the benchmarks.
func Names() (names []string) {
	for _, b := range benchmarks {
		names = append(names, b.name)
	}
	return names
}

// A stage is what one benchmark has to work with. All of it ends with the benchmark.
type stage struct {
	Plan
	number byte
	dir    string
	// Two daemons cannot share an interface.
	link, spare *link
	servers     []*server
}

// Run plays the plan in dir, and must be inside a sandbox. A benchmark that
// fails adds to the error instead of the table, and the others still run.
func (p Plan) Run(ctx context.Context, dir string) (Table, error) {
	if err := requireDisk(dir); err != nil {
		return nil, err
	}
	first, err := newLink(0)
	if err != nil {
		return nil, err
	}
	second, err := newLink(1)
	if err != nil {
		return nil, err
	}
	progress.Printf("%d cores; %s", runtime.NumCPU(), p.Peers.Versions)

	var table Table
	var failures []error
	for i, b := range benchmarks {
		if !slices.Contains(p.Names, b.name) {
			continue
		}
		progress.Printf("benchmark %s", b.name)
		s := &stage{Plan: p, number: byte(i + 1), dir: filepath.Join(dir, b.name), link: first, spare: second}
		rows, err := s.play(ctx, b)
		if ctx.Err() != nil {
			return table, errors.Join(append(failures, errors.New("interrupted"))...)
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", b.name, err))
			continue
		}
		table = append(table, rows...)
	}
	return table, errors.Join(failures...)
}

func (s *stage) play(ctx context.Context, b benchmark) (Table, error) {
	if err := os.Mkdir(s.dir, 0o755); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	rows, err := b.run(s, ctx)
	for _, server := range s.servers {
		server.stop()
	}
	return rows, errors.Join(err, os.RemoveAll(s.dir))
}

// requireDisk refuses a place where a sync costs nothing.
func requireDisk(dir string) error {
	var fs unix.Statfs_t
	if err := unix.Statfs(dir, &fs); err != nil {
		return err
	}
	if fs.Type == unix.TMPFS_MAGIC || fs.Type == unix.RAMFS_MAGIC {
		return fmt.Errorf("%s is in memory; set PILOTLIGHT_CACHE to a directory on a disk", filepath.Dir(dir))
	}
	return nil
}

// flush writes out what setting up left dirty, so that no server's sync pays for it.
func (s *stage) flush() error {
	dir, err := os.Open(s.dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	return unix.Syncfs(int(dir.Fd()))
}
