// Package assets fetches, verifies, stores and serves the files, charts and
// container images that a rack needs.
package assets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"sync"

	"golang.org/x/sync/singleflight"

	"github.com/pilotlight/pilotlight/inventory"
)

// Options are the daemon's settings that bear on assets.
type Options struct {
	// Dir is where the mirror keeps its files.
	Dir string
	// Executable is the daemon's own binary.
	Executable string
	// IPXEDir, if set, is the only source of iPXE.
	IPXEDir string
	// Offline forbids contacting any upstream.
	Offline bool
	Charts  inventory.ChartReader
	Log     *slog.Logger
}

// Mirror is the appliance's copy of everything that machines download.
type Mirror struct {
	opts   Options
	store  *store
	client *http.Client
	// agents has the daemon's binary for each architecture that it was found for.
	agents map[inventory.Arch]blob
	// unfit says why one of those would not run.
	unfit map[inventory.Arch]string

	downloads singleflight.Group
	pulls     pulls
	// pruning is held for reading by whatever adds to the store.
	pruning sync.RWMutex
	// reading is held while charts are rendered.
	reading sync.Mutex
	served  sync.Map // SHA-256: time.Time

	mu sync.Mutex
	// progress says, by the name of a need, why it is not yet met.
	progress map[string]inventory.AssetStatus
	meters   map[string]*meter
	chartUse chartUse
	// logged holds the failures of the last pass, which are not logged again.
	logged []string
}

// need is something that a rack calls for, and that is either whole or missing.
type need struct {
	name string
	// field is the one in the rack file that calls for it.
	field string
	// keys are the names in the store that it consists of, and extras those that belong to it if they are there.
	keys, extras []string
	// met is set if having the keys is not the whole test.
	met func() bool
	// standIn, if set, reports whether something else serves meanwhile.
	standIn func() bool
	// leadsOn is true if other needs are known only once it is met.
	leadsOn bool
	// caveat is what to know of it although it is met.
	caveat string
	// canWait is true if no install needs it.
	canWait bool
	// probe fails if fetch would, as far as that can be told at once.
	fetch, probe func(context.Context) error
	// local is true if fetch can only say why it is missing. It then needs no probe.
	local bool
}

func (m *Mirror) meets(n need) bool {
	if n.met != nil {
		return n.met()
	}
	return m.has(n.keys...)
}

// Open opens the mirror and adds the daemon's own binary to it.
func Open(opts Options) (*Mirror, error) {
	store, err := openStore(opts.Dir)
	if err != nil {
		return nil, err
	}
	m := &Mirror{opts: opts, store: store, client: newClient(), progress: map[string]inventory.AssetStatus{}, meters: map[string]*meter{}}
	m.pulls.byKey = map[string]*pull{}
	if err := m.checkIPXEDir(); err != nil {
		return nil, err
	}
	if m.agents, err = m.addAgents(); err != nil {
		return nil, fmt.Errorf("store the agent: %w", err)
	}
	return m, nil
}

// needs lists what the rack calls for, in the order that a machine does.
func (m *Mirror) needs(rack *inventory.Rack) []need {
	var needs, updates []need
	for _, arch := range rack.Arches() {
		needs = append(needs, m.ipxeNeed(rack, arch), m.agentNeed(arch))
		if m.release(rack, arch).Version != inventory.CurrentVersion {
			needs, updates = append(needs, m.flatcarNeed(rack, arch)), append(updates, m.updateNeed(rack, arch))
		}
	}
	if rack.OS.Version == inventory.CurrentVersion && len(needs) > 0 {
		needs = append([]need{m.currentNeed(rack)}, needs...)
	}
	seen := map[string]bool{}
	for _, machine := range rack.Machines {
		for _, s := range sysextsOf(rack, machine) {
			if !seen[s.key()] {
				seen[s.key()], needs = true, append(needs, m.sysextNeed(rack, s))
			}
		}
	}
	for _, arch := range rack.Arches() {
		needs = slices.Concat(needs, m.imageNeeds(rack, arch, rack.Kubernetes.Images()), m.workloadNeeds(rack, arch, rack.Images))
	}
	return slices.Concat(needs, m.chartNeeds(rack), m.chartImageNeeds(rack), updates)
}

func (m *Mirror) installNeeds(rack *inventory.Rack, arch inventory.Arch) []need {
	if rack.OS.Version == inventory.CurrentVersion {
		// Until the rack itself has the number, an install would record none.
		waiting := m.currentNeed(rack)
		waiting.met = func() bool { return false }
		return []need{waiting}
	}
	return []need{m.agentNeed(arch), m.flatcarNeed(rack, arch)}
}

// Sync tries once to fetch whatever the rack lacks, and reports whether
// nothing is missing now.
func (m *Mirror) Sync(ctx context.Context, rack *inventory.Rack) (complete bool) {
	tried := map[string]bool{}
	var failures []string
	m.dropBrokenImages()
	// A version or a chart that arrives in one pass calls for more in the next.
	for _, last := range []bool{false, false, true} {
		m.readCharts(rack)
		needs := slices.DeleteFunc(m.needs(rack), func(n need) bool { return n.canWait && !last })
		failures = m.meetAll(ctx, needs, tried, failures)
	}
	m.logged = failures
	return len(failures) == 0 && ctx.Err() == nil
}

// Requeue forgets why needs have failed, so that what is shown from now on is news.
func (m *Mirror) Requeue() {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.progress, func(_ string, status inventory.AssetStatus) bool { return status.Failed })
}

// meetAll tries each need that has not been tried, and adds to failures.
func (m *Mirror) meetAll(ctx context.Context, needs []need, tried map[string]bool, failures []string) []string {
	for _, n := range needs {
		if tried[n.name] || m.meets(n) {
			continue
		}
		tried[n.name] = true
		err := m.meet(ctx, n)
		if ctx.Err() != nil {
			return failures
		}
		if err == nil {
			m.setProgress(inventory.AssetStatus{Name: n.name, Message: "queued"}) // For if it is ever lost.
			m.opts.Log.Info("verified and stored", "asset", n.name)
			continue
		}
		// Many needs can share one dead upstream, which deserves one message.
		if unreachable, ok := errors.AsType[*unreachableError](err); ok {
			err = unreachable
		}
		m.setProgress(inventory.AssetStatus{Name: n.name, Failed: true, Message: err.Error()})
		if !slices.Contains(failures, err.Error()) && !slices.Contains(m.logged, err.Error()) {
			m.opts.Log.Error(err.Error(), "asset", n.name)
		}
		failures = append(failures, err.Error())
	}
	return failures
}

func (m *Mirror) meet(ctx context.Context, n need) error {
	if m.opts.Offline && !n.local {
		return errOffline
	}
	m.setProgress(inventory.AssetStatus{Name: n.name, Message: "being fetched"})
	m.pruning.RLock()
	defer m.pruning.RUnlock()
	bytes := new(meter)
	m.mu.Lock()
	m.meters[n.name] = bytes
	m.mu.Unlock()
	return n.fetch(bytes.attach(ctx))
}

func (m *Mirror) setProgress(status inventory.AssetStatus) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.progress[status.Name] = status
}

func (m *Mirror) status(n need) inventory.AssetStatus {
	if m.meets(n) {
		return inventory.AssetStatus{Name: n.name, Ready: true, Message: n.caveat}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	status := cmp.Or(m.progress[n.name], inventory.AssetStatus{Name: n.name, Message: "queued"})
	if bytes := m.meters[n.name]; bytes != nil && !status.Failed {
		status.DoneBytes, status.TotalBytes = bytes.done.Load(), bytes.total.Load()
	}
	return status
}

// Status says how each of the rack's needs stands.
func (m *Mirror) Status(rack *inventory.Rack) []inventory.AssetStatus {
	statuses := []inventory.AssetStatus{}
	for _, n := range m.needs(rack) {
		statuses = append(statuses, m.status(n))
	}
	if m.hasUnreadCharts(rack) {
		statuses = append(statuses, inventory.AssetStatus{Name: "the images that the charts name", Message: "being looked up"})
	}
	return statuses
}

// List is [Mirror.Status] with the size of what is stored, which takes reading manifests.
func (m *Mirror) List(rack *inventory.Rack) []inventory.AssetStatus {
	m.readCharts(rack)
	statuses := []inventory.AssetStatus{}
	for _, n := range m.needs(rack) {
		status, blobs := m.status(n), map[string]blob{}
		for _, key := range n.keys {
			b, _ := m.store.lookup(key)
			shelf(m.store.open).reach(blobs, b)
		}
		for _, b := range blobs {
			status.StoredBytes += b.Size
		}
		statuses = append(statuses, status)
	}
	return statuses
}

// require names the first need that is not met.
func (m *Mirror) require(needs []need) error {
	for _, n := range needs {
		if status := m.status(n); !status.Ready {
			return fmt.Errorf("waiting for %s: %s", status.Name, status.Message)
		}
	}
	return nil
}

// Payload returns what a machine needs to boot live and write its disk, or says what is missing.
func (m *Mirror) Payload(rack *inventory.Rack, arch inventory.Arch) (inventory.Payload, error) {
	if err := m.require(m.installNeeds(rack, arch)); err != nil {
		return inventory.Payload{}, err
	}
	release := releaseOf(rack, arch)
	return inventory.Payload{
		Kernel: m.asset(release.key(kernelFile), kernelFile),
		Initrd: m.asset(release.key(initrdFile), initrdFile),
		Image:  m.asset(release.key(imageFile), imageFile),
		Agent:  m.agent(arch).asset("pilotlight"),
	}, nil
}

// Update returns the payload that takes an installed machine to the rack's release, or says why it is missing.
func (m *Mirror) Update(rack *inventory.Rack, arch inventory.Arch) (inventory.Asset, error) {
	n := m.updateNeed(rack, arch)
	return m.asset(n.keys[0], updateFile), m.require([]need{n})
}

// Agent returns the daemon's own build for an architecture, or says why it is missing.
func (m *Mirror) Agent(arch inventory.Arch) (inventory.Asset, error) {
	return m.agent(arch).asset("pilotlight"), m.require([]need{m.agentNeed(arch)})
}

// Sysexts returns a machine's system extensions, or says which is missing.
func (m *Mirror) Sysexts(rack *inventory.Rack, machine inventory.Machine) (sysexts []inventory.Sysext, err error) {
	for _, s := range sysextsOf(rack, machine) {
		if err := m.require([]need{m.sysextNeed(rack, s)}); err != nil {
			return nil, err
		}
		sysexts = append(sysexts, inventory.Sysext{Extension: s.name, Asset: m.asset(s.key(), s.file())})
	}
	return sysexts, nil
}

// SysextsByName is [Mirror.Sysexts] without a mirror: the assets have names only.
func SysextsByName(rack *inventory.Rack, machine inventory.Machine) (sysexts []inventory.Sysext) {
	for _, s := range sysextsOf(rack, machine) {
		sysexts = append(sysexts, inventory.Sysext{Extension: s.name, Asset: inventory.Asset{Name: s.file()}})
	}
	return sysexts
}

// RequireImages says which of kubeadm's images is still missing, if any.
func (m *Mirror) RequireImages(rack *inventory.Rack, arch inventory.Arch) error {
	return m.require(m.imageNeeds(rack, arch, rack.Kubernetes.Images()))
}

func (m *Mirror) has(keys ...string) bool {
	return !slices.ContainsFunc(keys, func(key string) bool {
		_, found := m.store.lookup(key)
		return !found
	})
}

func (m *Mirror) asset(key, name string) inventory.Asset {
	b, _ := m.store.lookup(key)
	return b.asset(name)
}

func (b blob) asset(name string) inventory.Asset {
	return inventory.Asset{Name: name, SHA256: b.SHA256, Size: b.Size}
}
