package node

import (
	"context"
	"path"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/platform/internal/pki"
)

const (
	kubeletPKI = "/var/lib/kubelet/pki/"
	// kubeletClient is a link, which the kubelet moves at each rotation.
	kubeletClient = kubeletPKI + "kubelet-client-current.pem"
)

// certificates lists those that the machine has. kubeadm's go by the names that kubeadm gives them.
func (h Host) certificates() (all []inventory.Certificate) {
	for _, file := range []string{
		"apiserver", "apiserver-kubelet-client", "apiserver-etcd-client", "front-proxy-client",
		"etcd/server", "etcd/peer", "etcd/healthcheck-client",
	} {
		all = pki.AppendDescribed(all, strings.ReplaceAll(file, "/", "-"), h.Read(protocol.KubernetesDir+"pki/"+file+".crt"))
	}
	for _, file := range []string{"admin.conf", "super-admin.conf", "controller-manager.conf", "scheduler.conf"} {
		if config, err := clientcmd.Load([]byte(h.Read(protocol.KubernetesDir + file))); err == nil {
			if current := config.Contexts[config.CurrentContext]; current != nil && config.AuthInfos[current.AuthInfo] != nil {
				all = pki.AppendDescribed(all, file, string(config.AuthInfos[current.AuthInfo].ClientCertificateData))
			}
		}
	}
	all = pki.AppendDescribed(all, inventory.KubeletClientCertificate, h.Read(kubeletClient))
	all = pki.AppendDescribed(all, inventory.KubeletServingCertificate, h.Read(kubeletPKI+"kubelet-server-current.pem"))
	return pki.AppendDescribed(all, "etcd-member", h.Read(path.Join(inventory.EtcdDir, protocol.EtcdCertFile)))
}

// Refresh renews the machine's certificates, or points its API server at etcd's members.
// It needs no API server, so it also works once everything has expired.
func (h Host) Refresh(ctx context.Context, step protocol.RefreshStep) error {
	if err := h.writeAll(inventory.EtcdDir, step.EtcdFiles); err != nil {
		return err
	}
	if step.Kubeadm != "" {
		// Left to find its configuration while the API is down, kubeadm would use its defaults.
		if err := h.kubeadm(ctx, step.Kubeadm, "certs", "renew", "all"); err != nil {
			return err
		}
	}
	if err := h.writeAll(protocol.KubernetesDir, step.Files); err != nil {
		return err
	}
	for _, name := range step.Restart {
		if err := h.restart(name, step); err != nil {
			return err
		}
	}
	if len(step.Kubelet) == 0 {
		return nil
	}
	return h.reviveKubelet(ctx, step.Kubelet)
}

// reviveKubelet files a credential as the kubelet's own rotation would, which then carries on from it.
func (h Host) reviveKubelet(ctx context.Context, credential []byte) error {
	name := path.Join(kubeletPKI, time.Now().Format("kubelet-client-2006-01-02-15-04-05.pem"))
	if err := h.Write(name, credential); err != nil {
		return err
	}
	if err := renameio.Symlink(name, h.Path(kubeletClient)); err != nil {
		return err
	}
	return h.Systemctl(ctx, "restart", "kubelet")
}
