package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/client-go/util/workqueue"

	"github.com/pilotlight/pilotlight/boot/download"
	"github.com/pilotlight/pilotlight/inventory"
)

const parallelProbes = 8

var errOffline = errors.New("not stored, and --offline forbids fetching it; import a bundle that has it")

// Preflight warns of what the rack needs and cannot have. It asks the upstreams
// whether they have what is missing, and stores nothing.
func (m *Mirror) Preflight(ctx context.Context, rack *inventory.Rack) (warnings []inventory.Problem) {
	ctx = download.Trusting(ctx, rack.TrustedCAs)
	missing := slices.DeleteFunc(m.needs(rack), func(n need) bool { return m.meets(n) })
	errs := make([]error, len(missing))
	each(missing, func(i int, n need) { errs[i] = m.probe(ctx, n) })

	var deadHosts []string
	for i, n := range missing {
		if unreachable, ok := errors.AsType[*download.UnreachableError](errs[i]); ok {
			// Many needs can share one dead upstream, which deserves one message.
			if slices.Contains(deadHosts, unreachable.Host) {
				continue
			}
			deadHosts = append(deadHosts, unreachable.Host)
		}
		if errs[i] != nil {
			warnings = append(warnings, inventory.Problem{Path: n.field, Message: fmt.Sprintf("%s: %v", n.name, errs[i]), Warning: true})
		}
	}
	return warnings
}

func (m *Mirror) probe(ctx context.Context, n need) error {
	switch refusal := n.refusal(); {
	case refusal != nil:
		return refusal
	case n.local:
		return n.fetch(ctx)
	case m.opts.Offline:
		return errOffline
	case n.standIn != nil && n.standIn():
		return nil
	}
	return n.probe(ctx)
}

// offers begins a download, since not every server answers HEAD as it does GET.
func (m *Mirror) offers(ctx context.Context, from download.Source) error {
	body, err := m.client.Get(ctx, from)
	if err != nil {
		return err
	}
	return body.Close()
}

// Survey asks the upstreams for everything that a rack needs, whether or not it is stored. It
// downloads only what leads to more: the current version, and charts, which name images.
func (m *Mirror) Survey(ctx context.Context, rack *inventory.Rack) []inventory.AssetStatus {
	each(m.needs(rack), func(_ int, n need) {
		if n.leadsOn {
			_ = n.fetch(ctx) // Its probe will say why not.
		}
	})
	m.readCharts(rack)

	needs := slices.DeleteFunc(m.needs(rack), func(n need) bool { return n.local })
	statuses := make([]inventory.AssetStatus, len(needs))
	each(needs, func(i int, n need) {
		statuses[i] = inventory.AssetStatus{Name: n.name, Ready: true}
		if n.leadsOn && m.meets(n) {
			return
		} else if err := n.probe(ctx); err != nil {
			statuses[i] = inventory.AssetStatus{Name: n.name, Failed: true, Message: err.Error()}
		}
	})
	return statuses
}

// each calls do for every need, a few at a time, and waits for all. It skips none, so each gets its own error after a timeout.
func each(needs []need, do func(int, need)) {
	workqueue.ParallelizeUntil(context.Background(), parallelProbes, len(needs), func(i int) { do(i, needs[i]) })
}
