// Package support writes the support bundle: an archive of the rack's state and logs, with the secrets masked.
package support

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/platform/kube"
	"github.com/pilotlight/pilotlight/server/logs"
	"github.com/pilotlight/pilotlight/server/upkeep"
)

// ErrBusy refuses a second bundle, which keeps the daemon's memory bounded.
var ErrBusy = errors.New("another support bundle is being written; try again when that is done")

// A Bundler writes support bundles, one at a time.
type Bundler struct {
	Store        *store.Store
	Cluster      *kube.Connection
	Upkeep       *upkeep.Upkeep
	Logs         *logs.Relay
	DaemonLog    *logs.Tail
	Status       func() inventory.RackStatus
	Certificates func() []inventory.Certificate
	Version      string
	// ChartToken and AdminTokenFile are the secrets that the store does not have.
	ChartToken, AdminTokenFile string

	writing sync.Mutex
}

// Write sends a gzipped tar to out. A part that cannot be had is no error, and is named in the archive's index.
// The request's machines must be known to the store.
func (b *Bundler) Write(ctx context.Context, out io.Writer, request inventory.SupportRequest) error {
	now, since := time.Now().UTC().Truncate(time.Second), cmp.Or(request.Since, inventory.DefaultSupportSince)
	start, err := inventory.LogQuery{Since: since}.Start(now)
	if err != nil {
		return err
	}
	if !b.writing.TryLock() {
		return ErrBusy
	}
	defer b.writing.Unlock()
	rack, views := b.Store.Rack(), b.Store.Views()
	scrub, err := b.knownSecrets(rack)
	if err != nil {
		return fmt.Errorf("cannot read the secrets that are to be masked: %w", err)
	}
	chosen := collect.Unique(request.Machines)
	if len(chosen) == 0 {
		chosen = defaultMachines(views)
	}

	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	a := newArchive(out, inventory.SupportIndex{Rack: rack.Name, Created: now, Since: since, Machines: chosen}, scrub, abort)
	if scrub.skippedTexts > 0 {
		a.addFailure("masking of the longest snippets", fmt.Errorf("the rack has over %d MiB of them, so a log that quotes the longest %d is not fully masked",
			maxFreeTextBytes>>20, scrub.skippedTexts))
	}
	var remote sync.WaitGroup
	remote.Go(func() { b.addCluster(ctx, a, rack, start) })
	remote.Go(func() { b.addJournals(ctx, a, chosen, since) })
	b.addAppliance(a, rack, views)
	b.addMachines(ctx, a, views)
	remote.Wait()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return a.close()
}

type versions struct {
	Daemon string `json:"daemon"`
	Go     string `json:"go"`
	Arch   string `json:"arch"`
	// Machines has what each last reported, by name.
	Machines map[string]machineVersions `json:"machines"`
}

type machineVersions struct {
	Agent string `json:"agent,omitempty"`
	inventory.Versions
	Etcd string `json:"etcd,omitempty"`
}

func (b *Bundler) addAppliance(a *archive, rack *inventory.Rack, views []inventory.MachineView) {
	if rack.Name == "" {
		a.addFailure("rack.json", errors.New("the daemon has no rack yet"))
	} else {
		shown, _ := rack.WithoutFreeText()
		a.addJSON("rack.json", shown, false, nil)
	}
	running := versions{b.Version, runtime.Version(), runtime.GOARCH, map[string]machineVersions{}}
	for _, m := range views {
		running.Machines[m.Name] = machineVersions{m.Status.AgentVersion, m.Status.Running, b.Store.State(m.Name).EtcdVersion}
	}
	a.addJSON("versions.json", running, false, nil)
	a.addJSON("status.json", b.Status(), false, nil)
	a.addJSON("leases.json", b.Store.Leases(), false, nil)
	a.addJSON("certificates.json", b.Certificates(), false, nil)
	a.addJSON("upgrade.json", b.Upkeep.Upgrades.Status(), false, nil)
	a.addJSON("reboot.json", b.Upkeep.Reboots.Status(), false, nil)
	text, truncated := b.DaemonLog.Text()
	a.addText("daemon.log", text, truncated, nil)
}

func (b *Bundler) addMachines(ctx context.Context, a *archive, views []inventory.MachineView) {
	for _, m := range views {
		if ctx.Err() != nil {
			return
		}
		shown := m.Redacted() // Its settings are in the rack.
		shown.Status.Unconfigured = m.Status.Unconfigured
		a.addJSON(machineFile(m.Name, "machine.json"), shown, false, nil)
		timeline, err := b.Store.Timeline(m.Name)
		a.addJSON(machineFile(m.Name, "timeline.json"), append([]inventory.Entry{}, timeline...), false, err)
	}
}

func machineFile(machine, file string) string { return "machines/" + machine + "/" + file }
