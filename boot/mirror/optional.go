package mirror

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pilotlight/pilotlight/boot/download"
	"github.com/pilotlight/pilotlight/inventory"
)

// optionalRetry is the least time between two tries at an optional need, for one rack.
const optionalRetry = 5 * time.Minute

// attempt is the last try at an optional need.
type attempt struct {
	rack *inventory.Rack
	at   time.Time
	err  error
}

// optionalNeeds lists what is fetched where it can be and goes into bundles, but
// holds up no install. A bundle of an earlier release has none of it.
func (m *Mirror) optionalNeeds(rack *inventory.Rack) (needs []need) {
	if k := rack.Kubernetes; k != nil {
		needs = m.etcdNeeds(rack, k.EtcdVersions()[0])
		if through, _ := k.EtcdStepping(); through != "" {
			needs = append(needs, m.etcdNeeds(rack, through)...)
		}
	}
	required := m.needs(rack)
	for _, n := range required {
		if n.image != nil && m.has(n.keys...) {
			needs = append(needs, m.indexNeed(rack, n.image))
		}
	}
	return append(needs, m.classifyNeeds(rack, required)...)
}

func (m *Mirror) meetOptional(ctx context.Context, rack *inventory.Rack) {
	for _, n := range m.optionalNeeds(rack) {
		if m.meets(n) || m.triedLately(rack, n) {
			continue
		}
		err := m.attempt(ctx, rack, n)
		// With no way out, each try takes a whole timeout, and a new rack's needs wait meanwhile.
		if _, unreachable := errors.AsType[*download.UnreachableError](err); unreachable || ctx.Err() != nil {
			return
		}
	}
}

func (m *Mirror) triedLately(rack *inventory.Rack, n need) bool {
	last := m.lastAttempt(n)
	return last.rack == rack && time.Since(last.at).Abs() < optionalRetry
}

// attempt tries to meet a need, and remembers how that went.
func (m *Mirror) attempt(ctx context.Context, rack *inventory.Rack, n need) error {
	err := m.meet(ctx, n)
	if ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil {
		m.setProgress(inventory.AssetStatus{Name: n.name, Failed: true, Message: err.Error()})
	}
	m.attempts.Store(n.name, attempt{rack, time.Now(), err})
	return err
}

func (m *Mirror) lastAttempt(n need) attempt {
	stored, _ := m.attempts.Load(n.name)
	last, _ := stored.(attempt)
	return last
}

// requireOptional lets a bundle do without only what cannot be had, and not what a passing fault has kept out.
func (m *Mirror) requireOptional(needs []need) error {
	for _, n := range needs {
		if err := m.lastAttempt(n).err; !m.meets(n) && err != nil && !isNotFound(err) && !errors.Is(err, errOffline) {
			return fmt.Errorf("%s: %w", n.name, err)
		}
	}
	return nil
}
