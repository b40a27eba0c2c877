package scenario

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/progress"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
)

const (
	writeInterval = 200 * time.Millisecond
	writeTimeout  = 3 * time.Second
	// watchAfterCut outlasts the election of another holder, and of another leader of etcd.
	watchAfterCut = 20 * time.Second
)

// holder returns the one machine that has the virtual address.
func holder(ctx context.Context, r *rack.Rack, candidates []rack.Machine) (rack.Machine, error) {
	var holders []rack.Machine
	for _, m := range candidates {
		found, err := r.SSH(ctx, m, "ip -brief address show to "+rack.Endpoint.Addr().String())
		if err != nil {
			return m, err
		}
		if found != "" {
			holders = append(holders, m)
		}
	}
	if len(holders) != 1 {
		return rack.Machine{}, fmt.Errorf("%d machines hold the virtual address", len(holders))
	}
	return holders[0], nil
}

// addressFailsOver cuts the power of the virtual address's holder, leaves it off, and returns the others.
func addressFailsOver(ctx context.Context, r *rack.Rack, candidates []rack.Machine, limit time.Duration) ([]rack.Machine, error) {
	lost, err := holder(ctx, r, candidates)
	if err != nil {
		return nil, err
	}
	if err := writesOutlive(ctx, r, lost, limit); err != nil {
		return nil, err
	}
	others := slices.DeleteFunc(slices.Clone(candidates), func(m rack.Machine) bool { return m.Name == lost.Name })
	_, err = holder(ctx, r, others)
	return others, err
}

// writesOutlive cuts m's power amid a stream of writes, and judges the longest
// time in which none succeeded. Each write has its own connection.
func writesOutlive(ctx context.Context, r *rack.Rack, m rack.Machine, limit time.Duration) error {
	api, err := r.API(ctx)
	if err != nil {
		return err
	}
	write := func() error {
		ctx, cancel := context.WithTimeout(ctx, writeTimeout)
		defer cancel()
		return api.Send(ctx, http.MethodPost, "/api/v1/namespaces/default/configmaps", `{"metadata": {"generateName": "write-"}}`)
	}
	if err := write(); err != nil {
		return err
	}

	var (
		running     sync.WaitGroup
		mu          sync.Mutex
		cut         = time.Now()
		lastSuccess = cut
		gap         time.Duration
		lastFailure time.Duration // when it was sent
	)
	running.Go(m.PowerOff)
	for ; time.Since(cut) < watchAfterCut; time.Sleep(writeInterval) {
		running.Go(func() {
			sent := time.Since(cut)
			err := write()
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				lastFailure = max(lastFailure, sent)
				return
			}
			gap, lastSuccess = max(gap, time.Since(lastSuccess)), time.Now()
		})
	}
	running.Wait()
	gap = max(gap, time.Since(lastSuccess))

	progress.Printf("    without %s, writes stopped for %.1f s, and none failed that was sent after %.1f s", m.Name, gap.Seconds(),
		lastFailure.Seconds())
	if gap >= limit {
		return fmt.Errorf("no write succeeded for %s", gap.Round(writeInterval))
	}
	return nil
}
