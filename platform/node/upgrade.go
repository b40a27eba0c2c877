package node

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/pilotlight/pilotlight/inventory/protocol"
)

const (
	// versionMarker holds the release of the last upgrade that succeeded, and kubeadmMarker the same for kubeadm's part alone.
	versionMarker = "var/lib/pilotlight/kubernetes.version"
	kubeadmMarker = "var/lib/pilotlight/kubeadm.version"
	nextKubeadm   = "opt/pilotlight/kubeadm"
)

// UpgradeNode runs the new kubeadm, and only then merges the new kubelet: systemd
// would start that at any crash of the old one, before its flags were fit for it.
func (h Host) UpgradeNode(ctx context.Context, step protocol.UpgradeStep) error {
	if err := h.extractFromSysext(ctx, step.Sysext, "/usr/bin/kubeadm", nextKubeadm); err != nil {
		return err
	}
	defer os.Remove(h.Path(nextKubeadm))
	if _, err := h.Run(ctx, h.Path(nextKubeadm), h.upgradeArgs(step)...); err != nil {
		return err
	}
	if err := h.Write(kubeadmMarker, []byte(step.Version)); err != nil {
		return err
	}
	if err := h.swapSysext(ctx, step.Sysext); err != nil {
		return err
	}
	if err := h.Systemctl(ctx, "restart", "kubelet"); err != nil {
		return err
	}
	if err := h.Sync(); err != nil {
		return err
	}
	h.tidy(ctx, step)
	return h.Write(versionMarker, []byte(step.Version))
}

// upgradeStackedEtcd has the kubelet restart a stacked member from another image, of the same minor version.
func (h Host) upgradeStackedEtcd(ctx context.Context, image string) error {
	pod, err := h.manifest(protocol.EtcdPod)
	if err != nil {
		return err
	}
	if err := h.Pull(ctx, image); err != nil {
		return err
	}
	for i, container := range pod.Spec.Containers {
		if container.Name == protocol.EtcdPod && container.Image != image {
			h.unpin(ctx, container.Image)
			pod.Spec.Containers[i].Image = image
		}
	}
	return h.writeManifest(protocol.EtcdPod, pod)
}

func (h Host) upgradeArgs(step protocol.UpgradeStep) []string {
	args, skipped := []string{"upgrade", "node"}, step.SkipChecks
	if step.First {
		// That check gives a pod 15 s, and tolerates none of the rack's taints. The appliance has made its own.
		args, skipped = []string{"upgrade", "apply", "v" + step.Version, "--yes"}, append([]string{"CreateJob"}, skipped...)
	}
	if len(skipped) > 0 {
		args = append(args, "--ignore-preflight-errors="+strings.Join(skipped, ","))
	}
	if h.Has(protocol.KubernetesDir + protocol.PatchDir) {
		args = append(args, "--patches", h.Path(protocol.KubernetesDir+protocol.PatchDir))
	}
	return args
}

// tidy gives back the room of the old release, and of the copy of etcd that kubeadm makes at every run.
// What it cannot remove does no harm.
func (h Host) tidy(ctx context.Context, step protocol.UpgradeStep) {
	backups, _ := filepath.Glob(h.Path(protocol.KubernetesDir + "tmp/kubeadm-*"))
	images, _ := filepath.Glob(h.Path(filepath.Dir(step.Sysext.Path()) + "/*"))
	for _, old := range append(backups, images...) {
		if old != h.Path(step.Sysext.Path()) {
			_ = os.RemoveAll(old)
		}
	}
	for _, image := range step.Obsolete {
		h.unpin(ctx, image)
	}
}
