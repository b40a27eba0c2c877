package kubeadm

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/pilotlight/pilotlight/inventory/protocol"
)

const (
	versionMarker = "var/lib/pilotlight/kubernetes.version"
	kubeadmMarker = "var/lib/pilotlight/kubeadm.version"
	nextKubeadm   = "opt/pilotlight/kubeadm"
)

// UpgradedTo returns the release of the last upgrade that succeeded, if there has been one.
func (n Node) UpgradedTo() string { return n.Read(versionMarker) }

// KubeadmRanAs is [Node.UpgradedTo] for kubeadm's part alone.
func (n Node) KubeadmRanAs() string { return n.Read(kubeadmMarker) }

// Upgrade runs the new kubeadm, and only then merges the new kubelet: systemd
// would start that at any crash of the old one, before its flags were fit for it.
func (n Node) Upgrade(ctx context.Context, step protocol.UpgradeStep) error {
	if err := n.ExtractFromSysext(ctx, step.Sysext, "/usr/bin/kubeadm", nextKubeadm); err != nil {
		return err
	}
	defer os.Remove(n.Path(nextKubeadm))
	if _, err := n.Run(ctx, n.Path(nextKubeadm), n.upgradeArgs(step)...); err != nil {
		return err
	}
	if err := n.Write(kubeadmMarker, []byte(step.Version)); err != nil {
		return err
	}
	if err := n.SwapSysext(ctx, step.Sysext); err != nil {
		return err
	}
	if _, err := n.Run(ctx, "systemctl", "restart", "kubelet"); err != nil {
		return err
	}
	if err := n.sync(); err != nil {
		return err
	}
	n.tidy(ctx, step)
	return n.Write(versionMarker, []byte(step.Version))
}

// UpgradeEtcd has the kubelet restart a stacked member from another image, of the same minor version.
func (n Node) UpgradeEtcd(ctx context.Context, image string) error {
	pod, err := n.manifest(Etcd)
	if err != nil {
		return err
	}
	if err := n.Pull(ctx, image); err != nil {
		return err
	}
	for i, container := range pod.Spec.Containers {
		if container.Name == Etcd && container.Image != image {
			n.Unpin(ctx, container.Image)
			pod.Spec.Containers[i].Image = image
		}
	}
	return n.writeManifest(Etcd, pod)
}

func (n Node) upgradeArgs(step protocol.UpgradeStep) []string {
	args, skipped := []string{"upgrade", "node"}, step.SkipChecks
	if step.First {
		// That check gives a pod 15 s, and tolerates none of the rack's taints. The appliance has made its own.
		args, skipped = []string{"upgrade", "apply", "v" + step.Version, "--yes"}, append([]string{"CreateJob"}, skipped...)
	}
	if len(skipped) > 0 {
		args = append(args, "--ignore-preflight-errors="+strings.Join(skipped, ","))
	}
	if n.Has(kubernetesDir + patchDir) {
		args = append(args, "--patches", n.Path(kubernetesDir+patchDir))
	}
	return args
}

// tidy gives back the room of the old release, and of the copy of etcd that kubeadm makes at every run.
// What it cannot remove does no harm.
func (n Node) tidy(ctx context.Context, step protocol.UpgradeStep) {
	backups, _ := filepath.Glob(n.Path(kubernetesDir + "tmp/kubeadm-*"))
	images, _ := filepath.Glob(n.Path(filepath.Dir(step.Sysext.Path()) + "/*"))
	for _, old := range append(backups, images...) {
		if old != n.Path(step.Sysext.Path()) {
			_ = os.RemoveAll(old)
		}
	}
	for _, image := range step.Obsolete {
		n.Unpin(ctx, image)
	}
}
