package mirror

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/pilotlight/pilotlight/boot/blobs"
	"github.com/pilotlight/pilotlight/boot/download"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

// Sync tries once to fetch whatever the rack lacks, and reports whether
// nothing is missing now.
func (m *Mirror) Sync(ctx context.Context, rack *inventory.Rack) (complete bool) {
	ctx = download.Trusting(ctx, rack.TrustedCAs)
	tried := map[string]bool{}
	var failures []string
	m.announce() // A bundle may have been imported, or a damaged file removed.
	m.dropBrokenImages()
	m.classifyOffline(ctx, rack)
	m.refreshTags(ctx, rack)
	// A version or a chart that arrives in one pass calls for more in the next.
	for _, last := range []bool{false, false, true} {
		m.readCharts(rack)
		needs := slices.DeleteFunc(m.needs(rack), func(n need) bool { return n.canWait && !last })
		failures = m.meetAll(ctx, needs, tried, failures)
	}
	m.logged = failures
	m.meetOptional(ctx, rack)
	return len(failures) == 0 && ctx.Err() == nil
}

// Requeue forgets why needs have failed, so that what is shown from now on is news.
func (m *Mirror) Requeue() {
	m.attempts.Clear()
	m.nearest.RemoveAll(func(any) bool { return true })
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
			m.announce()
			continue
		}
		// Many needs can share one dead upstream, which deserves one message.
		if unreachable, ok := errors.AsType[*download.UnreachableError](err); ok {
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
	if err := n.refusal(); err != nil {
		return err
	}
	if m.opts.Offline && !n.local {
		return errOffline
	}
	m.setProgress(inventory.AssetStatus{Name: n.name, Message: "being fetched"})
	m.pruning.RLock()
	defer m.pruning.RUnlock()
	meter := new(download.Meter)
	m.mu.Lock()
	m.meters[n.name] = meter
	m.mu.Unlock()
	if err := n.fetch(meter.Attach(ctx)); err != nil {
		return err
	}
	return n.refusal()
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
	if err := n.refusal(); err != nil {
		return inventory.AssetStatus{Name: n.name, Failed: true, Message: err.Error()}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	status := cmp.Or(m.progress[n.name], inventory.AssetStatus{Name: n.name, Message: "queued"})
	if meter := m.meters[n.name]; meter != nil && !status.Failed {
		status.DoneBytes, status.TotalBytes = meter.Progress()
	}
	return status
}

// Status returns the status of each of the rack's needs.
func (m *Mirror) Status(rack *inventory.Rack) []inventory.AssetStatus {
	return m.statuses(rack, m.status)
}

func (m *Mirror) statuses(rack *inventory.Rack, describe func(need) inventory.AssetStatus) []inventory.AssetStatus {
	statuses := append([]inventory.AssetStatus{}, collect.Map(m.needs(rack), describe)...)
	for _, n := range m.unpackNeeds(rack) {
		status := describe(n)
		status.Derived = true
		statuses = append(statuses, status)
	}
	if m.hasUnreadCharts(rack) {
		statuses = append(statuses, inventory.AssetStatus{Name: "the images that the charts name", Message: "being looked up"})
	}
	if refresh := m.lastRefresh(); refresh.asked != refresh.done && len(m.storedTags(rack)) > 0 {
		statuses = append(statuses, refreshing)
	}
	return statuses
}

// List is [Mirror.Status] with the size of what is stored, which takes reading manifests.
func (m *Mirror) List(rack *inventory.Rack) []inventory.AssetStatus {
	m.readCharts(rack)
	return m.statuses(rack, func(n need) inventory.AssetStatus {
		status, parts := m.status(n), map[string]blobs.Blob{}
		for _, key := range n.keys {
			b, _ := m.store.Lookup(key)
			m.store.Collect(parts, b)
		}
		for _, b := range parts {
			status.StoredBytes += b.Size
		}
		return status
	})
}
