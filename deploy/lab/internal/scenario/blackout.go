package scenario

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
)

// shortTimeout keeps kubectl from waiting on an endpoint that nobody holds.
const shortTimeout = "--request-timeout=5s"

// A nodeBoot is what a kubelet last reported.
type nodeBoot struct {
	id    string
	ready bool
}

func nodeBoots(ctx context.Context, r *rack.Rack) (map[string]nodeBoot, error) {
	output, err := r.Kubectl(ctx, "get", "nodes", shortTimeout,
		`--output=jsonpath={range .items[*]}{.metadata.name} {.status.nodeInfo.bootID} {.status.conditions[?(@.type=="Ready")].status}{"\n"}{end}`)
	boots := map[string]nodeBoot{}
	for line := range strings.Lines(output) {
		if fields := strings.Fields(line); len(fields) == 3 {
			boots[fields[0]] = nodeBoot{fields[1], fields[2] == "True"}
		}
	}
	return boots, err
}

// readyAfterBoot compares boot IDs, because a Node stays Ready for a while after its machine has gone.
func readyAfterBoot(ctx context.Context, r *rack.Rack, before map[string]nodeBoot, machines ...rack.Machine) error {
	now, err := nodeBoots(ctx, r)
	if err != nil {
		return err
	}
	return each(machines, func(m rack.Machine) error {
		if boot := now[m.Name]; !boot.ready || boot.id == before[m.Name].id {
			return fmt.Errorf("its Node is %+v, and was %+v", boot, before[m.Name])
		}
		return nil
	})
}

func nodesOutliveBlackout(ctx context.Context, r *rack.Rack) error {
	before, err := nodeBoots(ctx, r)
	if err != nil {
		return err
	}
	for _, m := range r.Machines {
		m.PowerOff()
	}
	r.PowerOn(ctx, r.Machines...)
	return rack.Eventually(ctx, 5*time.Minute, func(ctx context.Context) error { return readyAfterBoot(ctx, r, before, r.Machines...) })
}

// A deployment is the pods that a selector finds.
type deployment struct{ namespace, selector string }

var platformDeployments = []deployment{
	{systemNamespace, "app.kubernetes.io/name=package-operator"},
	{"kube-system", "k8s-app=kube-dns"},
}

func (d deployment) kubectl(ctx context.Context, r *rack.Rack, args ...string) (string, error) {
	return r.Kubectl(ctx, append(args, "--namespace="+d.namespace, "--selector="+d.selector)...)
}

// nodes lists the node of each pod, and fails unless there are pods and all are Ready.
func (d deployment) nodes(ctx context.Context, r *rack.Rack) ([]string, error) {
	if _, err := d.kubectl(ctx, r, "wait", "pods", "--for=condition=Ready", "--timeout=0"); err != nil {
		return nil, err
	}
	names, err := d.kubectl(ctx, r, "get", "pods", "--output=jsonpath={.items[*].spec.nodeName}")
	return strings.Fields(names), err
}

// platformPodsMove drives each deployment to nodes where it is not running,
// which must therefore have been given its image ahead.
func platformPodsMove(ctx context.Context, r *rack.Rack) error {
	for _, d := range platformDeployments {
		if err := d.move(ctx, r); err != nil {
			return fmt.Errorf("%s: %w", d.selector, err)
		}
	}
	return nil
}

func (d deployment) move(ctx context.Context, r *rack.Rack) error {
	var before []string
	err := rack.Eventually(ctx, 2*time.Minute, func(ctx context.Context) (err error) {
		before, err = d.nodes(ctx, r)
		return err
	})
	if err != nil {
		return err
	}
	// Just after a power cut, an API server may still fail a check and lose its connections.
	err = rack.Eventually(ctx, time.Minute, func(ctx context.Context) error {
		if _, err := r.Kubectl(ctx, append([]string{"cordon"}, before...)...); err != nil {
			return err
		}
		_, err := d.kubectl(ctx, r, "delete", "pods", "--wait=false")
		return err
	})
	if err != nil {
		return err
	}
	err = rack.Eventually(ctx, 2*time.Minute, func(ctx context.Context) error {
		now, err := d.nodes(ctx, r)
		stayed := slices.ContainsFunc(now, func(node string) bool { return slices.Contains(before, node) })
		if err == nil && (stayed || len(now) != len(before)) {
			return fmt.Errorf("the pods are on %q, and were on %q", now, before)
		}
		return err
	})
	if err != nil {
		return err
	}
	return rack.Eventually(ctx, time.Minute, func(ctx context.Context) error {
		_, err := r.Kubectl(ctx, append([]string{"uncordon"}, before...)...)
		return err
	})
}
