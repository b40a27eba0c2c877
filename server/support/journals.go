package support

import (
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/logs"
)

const (
	maxLogBytes = 4 << 20
	// maxAllLogsBytes is shared evenly, so that the last machine gets as much as the first.
	maxAllLogsBytes = 256 << 20
	// shortLineBytes turns a log's share into a number of entries, so that no machine sends much that is dropped.
	shortLineBytes = 100

	machinesAtOnce = 8
	logTimeout     = time.Minute
	allLogsTimeout = 10 * time.Minute

	// maxDefaultStuck is enough to show a fault that a whole rack shares.
	maxDefaultStuck = 10
)

// defaultMachines returns the control planes, the members of etcd, and the first of the stuck machines that have an agent.
func defaultMachines(views []inventory.MachineView) []string {
	names, stuck := []string{}, 0
	for _, m := range views {
		switch {
		case m.Status.Phase == inventory.PhaseRetired:
		case m.Has(inventory.ControlPlane) || m.Has(inventory.Etcd):
			names = append(names, m.Name)
		case m.Status.Diagnosis != nil && m.Status.AgentKey != "" && stuck < maxDefaultStuck:
			names, stuck = append(names, m.Name), stuck+1
		}
	}
	return names
}

func (b *Bundler) addJournals(ctx context.Context, a *archive, names []string, since string) {
	ctx, cancel := context.WithTimeoutCause(ctx, allLogsTimeout, fmt.Errorf("the logs took over %s in all; choose fewer machines", allLogsTimeout))
	defer cancel()
	var machines errgroup.Group
	machines.SetLimit(machinesAtOnce)
	for _, name := range names {
		limit := min(maxLogBytes, maxAllLogsBytes/(2*len(names)))
		machines.Go(func() error {
			// The kernel's log is of the whole boot, where the hardware is found. A machine that has failed once is not waited for twice.
			if b.addLog(ctx, a, name, "journal.log", inventory.LogQuery{Since: since}, limit) {
				b.addLog(ctx, a, name, "kernel.log", inventory.LogQuery{Kernel: true}, limit)
			}
			return nil
		})
	}
	_ = machines.Wait()
}

// addLog gathers a log before it is scrubbed, since a chunk may end within a secret.
func (b *Bundler) addLog(ctx context.Context, a *archive, machine, file string, query inventory.LogQuery, limit int) (ok bool) {
	ctx, cancel := context.WithTimeoutCause(ctx, logTimeout, fmt.Errorf("the log took over %s", logTimeout))
	defer cancel()
	query.Lines = new(limit / shortLineBytes)
	text, truncated, full, err := b.readLog(ctx, machine, query, limit)
	if err == nil && full && query.Since != "" {
		// Before systemd 254, --lines with --since gives the oldest entries. There are enough, so the last ones are all recent.
		query.Since = ""
		text, truncated, _, err = b.readLog(ctx, machine, query, limit)
	}
	if err != nil {
		text = text[:strings.LastIndexByte(text, '\n')+1] // Half of a secret would not be recognised.
	}
	a.addText(machineFile(machine, file), text, truncated || full, err)
	return err == nil
}

// readLog returns the log's last bytes, whether more came, and whether the machine sent all the lines that the query allows.
func (b *Bundler) readLog(
	ctx context.Context, machine string, query inventory.LogQuery, limit int,
) (text string, truncated, full bool, err error) {
	if ctx.Err() != nil {
		return "", false, false, context.Cause(ctx)
	}
	tail := &logs.Tail{Limit: limit}
	err = b.Logs.Copy(ctx, tail, machine, query)
	text, truncated = tail.Text()
	return text, truncated, tail.Lines() >= *query.Lines, err
}
