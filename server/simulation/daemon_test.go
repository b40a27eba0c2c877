package simulation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/server/fleet"
	"github.com/pilotlight/pilotlight/server/reconcile"
	"github.com/pilotlight/pilotlight/server/snapshots"
	"github.com/pilotlight/pilotlight/server/trust"
	"github.com/pilotlight/pilotlight/server/upkeep"
)

// A daemon is the product's own parts, joined as server/cluster.go joins them. The world calls them in turn, in
// place of their goroutines, so that a seed decides the order.
type daemon struct {
	*reconcile.Planner
	w      *world
	upkeep *upkeep.Upkeep
	build  int
	ctx    context.Context
	cancel func()
	// disk is the data directory as it was when the daemon was killed. What the daemon does after that is undone.
	disk map[string][]byte
	// writesLeft, if positive, counts down to a kill.
	writesLeft int

	calls []*call
	// seen is the store's last change that a pass was asked for.
	seen    <-chan struct{}
	passDue bool
	// A daemon that finds nothing to do rests longer and longer, as a slow one might, or waits would take all the run's time.
	rest      time.Duration
	restUntil time.Time
}

// A call is a request that the daemon holds. The agent may have given it up.
type call struct {
	*reconcile.Call
	m        *machine
	identity *identity
	asking   bool
	fresh    bool
}

var storeFiles = []string{"inventory.db", "inventory.db-leases"}

func (w *world) startDaemon() {
	d := &daemon{w: w, build: w.build, passDue: true}
	d.ctx, d.cancel = context.WithCancel(context.Background())
	log := slog.New(daemonLog{d: d})
	db, err := store.Open(filepath.Join(w.dir, storeFiles[0]), log)
	w.must(err)
	authority, err := trust.OpenAuthority(db)
	w.must(err)
	cluster := &fleet.Cluster{Keys: keys{d}, Kubernetes: kubernetes{d}, Etcd: etcdAPI{d}}
	f := fleet.New(db, assets{d}, func() (*fleet.Cluster, error) { return cluster, nil }, fmt.Sprint("v", d.build), log)
	d.upkeep = upkeep.New(f, platform{}, bmc{d}, snapshots.Store{Dir: filepath.Join(w.dir, "snapshots")})
	d.Planner = &reconcile.Planner{
		Loop: reconcile.NewLoop(f, d.upkeep, platform{}), Authority: authority, CheckUnused: d.checkUnused,
		Address: netip.MustParseAddrPort("192.0.2.1:8443"), StatusPage: func() string { return "" },
	}
	f.Describe = d.DescribeInstalled
	d.seen, w.daemon = db.Changed(), d
	w.logf("the daemon starts, as build %d", d.build)
}

func (d *daemon) crashed() bool { return d.disk != nil }

// up returns the daemon, if one can answer.
func (w *world) up() *daemon {
	if w.daemon == nil || w.daemon.crashed() {
		return nil
	}
	return w.daemon
}

// kill is kill -9, and can happen in the middle of anything.
func (d *daemon) kill() {
	if d.crashed() {
		return
	}
	w := d.w
	w.logf("fault: the daemon is killed")
	d.cancel()
	d.disk = map[string][]byte{}
	for _, name := range storeFiles {
		content, err := os.ReadFile(filepath.Join(w.dir, name))
		w.must(err)
		d.disk[name] = content
	}
	w.afterBetweenCalls(pick(w, w.seconds(1, 10), w.seconds(10, 120)), func() {
		d.stop()
		for name, content := range d.disk {
			w.must(os.WriteFile(filepath.Join(w.dir, name), content, 0o600))
		}
		w.startDaemon()
	})
}

func (d *daemon) stop() {
	d.cancel()
	d.w.must(d.Store.Close())
}

// work does what the daemon's goroutines would: it answers the agents, and makes a pass if one is due.
func (d *daemon) work() {
	for d.passDue = d.passDue && !d.crashed(); !d.crashed() && d.w.violation == ""; {
		changed := d.changed()
		if changed {
			d.passDue, d.rest = true, 0
			if soon := time.Now().Add(time.Second); soon.Before(d.restUntil) {
				d.restUntil = soon
			}
		}
		select {
		case <-d.Schedule.Pass.C:
			d.passDue = true
		default:
		}
		d.answer(d.ctx, func(c *call) bool { return c.fresh || changed && c.Report.Live })
		if !d.passDue || time.Now().Before(d.restUntil) {
			return
		}
		d.Pass(d.ctx)
		if upgrade := d.Store.Upgrade(); !d.crashed() && (upgrade.UnderWay() && upgrade.Snapshot == "" || d.w.chance(0.05)) {
			d.upkeep.Snapshots.TakeDue(d.ctx)
		}
		d.rest = min(2*d.rest+time.Second, 20*time.Second)
		d.passDue, d.restUntil = false, time.Now().Add(d.w.between(d.rest/2, d.rest))
		d.answer(d.ctx, func(*call) bool { return true })
	}
}

func (d *daemon) changed() bool {
	select {
	case <-d.seen:
		d.seen = d.Store.Changed()
		return true
	default:
		return false
	}
}

// answer asks the planner about the waiting calls for which due is true.
func (d *daemon) answer(ctx context.Context, due func(*call) bool) {
	for _, c := range slices.Clone(d.calls) {
		if c.asking || d.crashed() || !due(c) || !slices.Contains(d.calls, c) {
			continue
		}
		faults := d.w.faults
		c.asking, c.fresh = true, false
		step, err := c.Next(ctx)
		if c.asking = false; !d.crashed() && (err != nil || step.Kind != protocol.Idle) {
			d.hangUp(c)
			c.m.answered(c, step, err, faults == d.w.faults)
		}
	}
}

func (d *daemon) hangUp(c *call) {
	c.End()
	d.calls = slices.DeleteFunc(d.calls, func(other *call) bool { return other == c })
}

var errInjected = errors.New("the connection was reset")

// reach begins each of the daemon's calls to the outside. The call may fail, or be slow enough for other things to happen.
func (d *daemon) reach(ctx context.Context, to netip.Addr) error {
	// No two calls take the same time, so those that run side by side have a fixed order.
	time.Sleep(time.Duration(to.As16()[15]+1) * time.Microsecond)
	if w := d.w; !d.crashed() && !w.interrupting && w.faulty() && w.chance(w.faultRate/4) {
		w.interrupting = true
		defer func() { w.interrupting = false }()
		switch w.rng.IntN(12) {
		case 0:
			w.reached["crash-in-a-call"] = true
			d.kill()
		case 1:
			w.fault()
		case 2:
			w.command()
		case 3, 4:
			return errInjected
		default:
			time.Sleep(w.between(0, 1500*time.Millisecond))
			w.runEvents()
			brief, cancel := w.commandContext(d)
			defer cancel()
			d.answer(brief, func(*call) bool { return true })
		}
	}
	return cmp.Or(d.ctx.Err(), ctx.Err())
}

// lostReply ends a call that has had its effect.
func (d *daemon) lostReply() error {
	if d.w.goesWrong() {
		return errInjected
	}
	return nil
}

// daemonLog puts the timelines in the trace. The store logs an entry once it is committed, which is the moment for a kill.
type daemonLog struct {
	slog.Handler
	d *daemon
}

func (daemonLog) Enabled(context.Context, slog.Level) bool { return true }

func (l daemonLog) Handle(_ context.Context, r slog.Record) error {
	if w := l.d.w; w.traced && !l.d.crashed() {
		var about string
		r.Attrs(func(a slog.Attr) bool {
			about += a.Value.String() + " "
			return true
		})
		w.logf("    %s| %s", about, r.Message)
	}
	if l.d.writesLeft--; l.d.writesLeft == 0 {
		l.d.w.reached["crash-in-a-write"] = true
		l.d.kill()
	}
	return nil
}
