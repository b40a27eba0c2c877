package kubeadm

import (
	"context"
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/platform/internal/host"
)

// Files on a node. The two markers tell an attempt that was cut short, which
// is safe to reset, from a member of a cluster, which never is.
const (
	startedMarker = "var/lib/pilotlight/kubeadm.started"
	doneMarker    = "var/lib/pilotlight/kubeadm.done"
	configFile    = "run/pilotlight/kubeadm.yaml"
	kubeletConfig = "etc/kubernetes/kubelet.conf"
)

// Node is the machine that the agent runs on.
type Node struct {
	host.Host
}

// InCluster reports whether kubeadm has finished here, run by us or by hand.
func (n Node) InCluster() bool {
	return n.Has(doneMarker) || n.Has(kubeletConfig) && !n.Has(startedMarker)
}

// Bootstrap runs kubeadm with the arguments and the step's configuration, from
// a clean state.
func (n Node) Bootstrap(ctx context.Context, step protocol.KubeadmStep, args ...string) error {
	if n.InCluster() {
		return errors.New("this machine is in a cluster already")
	}
	// Just after boot, this waits for a containerd that is still starting.
	if _, err := n.Run(ctx, "systemctl", "start", "containerd"); err != nil {
		return err
	}
	if n.Has(startedMarker) {
		if err := n.reset(ctx); err != nil {
			return err
		}
	}
	if err := n.mark(startedMarker); err != nil {
		return err
	}

	if err := n.WriteAll(kubernetesDir, step.Files); err != nil {
		return err
	}
	if err := n.kubeadm(ctx, step.Config, args...); err != nil {
		return err
	}
	return n.mark(doneMarker)
}

func (n Node) kubeadm(ctx context.Context, config string, args ...string) error {
	if err := n.Write(configFile, []byte(config)); err != nil {
		return err
	}
	defer os.Remove(n.Path(configFile)) // It may hold a token.
	_, err := n.Run(ctx, "kubeadm", append(args, "--config", n.Path(configFile))...)
	return err
}

// reset masks the kubelet meanwhile. The sysext upholds it, so systemd would
// start it again, with its old pods, as soon as kubeadm stopped it.
func (n Node) reset(ctx context.Context) error {
	if _, err := n.Run(ctx, "systemctl", "mask", "--runtime", "--now", "kubelet"); err != nil {
		return err
	}
	_, resetErr := n.Run(ctx, "kubeadm", "reset", "--force")
	_, err := n.Run(ctx, "systemctl", "unmask", "--runtime", "kubelet")
	return errors.Join(resetErr, err)
}

// mark makes a marker durable, after all that was written before it.
func (n Node) mark(name string) error {
	if err := n.sync(); err != nil {
		return err
	}
	if err := n.Write(name, nil); err != nil {
		return err
	}
	return n.sync()
}

func (n Node) sync() error {
	root, err := os.Open(n.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	return os.NewSyscallError("syncfs", unix.Syncfs(int(root.Fd())))
}

// Leave keeps the machine from acting as a Node again, and takes the cluster's keys off it.
func (n Node) Leave(ctx context.Context) error {
	if _, err := n.Run(ctx, "systemctl", "mask", "--now", "kubelet"); err != nil {
		return err
	}
	if err := os.RemoveAll(n.Path(kubernetesDir)); err != nil {
		return err
	}
	return os.RemoveAll(n.Path(kubeletPKI))
}
