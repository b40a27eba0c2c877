package node

import (
	"cmp"
	"context"
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// Files on a node. The two markers tell an attempt that was cut short, which
// is safe to reset, from a member of a cluster, which never is.
const (
	startedMarker = "var/lib/pilotlight/kubeadm.started"
	doneMarker    = "var/lib/pilotlight/kubeadm.done"
	configFile    = "run/pilotlight/kubeadm.yaml"
	kubeletConfig = "etc/kubernetes/kubelet.conf"
)

// Init makes the machine one of the first control planes.
func (h Host) Init(ctx context.Context, step protocol.KubeadmStep) error {
	return h.bootstrap(ctx, step, "init", "--skip-token-print")
}

// Join adds the machine to the cluster.
func (h Host) Join(ctx context.Context, step protocol.KubeadmStep) error {
	if err := h.bootstrap(ctx, step, "join"); err != nil {
		return err
	}
	// A control plane's kubelet has backed off from its own API server while that was starting, and
	// would start no pod for ten seconds more. It gets there in the end, so a failure here is none of the join's.
	if h.Has(manifestDir + "kube-apiserver.yaml") {
		_ = h.Systemctl(ctx, "restart", "kubelet")
	}
	return nil
}

// InCluster reports whether kubeadm has finished here, run by us or by hand.
func (h Host) InCluster() bool {
	return h.Has(doneMarker) || h.Has(kubeletConfig) && !h.Has(startedMarker)
}

// bootstrap runs kubeadm with the arguments and the step's configuration, from
// a clean state.
func (h Host) bootstrap(ctx context.Context, step protocol.KubeadmStep, args ...string) error {
	if h.InCluster() {
		return errors.New("this machine is in a cluster already")
	}
	// Just after boot, this waits for a containerd that is still starting.
	if err := h.Systemctl(ctx, "start", "containerd"); err != nil {
		return err
	}
	if h.Has(startedMarker) {
		if err := h.reset(ctx); err != nil {
			return err
		}
	}
	if err := h.mark(startedMarker); err != nil {
		return err
	}

	if err := cmp.Or(h.writeAll(protocol.KubernetesDir, step.Files), h.MakeManifestDir()); err != nil {
		return err
	}
	if err := h.kubeadm(ctx, step.Config, args...); err != nil {
		return err
	}
	return h.mark(doneMarker)
}

func (h Host) kubeadm(ctx context.Context, config string, args ...string) error {
	if err := h.Write(configFile, []byte(config)); err != nil {
		return err
	}
	defer os.Remove(h.Path(configFile)) // It may hold a token.
	_, err := h.Run(ctx, "kubeadm", append(args, "--config", h.Path(configFile))...)
	return err
}

// reset masks the kubelet meanwhile. The sysext upholds it, so systemd would
// start it again, with its old pods, as soon as kubeadm stopped it.
func (h Host) reset(ctx context.Context) error {
	if err := h.Systemctl(ctx, "mask", "--runtime", "--now", "kubelet"); err != nil {
		return err
	}
	_, resetErr := h.Run(ctx, "kubeadm", "reset", "--force")
	// kubeadm leaves the patches, and the one that made it fail may have gone from the rack file.
	return errors.Join(resetErr, os.RemoveAll(h.Path(protocol.KubernetesDir+protocol.PatchDir)),
		os.RemoveAll(h.Path(protocol.KubernetesDir+protocol.FoundingPatchDir)), h.Systemctl(ctx, "unmask", "--runtime", "kubelet"))
}

// mark makes a marker durable, after all that was written before it.
func (h Host) mark(name string) error {
	if err := h.Sync(); err != nil {
		return err
	}
	if err := h.Write(name, nil); err != nil {
		return err
	}
	return h.Sync()
}

// Sync makes all that has been written to the root file system durable.
func (h Host) Sync() error {
	root, err := os.Open(h.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	return os.NewSyscallError("syncfs", unix.Syncfs(int(root.Fd())))
}

// leaveKubernetes keeps the machine from acting as a Node again, and takes the cluster's keys off it.
func (h Host) leaveKubernetes(ctx context.Context) error {
	if err := h.Systemctl(ctx, "mask", "--now", "kubelet"); err != nil {
		return err
	}
	if err := os.RemoveAll(h.Path(protocol.KubernetesDir)); err != nil {
		return err
	}
	return os.RemoveAll(h.Path(kubeletPKI))
}
