package mirror

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime"

	"github.com/pilotlight/pilotlight/boot/blobs"
	"github.com/pilotlight/pilotlight/inventory"
)

// Inspect returns the status that the rack's needs would have if the mirror were opened now.
// Unlike [Open] it writes nothing, so it is safe beside a daemon.
func Inspect(ctx context.Context, opts Options, rack *inventory.Rack) ([]inventory.AssetStatus, error) {
	opts.Log = slog.New(slog.DiscardHandler)
	store, err := blobs.Load(opts.Dir)
	m := &Mirror{opts: opts, store: store}
	if err := errors.Join(err, m.checkIPXEDir()); err != nil {
		return nil, err
	}
	// A bundle's build for the other architecture goes by the hash of this one.
	if own, err := os.Open(opts.Executable); err == nil {
		defer own.Close()
		b, err := blobs.Hash(own)
		if err != nil {
			return nil, err
		}
		m.agents = map[inventory.Arch]blobs.Blob{inventory.Arch(runtime.GOARCH): b}
	}
	m.readCharts(rack)
	// Open would copy these into the store.
	builds := map[string]bool{}
	for _, arch := range rack.Arches() {
		_, err := os.Stat(m.agentPath(arch))
		builds[m.agentNeed(arch).name] = err == nil
	}
	var statuses []inventory.AssetStatus
	for _, n := range m.needs(rack) {
		status := m.status(n)
		if builds[n.name] {
			status = inventory.AssetStatus{Name: n.name, Ready: true}
		} else if n.local && !status.Ready {
			// Only the operator can meet it, and all that its fetch does is say how.
			status.Failed, status.Message = true, fmt.Sprint(n.fetch(ctx))
		}
		statuses = append(statuses, status)
	}
	return statuses, nil
}
