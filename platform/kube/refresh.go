package kube

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/platform/internal/kubeadm"
)

// RenewalStep returns the step that renews what m holds as a control plane or a member of etcd.
func (c *Cluster) RenewalStep(
	rack *inventory.Rack, m inventory.Machine, state lifecycle.State, stamp string,
) (step protocol.RefreshStep, err error) {
	if state.InEtcd {
		if step.EtcdFiles, err = c.memberFiles(rack, m); err != nil {
			return step, err
		}
	}
	if !state.IsControlPlane() {
		return step, nil
	}
	step.Restart, step.Stamp = protocol.RestartedPods, stamp
	member := c.member(rack, m, state.Installation.Address)
	member.Etcd = cmp.Or(state.EtcdVersion, rack.Kubernetes.EtcdVersions()[0])
	step.Kubeadm, err = member.Renewal(state.KubernetesVersion())
	if err == nil && len(rack.Topology().Etcd) > 0 {
		step.Files = map[string][]byte{}
		err = c.addEtcdClient(rack, step.Files)
	}
	return step, err
}

// KubeletCredential returns a client certificate and its key, for a kubelet that has let its own expire.
func (c *Cluster) KubeletCredential(rack *inventory.Rack, node string) ([]byte, error) {
	credential, err := c.keys.User("system:node:"+node, []string{"system:nodes"}, rack.Upkeep.Certificates())
	return slices.Concat(credential.Certificate, credential.Key), err
}

// Align brings what kubeadm reads at a join or an upgrade in line with the rack.
// running is the release that the cluster has reached, and members are those of an etcd that is not stacked.
func (c *Cluster) Align(ctx context.Context, rack *inventory.Rack, running, etcdVersion string, members []netip.Addr) error {
	configMaps := c.client.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	stored, err := configMaps.Get(ctx, "kubeadm-config", metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("kubeadm's configuration: %w", err)
	}
	const key = "ClusterConfiguration"
	aligned, err := kubeadm.Aligned(stored.Data[key], rack, running, etcdVersion, protocol.EtcdServers(members))
	if err != nil || aligned == stored.Data[key] {
		return err
	}
	stored.Data[key] = aligned
	_, err = configMaps.Update(ctx, stored, metav1.UpdateOptions{})
	return err
}
