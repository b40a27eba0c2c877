package scenario

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
)

// quiet is how long a claim that nothing happens is given to prove false.
const quiet = 20 * time.Second

// fiveNodes has three control planes, and then two workers.
var fiveNodes = rack.Plan{
	{Name: "cp1", Roles: []string{controlPlane}},
	{Name: "cp2", Roles: []string{controlPlane}},
	{Name: "cp3", Roles: []string{controlPlane}},
	{Name: "w1", Roles: []string{worker}},
	{Name: "w2", Roles: []string{worker}},
}

// bringUp applies edits, and takes the machines from power-on to ready.
func bringUp(ctx context.Context, r *rack.Rack, machines []rack.Machine, edits ...rack.Edit) error {
	if err := editAndApply(ctx, r, edits...); err != nil {
		return err
	}
	r.PowerOn(ctx, machines...)
	return nodesReady(ctx, r, machines...)
}

// follow runs a command that returns only when its work is done.
func follow(ctx context.Context, r *rack.Rack, args ...string) (string, error) {
	const limit = 20 * time.Minute
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no end within %s", limit))
	defer cancel()
	output, err := r.Pilotlight(ctx, args...)
	if err != nil && ctx.Err() != nil {
		// Its output is left out, or a judge could take it for a refusal.
		return "", fmt.Errorf("pilotlight %s: %w", args[0], context.Cause(ctx))
	}
	return output, err
}

// succeeds is a judge for a call whose output does not matter.
func succeeds(_ string, err error) error { return err }

// ask runs a command with -o json, and decodes what it prints.
func ask[T any](ctx context.Context, r *rack.Rack, args ...string) (result T, err error) {
	output, err := r.Pilotlight(ctx, append(args, "-o", "json")...)
	if err == nil {
		err = json.Unmarshal([]byte(output), &result)
	}
	return result, err
}

// inOrder stops at the first of the calls that fails.
func inOrder(calls ...func() error) error {
	for _, call := range calls {
		if err := call(); err != nil {
			return err
		}
	}
	return nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

func without(machines []rack.Machine, gone rack.Machine) []rack.Machine {
	return slices.DeleteFunc(slices.Clone(machines), func(m rack.Machine) bool { return m.Name == gone.Name })
}

// sortedNames lists the machines between spaces.
func sortedNames(machines []rack.Machine) string {
	var names []string
	for _, m := range machines {
		names = append(names, m.Name)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

// boots holds boot IDs by name. They come from the machines, since a Node's is stale while its kubelet is down.
type boots map[string]string

func currentBoots(ctx context.Context, r *rack.Rack, machines []rack.Machine) (boots, error) {
	ids := boots{}
	return ids, rack.Eventually(ctx, time.Minute, func(ctx context.Context) error {
		return each(machines, func(m rack.Machine) (err error) {
			ids[m.Name], err = r.SSH(ctx, m, "cat /proc/sys/kernel/random/boot_id")
			return err
		})
	})
}

// rebooted waits for a while, checks that just so many of the machines have booted since b, and returns those.
func (b boots) rebooted(ctx context.Context, r *rack.Rack, machines []rack.Machine, want int) ([]rack.Machine, error) {
	if err := sleep(ctx, quiet); err != nil {
		return nil, err
	}
	now, err := currentBoots(ctx, r, machines)
	changed := slices.DeleteFunc(slices.Clone(machines), func(m rack.Machine) bool { return now[m.Name] == b[m.Name] })
	if err == nil && len(changed) != want {
		err = fmt.Errorf("%d machines have rebooted, want %d: %s", len(changed), want, sortedNames(changed))
	}
	return changed, err
}

func (b boots) unchanged(ctx context.Context, r *rack.Rack, machines []rack.Machine) error {
	_, err := b.rebooted(ctx, r, machines, 0)
	return err
}

// nodesReturn is nodesReady for a cluster that has been away. A Node may be Ready
// only in etcd's memory, so each kubelet must first renew its lease.
func nodesReturn(ctx context.Context, r *rack.Rack, machines ...rack.Machine) error {
	since := time.Now()
	return rack.Eventually(ctx, 10*time.Minute, func(ctx context.Context) error {
		if err := r.FetchKubeconfig(ctx); err != nil {
			return err
		}
		times, err := r.Kubectl(ctx, "get", "leases", shortTimeout, "--namespace=kube-node-lease", "--output=jsonpath={.items[*].spec.renewTime}")
		if err != nil {
			return err
		}
		for field := range strings.FieldsSeq(times) {
			if renewed, err := time.Parse(time.RFC3339, field); err != nil || renewed.Before(since) {
				return fmt.Errorf("the kubelets last renewed their leases at %s", times)
			}
		}
		// nodesReady would give up on a failure that the daemon has yet to see mended.
		if err := each(machines, func(m rack.Machine) error { return prints("ready")(phaseOf(ctx, r, m)) }); err != nil {
			return err
		}
		return nodesReady(ctx, r, machines...)
	})
}
