package kubeadm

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

// Certificates lists those that the machine has, by the names that kubeadm gives them.
func (n Node) Certificates() (all []inventory.Certificate) {
	for _, file := range []string{
		"apiserver", "apiserver-kubelet-client", "apiserver-etcd-client", "front-proxy-client",
		"etcd/server", "etcd/peer", "etcd/healthcheck-client",
	} {
		all = pki.AppendDescribed(all, strings.ReplaceAll(file, "/", "-"), n.Read(kubernetesDir+"pki/"+file+".crt"))
	}
	for _, file := range []string{"admin.conf", "super-admin.conf", "controller-manager.conf", "scheduler.conf"} {
		if config, err := clientcmd.Load([]byte(n.Read(kubernetesDir + file))); err == nil {
			if current := config.Contexts[config.CurrentContext]; current != nil && config.AuthInfos[current.AuthInfo] != nil {
				all = pki.AppendDescribed(all, file, string(config.AuthInfos[current.AuthInfo].ClientCertificateData))
			}
		}
	}
	all = pki.AppendDescribed(all, inventory.KubeletClientCertificate, n.Read(kubeletClient))
	return pki.AppendDescribed(all, inventory.KubeletServingCertificate, n.Read(kubeletPKI+"kubelet-server-current.pem"))
}

// Refresh needs no API server, so it also works once everything has expired.
func (n Node) Refresh(ctx context.Context, step protocol.RefreshStep) error {
	if step.Kubeadm != "" {
		// Left to find its configuration while the API is down, kubeadm would use its defaults.
		if err := n.kubeadm(ctx, step.Kubeadm, "certs", "renew", "all"); err != nil {
			return err
		}
	}
	if err := n.WriteAll(kubernetesDir, step.Files); err != nil {
		return err
	}
	for _, name := range step.Restart {
		if err := n.restart(name, step); err != nil {
			return err
		}
	}
	if len(step.Kubelet) == 0 {
		return nil
	}
	return n.reviveKubelet(ctx, step.Kubelet)
}

// reviveKubelet files a credential as the kubelet's own rotation would, which then carries on from it.
func (n Node) reviveKubelet(ctx context.Context, credential []byte) error {
	name := path.Join(kubeletPKI, time.Now().Format("kubelet-client-2006-01-02-15-04-05.pem"))
	if err := n.Write(name, credential); err != nil {
		return err
	}
	if err := renameio.Symlink(name, n.Path(kubeletClient)); err != nil {
		return err
	}
	_, err := n.Run(ctx, "systemctl", "restart", "kubelet")
	return err
}
