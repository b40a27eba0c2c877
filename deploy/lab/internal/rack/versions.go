package rack

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/progress"
)

// FirstKubernetes returns the version with which the rack starts.
func (r *Rack) FirstKubernetes() string { return r.supplies.Kubernetes[0] }

// LastKubernetes returns the one to which it can be upgraded or, if there is none, the first.
func (r *Rack) LastKubernetes() string { return r.supplies.Kubernetes[len(r.supplies.Kubernetes)-1] }

// needsCgroupV1 reports whether the kubelet must be told to accept the host's
// control groups, which namespace machines share. It refuses v1 from 1.35 on.
func (r *Rack) needsCgroupV1() bool {
	_, err := os.Stat("/sys/fs/cgroup/cgroup.controllers")
	return err != nil && r.LastKubernetes() >= "1.35"
}

// PrintVersions prints what the Nodes say that they run, if that is news. It
// fails if their containerd is not the one that the release stands for.
func (r *Rack) PrintVersions(ctx context.Context) error {
	listing, err := r.Kubectl(ctx, "get", "nodes",
		`--output=jsonpath={range .items[*].status.nodeInfo}Kubernetes {.kubeletVersion} on {.containerRuntimeVersion}{"\n"}{end}`)
	if err != nil {
		return err
	}
	lines := strings.Split(strings.NewReplacer("://", " ", "+unknown", "").Replace(strings.TrimSpace(listing)), "\n")
	slices.Sort(lines)
	versions := strings.Join(slices.Compact(lines), "; ")
	if !strings.Contains(versions, "containerd "+r.supplies.Containerd) {
		return fmt.Errorf("the Nodes run %s, and not containerd %sx", versions, r.supplies.Containerd)
	}
	if versions != r.printedVersions {
		r.printedVersions = versions
		progress.Printf("    the Nodes run %s", versions)
	}
	return nil
}
