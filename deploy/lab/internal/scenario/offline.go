package scenario

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/images"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/standin"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/tools"
)

// offline proves the main job with no upstream, on etcd machines: from the last
// release's bundle to a cluster, and from today's to the next minor version.
var offline = Scenario{
	Name: "offline",
	Plan: rack.Plan{
		{Name: "cp1", Roles: []string{controlPlane}},
		{Name: "w1", Roles: []string{worker}},
		{Name: "e1", Roles: []string{etcd}},
		{Name: "e2", Roles: []string{etcd}},
		{Name: "e3", Roles: []string{etcd}},
	},
	KubernetesVersions: []string{tools.KubernetesVersion, "1.35.12"},
	Released:           true,
	Steps: func(ctx context.Context, r *rack.Rack) []Step {
		return offlineSteps(ctx, r, r.Machines[:2], r.Machines[2:])
	},
}

// offlineStacked is offline with etcd on the control plane.
var offlineStacked = Scenario{
	Name:               "offline-stacked",
	Plan:               rack.Plan{{Name: "solo", Roles: []string{controlPlane, worker}}},
	KubernetesVersions: []string{tools.OldKubernetesVersion, tools.KubernetesVersion},
	Released:           true,
	Steps: func(ctx context.Context, r *rack.Rack) []Step {
		return offlineSteps(ctx, r, r.Machines, r.Machines)
	},
}

func offlineSteps(ctx context.Context, r *rack.Rack, nodes, members []rack.Machine) []Step {
	from, to := r.FirstKubernetes(), r.LastKubernetes()
	etcdPath := slices.Compact([]string{images.ReleasedEtcd(from), images.Etcd(from), images.Etcd(to)})
	ipxeDir, _ := r.Supplied()
	load := func(bundle string) error {
		return succeeds(r.Pilotlight(ctx, "bundle", "import", filepath.Join(filepath.Dir(r.File()), bundle)))
	}
	roll := rollout{r: r}
	return []Step{
		{"the last release makes a bundle for " + from + ", and this build one for " + to, func() error {
			if err := errors.Join(r.StopDaemon(), r.LoseData(), r.Edit(rack.SetEndpoint(nodes[0].Address.String()))); err != nil {
				return err
			}
			next, err := r.Edited(newKubernetes(r))
			if err != nil {
				return err
			}
			return errors.Join(
				succeeds(r.WriteFile("next.yaml", next)),
				succeeds(r.Released(ctx, "bundle", "create", "-f", "rack.yaml", "--ipxe-dir", ipxeDir, "--cache-dir=released-cache", "released.bundle")),
				succeeds(r.Standalone(ctx, "bundle", "create", "-f", "next.yaml", "--ipxe-dir", ipxeDir, "next.bundle")),
			)
		}},
		{"the upstream stops, and an empty daemon lacks nothing after the first bundle", func() error {
			r.ServeFlags = []string{"--offline", "--ipxe-dir="}
			return inOrder(
				func() error { return r.StopUpstream(ctx) },
				func() error { return r.StartDaemon(ctx) },
				func() error { return load("released.bundle") },
				func() error { return succeeds(r.Pilotlight(ctx, "assets", "sync")) },
			)
		}},
		{"bare machines get to Ready Packages, on that bundle's etcd " + etcdPath[0], func() error {
			r.PowerOn(ctx, r.Machines...)
			return inOrder(
				func() error { return nodesReady(ctx, r, r.Machines...) },
				func() error { return succeeds(r.Pilotlight(ctx, "wait", "--timeout=5m")) },
				func() error { return etcdRuns(ctx, r, members, etcdPath[0]) },
			)
		}},
		{"every Node holds every image that it may have to run", func() error { return nodesHoldImages(ctx, r, nodes, from) }},
		{"after the second bundle, the plan takes etcd through " + strings.Join(etcdPath, " → "), func() error {
			if err := errors.Join(load("next.bundle"), editAndApply(ctx, r, newKubernetes(r)), r.AwaitAssets(ctx)); err != nil {
				return err
			}
			return contains("etcd " + strings.Join(etcdPath, " → "))(follow(ctx, r, "upgrade", "--dry-run"))
		}},
		{"the upgrade ends, and each member has run those versions in that order", func() error {
			return inOrder(
				func() error { return startUpgrade(ctx, r) },
				func() error { return roll.reach(ctx, "done") },
				func() error { return etcdWentThrough(ctx, r, members, etcdPath) },
			)
		}},
		{"the Nodes and their pods run " + to + ", with Ready Packages", func() error {
			return errors.Join(nodesRun(ctx, r, nodes, standin.Version, to), podsAreUpgraded(ctx, r, !members[0].Has(etcd)),
				succeeds(r.Pilotlight(ctx, "wait", "--timeout=5m")), installedOnce(ctx, r))
		}},
		{"every Node holds every new image", func() error { return nodesHoldImages(ctx, r, nodes, to) }},
		{"ctr with its default flags pulls a multi-platform image that came in this build's bundle", func() error {
			return succeeds(r.SSH(ctx, nodes[0], "sudo ctr --namespace=lab images pull --hosts-dir="+hostsDir+" "+images.Busybox))
		}},
		{"a snapshot is restored", func() error { return snapshotRestores(ctx, r, r.Machines...) }},
	}
}

// etcdWentThrough reads each member's versions from its timeline, and wants all to have one before any has the next.
func etcdWentThrough(ctx context.Context, r *rack.Rack, members []rack.Machine, versions []string) error {
	var entries []rack.Entry
	for _, m := range members {
		timeline, err := r.Timeline(ctx, m)
		if err != nil {
			return err
		}
		entries = append(entries, timeline...)
	}
	slices.SortFunc(entries, func(a, b rack.Entry) int { return a.Time.Compare(b.Time) })
	var got, want []string
	for _, entry := range entries {
		if version, found := strings.CutPrefix(entry.Message, "it runs etcd "); found {
			got = append(got, version)
		}
	}
	for _, version := range versions {
		want = append(want, slices.Repeat([]string{version}, len(members))...)
	}
	return errors.Join(prints(fmt.Sprint(want))(fmt.Sprint(got), nil), etcdRuns(ctx, r, members, versions[len(versions)-1]))
}

// hostsDir is where a node's containerd finds its mirrors.
const hostsDir = "/etc/containerd/certs.d"

// nodesHoldImages wants each image whole, unpacked and pinned. Only the agent pins, so this tells its pulls from the kubelet's.
func nodesHoldImages(ctx context.Context, r *rack.Rack, nodes []rack.Machine, version string) error {
	own, err := r.Kubectl(ctx, "get", "daemonset/bridge", "--namespace=cozy-bridge",
		"--output=jsonpath={.spec.template.spec.containers[0].image}")
	if err != nil {
		return err
	}
	return each(nodes, func(m rack.Machine) error {
		kinds := "kube-proxy|coredns|pause"
		if m.Has(controlPlane) {
			kinds = "kube-|coredns|pause"
		}
		names, err := r.SSH(ctx, m, fmt.Sprintf("kubeadm config images list --kubernetes-version=%s | grep -E '%s'", version, kinds))
		if err != nil {
			return err
		}
		return rack.Eventually(ctx, 3*time.Minute, func(ctx context.Context) error {
			held, err := r.SSH(ctx, m, `sudo ctr --namespace=k8s.io images check --quiet 'labels."io.cri-containerd.pinned"==pinned'`)
			for _, name := range append(strings.Fields(names), own) {
				err = errors.Join(err, contains(name)(held, nil))
			}
			return errors.Join(err, prints("")(pullFailures(ctx, r, m)))
		})
	})
}

func pullFailures(ctx context.Context, r *rack.Rack, m rack.Machine) (string, error) {
	statuses, err := r.MachineStatuses(ctx)
	var failed []string
	for _, failure := range statuses[m.Name].PullFailures {
		failed = append(failed, failure.Image+": "+failure.Error)
	}
	return strings.Join(failed, "\n"), err
}
