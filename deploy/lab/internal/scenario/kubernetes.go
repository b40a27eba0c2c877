package scenario

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/images"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
)

const (
	systemNamespace = "cozy-system"
	packages        = "packages.cozystack.io"
	readyCondition  = `--output=jsonpath={.status.conditions[?(@.type=="Ready")].status}`
)

//go:embed pods.yaml
var podsManifest string

// The roles of the rack file.
const (
	controlPlane = "control-plane"
	etcd         = "etcd"
	loadBalancer = "load-balancer"
	worker       = "worker"
)

// nodesReady waits for the daemon to call the machines ready, and checks that
// the cluster's Nodes are the control planes and workers among them, all Ready.
func nodesReady(ctx context.Context, r *rack.Rack, machines ...rack.Machine) error {
	if err := r.Await(ctx, 10*time.Minute, rack.Phase("ready"), machines...); err != nil {
		return err
	}
	if err := r.FetchKubeconfig(ctx); err != nil {
		return err
	}
	var want []string
	for _, m := range machines {
		if m.Has(controlPlane) || m.Has(worker) {
			want = append(want, m.Name+"=True")
		}
	}
	slices.Sort(want)
	if err := r.PrintVersions(ctx); err != nil {
		return err
	}
	return prints(strings.Join(want, " "))(r.Kubectl(ctx, "get", "nodes",
		`--output=jsonpath={range .items[*]}{.metadata.name}={.status.conditions[?(@.type=="Ready")].status} {end}`))
}

// platformReady waits for the daemon to call the platform deployed, and for the
// operator to call the network Ready.
func platformReady(ctx context.Context, r *rack.Rack) error {
	return rack.Eventually(ctx, 5*time.Minute, func(ctx context.Context) error {
		status, err := r.Status(ctx)
		if err != nil {
			return err
		}
		if !status.Cluster.Ready || !status.Platform.Deployed {
			return fmt.Errorf("the status is %+v", status)
		}
		return prints("True")(r.Kubectl(ctx, "get", packages, "cozystack.networking", readyCondition))
	})
}

// firstRevisions reads Helm's own records, of which there is one per revision.
func firstRevisions(ctx context.Context, r *rack.Rack) error {
	return prints("installer 1 deployed; platform 1 deployed;")(r.Kubectl(ctx, "get", "secrets",
		"--namespace", systemNamespace, "--selector=owner=helm,name in (installer,platform)",
		"--output=jsonpath={range .items[*].metadata.labels}{.name} {.version} {.status}; {end}"))
}

// podsTalk needs DNS, kube-proxy and the routes between nodes all to work.
func podsTalk(ctx context.Context, r *rack.Rack, client, server rack.Machine) error {
	manifest := strings.NewReplacer("$CLIENT", client.Name, "$SERVER", server.Name, "$IMAGE", images.Busybox).Replace(podsManifest)
	if err := r.Apply(ctx, manifest); err != nil {
		return err
	}
	return rack.Eventually(ctx, 3*time.Minute, func(ctx context.Context) error {
		return prints("hello from " + server.Name)(r.Kubectl(ctx, "exec", "client", "--",
			"timeout", "5", "wget", "-qO-", "http://web.default.svc.cluster.local"))
	})
}

// logsArrive needs the kubelet to have a serving certificate that the API server accepts.
func logsArrive(ctx context.Context, r *rack.Rack, server rack.Machine) error {
	flags, err := r.Kubectl(ctx, "get", "pods", "--namespace=kube-system", "--selector=component=kube-apiserver",
		"--output=jsonpath={..command}")
	if err := contains("--kubelet-certificate-authority=")(flags, err); err != nil {
		return err
	}
	return rack.Eventually(ctx, time.Minute, func(ctx context.Context) error {
		return prints("serving on " + server.Name)(r.Kubectl(ctx, "logs", "web"))
	})
}
