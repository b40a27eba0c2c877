package platform

import (
	"context"

	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/platform/internal/balancer"
	"github.com/pilotlight/pilotlight/platform/internal/etcd"
	"github.com/pilotlight/pilotlight/platform/internal/host"
	"github.com/pilotlight/pilotlight/platform/internal/kubeadm"
)

// Host is the machine that the caller runs on, and how to run programs there.
type Host struct {
	Run protocol.Runner
}

func (h Host) host() host.Host { return host.Host{Root: "/", Run: h.Run} }

func (h Host) node() kubeadm.Node { return kubeadm.Node{Host: h.host()} }

// InCluster reports whether the machine is a Node.
func (h Host) InCluster() bool { return h.node().InCluster() }

// InEtcd reports whether it is a member of an etcd that is not stacked.
func (h Host) InEtcd() bool { return etcd.IsMember(h.host()) }

// Init makes it the first control plane.
func (h Host) Init(ctx context.Context, step protocol.KubeadmStep) error {
	return h.node().Bootstrap(ctx, step, "init", "--skip-token-print")
}

// Join adds it to the cluster.
func (h Host) Join(ctx context.Context, step protocol.KubeadmStep) error {
	return h.node().Bootstrap(ctx, step, "join")
}

// StartEtcd makes it a member of etcd.
func (h Host) StartEtcd(ctx context.Context, step protocol.EtcdStep) error {
	return etcd.Start(ctx, h.host(), step)
}

// Balance brings its HAProxy and keepalived in line with the step.
func (h Host) Balance(ctx context.Context, step protocol.ConfigureStep) error {
	return balancer.Configure(ctx, h.host(), step)
}

// Pull fetches an image for the kubelet, and pins it.
func (h Host) Pull(ctx context.Context, image string) error {
	return h.host().Pull(ctx, image)
}

// ContainerdVersion returns that of its containerd, or nothing if that cannot be told.
func (h Host) ContainerdVersion(ctx context.Context) string { return h.host().ContainerdVersion(ctx) }
