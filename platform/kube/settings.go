package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/platform/internal/kubeadm"
)

// SettingsStep returns the configuration and the files from which kubeadm writes a member's settings, or the cluster's.
// With keepKubelet, the kubelets' shared settings are those that the cluster has, as at a join, and not the rack's.
func (c *Cluster) SettingsStep(
	ctx context.Context, rack *inventory.Rack, m inventory.Machine, state lifecycle.State, keepKubelet bool,
) (none protocol.KubeadmStep, err error) {
	var kubelet string
	if keepKubelet {
		stored, err := c.client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, "kubelet-config", metav1.GetOptions{})
		if err != nil {
			return none, fmt.Errorf("the kubelets' configuration: %w", err)
		}
		kubelet = stored.Data["kubelet"]
	}
	if !state.IsControlPlane() {
		m.Roles = []inventory.Role{inventory.Worker} // The rack file may have promoted it, which needs a reinstall.
	}
	member := c.member(rack, m, state.Installation.Address)
	member.Etcd = cmp.Or(state.EtcdVersion, rack.Kubernetes.EtcdVersions()[0])
	step, err := member.Settings(state.KubernetesVersion(), kubelet)
	if err == nil && state.IsControlPlane() {
		step.Files[kubeadm.EncryptionFile] = kubeadm.EncryptionConfig(c.keys.EncryptionKey(), !state.Chore.KeyReadOnly)
	}
	return step, err
}

// restartPatch is what `kubectl rollout restart` does, but can be repeated.
func restartPatch(stamp string) []byte {
	return fmt.Appendf(nil, `{"spec": {"template": {"metadata": {"annotations": {%q: %q}}}}}`, protocol.StampKey, stamp)
}

// RestartProxy has kube-proxy's pods replaced, one at a time.
func (c *Cluster) RestartProxy(ctx context.Context, stamp string) error {
	sets := c.client.AppsV1().DaemonSets(metav1.NamespaceSystem)
	// It has no readiness probe, so without this a pod that exits at once would count as running, and the next would go too.
	_, err := sets.Patch(ctx, "kube-proxy", types.MergePatchType, []byte(`{"spec": {"minReadySeconds": 5}}`), metav1.PatchOptions{})
	if err == nil {
		_, err = sets.Patch(ctx, "kube-proxy", types.MergePatchType, restartPatch(stamp), metav1.PatchOptions{})
	}
	return ignoreNotFound(err)
}

// RestartDNS has CoreDNS's pods replaced, if one is on the Node. A pod keeps the name servers that its Node had when it started.
func (c *Cluster) RestartDNS(ctx context.Context, node, stamp string) error {
	pods, err := c.client.CoreV1().Pods(metav1.NamespaceSystem).
		List(ctx, metav1.ListOptions{LabelSelector: "k8s-app=kube-dns", FieldSelector: "spec.nodeName=" + node})
	if err != nil || len(pods.Items) == 0 {
		return err
	}
	_, err = c.client.AppsV1().Deployments(metav1.NamespaceSystem).
		Patch(ctx, "coredns", types.MergePatchType, restartPatch(stamp), metav1.PatchOptions{})
	return ignoreNotFound(err)
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// RewriteSecrets has the API server store each Secret again, with its present key. It skips those in done, and adds to that.
func (c *Cluster) RewriteSecrets(ctx context.Context, done map[string]bool) (failed error) {
	secrets := c.client.CoreV1()
	err := EachItem(ctx, secrets.Secrets("").List, func(secret *corev1.Secret) {
		if done[string(secret.UID)] || failed != nil {
			return
		}
		// After a conflict, somebody else has written it.
		_, err := secrets.Secrets(secret.Namespace).Update(ctx, secret, metav1.UpdateOptions{})
		if err == nil || apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			done[string(secret.UID)] = true
		} else {
			failed = fmt.Errorf("%d are encrypted, and %s/%s is not yet: %w", len(done), secret.Namespace, secret.Name, err)
		}
	})
	return errors.Join(failed, err)
}
