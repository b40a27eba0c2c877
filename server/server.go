// Package server joins the parts into the daemon. It also has the commands that need several of them: doctor, render and bundle.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"
	"golang.org/x/sync/errgroup"

	"github.com/pilotlight/pilotlight/boot/mirror"
	"github.com/pilotlight/pilotlight/ignition"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/platform/helm"
	"github.com/pilotlight/pilotlight/platform/kube"
	"github.com/pilotlight/pilotlight/server/backup"
	"github.com/pilotlight/pilotlight/server/fetch"
	"github.com/pilotlight/pilotlight/server/fleet"
	"github.com/pilotlight/pilotlight/server/logs"
	"github.com/pilotlight/pilotlight/server/power"
	"github.com/pilotlight/pilotlight/server/push"
	"github.com/pilotlight/pilotlight/server/reconcile"
	"github.com/pilotlight/pilotlight/server/trust"
	"github.com/pilotlight/pilotlight/server/upkeep"
)

// Options configure the daemon.
type Options struct {
	DataDir string
	// Interface is where machines are answered. If it is empty, none is.
	Interface string
	// Address, if set, is the one of the interface's that machines are told to call.
	Address netip.Addr
	// RackFile, if set, replaces the stored rack at the start, unless it is as it was at the last one.
	RackFile string
	// Prune lets RackFile drop installed machines that are not retired.
	Prune bool
	// Listen is the operator API's address. It has TLS unless it is loopback.
	Listen  string
	IPXEDir string
	// PKIDir, if set, holds the authorities that a new cluster is to have.
	PKIDir string
	// Offline forbids contacting any upstream.
	Offline bool
	Version string
	Log     *slog.Logger
}

// daemon is the parts that the listeners share.
type daemon struct {
	Options
	store     *store.Store
	authority *trust.Authority
	assets    *mirror.Mirror
	cluster   *kube.Connection
	power     *power.Controller
	fetcher   *fetch.Fetcher
	updates   *fetch.Updates
	pusher    *push.Pusher
	upkeep    *upkeep.Upkeep
	planner   *reconcile.Planner
	logs      *logs.Relay
	recentLog *logs.Tail
	drops     drops
	ports     *machinePorts
	// statusPage says where that is, to someone at a machine's console.
	statusPage string
	notice     notice
	faults     storedFaults
	// ofMachines is the part of the status that takes a look at each of them.
	ofMachines store.Memo[inventory.RackStatus]
	applying   sync.Mutex

	// start runs a part until it is stopped. When one fails, all stop.
	start func(part) (stop func())
	// parts are those to start once nothing else can fail.
	parts   []part
	closers []func()
}

type part func(context.Context) error

func (d *daemon) close() {
	for _, release := range slices.Backward(d.closers) {
		release()
	}
}

// Run serves until ctx ends. If it cannot start, the stored rack is unchanged.
func Run(ctx context.Context, opts Options) (err error) {
	d := &daemon{Options: opts, drops: drops{byProtocol: map[string]uint64{}}}
	d.Log, d.recentLog = logs.KeepRecent(cmp.Or(d.Log, slog.Default()))
	addrs, err := d.interfaceAddresses()
	if err != nil {
		return err
	}
	if d.PKIDir != "" {
		if _, err := kube.NewKeys(d.PKIDir); err != nil {
			return err
		}
	}
	file, err := d.open(addrs)
	defer d.close()
	if err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	d.start = starter(ctx, group)
	if err := d.assemble(d.ifChanged(file), addrs); err != nil {
		return err
	}
	for _, part := range append(d.parts, d.reportToSystemd) {
		d.start(part)
	}
	return group.Wait()
}

func starter(ctx context.Context, group *errgroup.Group) func(part) func() {
	return func(run part) (stop func()) {
		ctx, cancel := context.WithCancel(ctx)
		done := make(chan struct{})
		group.Go(func() error {
			defer close(done)
			return run(ctx)
		})
		return func() {
			cancel()
			<-done
		}
	}
}

// open opens the store, and reads the rack file if there is one.
func (d *daemon) open(addrs []netip.Addr) (file *inventory.RackFile, err error) {
	fits, apart := fitsInterface(d.Interface, addrs), helm.CheckApplianceAddresses(addrs)
	if d.RackFile != "" {
		file, err = ReadRackFile(d.RackFile, fits, apart)
	}
	// A stored rack may excuse the faults. Without one, no data directory is made for a bad file.
	_, faulty := errors.AsType[inventory.Problems](err)
	stored, _ := os.ReadDir(d.DataDir)
	if err != nil && (!faulty || len(stored) == 0) {
		return nil, err
	}
	if openErr := d.openStore(); openErr != nil {
		return nil, cmp.Or(err, openErr)
	}
	d.closers = append(d.closers, func() { d.store.Close() })
	if !faulty {
		return file, nil
	}
	if file, err = d.store.ReadRackFile(d.RackFile, append([]inventory.Check{apart}, RackChecks...)...); err != nil {
		return nil, err
	}
	if misfits := fits(file.Rack); len(misfits) > 0 {
		return nil, file.Locate(misfits)
	}
	return file, nil
}

func (d *daemon) openStore() (err error) {
	if err := os.MkdirAll(d.DataDir, 0o700); err != nil {
		return fmt.Errorf("%w; run as root, or choose another --data-dir", err)
	}
	release, err := backup.Settle(d.DataDir)
	if err != nil {
		return err
	}
	defer release()
	if d.store, err = store.Open(filepath.Join(d.DataDir, "inventory.db"), d.Log); err == nil {
		d.store.ReadSnippets = ignition.SnippetParts
	}
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w; run as its owner, or choose another --data-dir", err)
	}
	return err
}

// assemble makes every part ready to run. The rack file is applied last, when
// nothing else can fail.
func (d *daemon) assemble(file *inventory.RackFile, addrs []netip.Addr) (err error) {
	rack := d.store.Rack()
	if file != nil {
		rack = file.Rack
	} else if problems := fitsInterface(d.Interface, addrs)(rack); len(problems) > 0 {
		return fmt.Errorf("the stored rack does not fit --interface:\n%w", inventory.Problems(problems))
	}
	if d.authority, err = trust.OpenAuthority(d.store); err != nil {
		return err
	}
	if d.assets, err = openAssets(filepath.Join(d.DataDir, "assets"), d.Options); err != nil {
		return err
	}
	d.assembleCluster()
	d.logs = logs.New(d.store)
	d.parts = append(d.parts, d.logFaults, d.watchDisk)

	if d.Interface != "" {
		if err := d.listenForMachines(rack, d.preferKnown(addrs)); err != nil {
			return err
		}
	}
	opened, err := d.ports.open(rack)
	if err != nil {
		return err
	}
	d.closers = append(d.closers, opened.Close)
	if err := d.listenForOperators(); err != nil {
		return err
	}
	if file != nil {
		if err := d.applyFile(file); err != nil {
			return err
		}
	}
	if d.ports != nil {
		if err := d.store.Advertise(d.address()); err != nil { // A full disk stops no start.
			d.Log.Error("cannot record the appliance's advertised address", "error", err)
		}
	}
	d.ports.serve(opened, rack.Network)
	return nil
}

// reportToSystemd says that every port is open, and then that the daemon is alive.
// Outside a unit of Type=notify it does nothing.
func (d *daemon) reportToSystemd(ctx context.Context) error {
	tell := func(state string) {
		if _, err := systemd.SdNotify(false, state); err != nil {
			d.Log.Warn("cannot report to systemd", "component", "systemd", "error", err)
		}
	}
	tell(systemd.SdNotifyReady)
	defer tell(systemd.SdNotifyStopping)

	limit, _ := systemd.SdWatchdogEnabled(false) // It is zero if there is no watchdog, which never ticks.
	for due := time.Tick(limit / 4); fleet.Await(ctx, nil, due); {
		d.store.Ping()
		tell(systemd.SdNotifyWatchdog)
	}
	return nil
}
