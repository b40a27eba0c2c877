package kube

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"path"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	bootstrap "k8s.io/cluster-bootstrap/token/api"
	tokens "k8s.io/cluster-bootstrap/token/util"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/platform/internal/etcd"
	"github.com/pilotlight/pilotlight/platform/internal/kubeadm"
)

const joinTokenLifetime = 15 * time.Minute

func (c *Cluster) member(rack *inventory.Rack, m inventory.Machine, addr netip.Addr) kubeadm.Member {
	return kubeadm.Member{Rack: rack, Machine: m, Address: addr, Endpoint: c.endpoint, EndpointAddress: c.address}
}

// InitStep returns the step with which m, at addr, starts the cluster. It holds all the cluster's keys.
func (c *Cluster) InitStep(
	rack *inventory.Rack, m inventory.Machine, addr netip.Addr, etcdVersion string, founding lifecycle.Founding,
) (protocol.KubeadmStep, error) {
	member := c.member(rack, m, addr)
	member.Etcd = etcdVersion
	step, err := member.Init(founding)
	return step, errors.Join(err, c.addKeys(rack, step.Files))
}

func (c *Cluster) addKeys(rack *inventory.Rack, files map[string][]byte) error {
	for name, content := range c.keys.Files() {
		files["pki/"+name] = content
	}
	files[kubeadm.EncryptionFile] = kubeadm.EncryptionConfig(c.keys.EncryptionKey(), true)
	if len(rack.Topology().Etcd) == 0 {
		return nil
	}
	delete(files, "pki/etcd/ca.key")
	return c.addEtcdClient(rack, files)
}

func (c *Cluster) addEtcdClient(rack *inventory.Rack, files map[string][]byte) error {
	client, err := c.keys.EtcdClient("kube-apiserver-etcd-client", rack.Upkeep.Certificates())
	files["pki/apiserver-etcd-client.crt"], files["pki/apiserver-etcd-client.key"] = client.Certificate, client.Key
	return err
}

// JoinStep returns the step with which m, at addr, joins, with a token made for
// this attempt and, for a control plane, all the cluster's keys. m must not be a
// member now: any Node of its name is taken to be left from an earlier install
// or attempt, and is deleted.
func (c *Cluster) JoinStep(ctx context.Context, rack *inventory.Rack, m inventory.Machine, addr netip.Addr) (protocol.KubeadmStep, error) {
	if err := c.DeleteNode(ctx, m.Name); err != nil {
		return protocol.KubeadmStep{}, err
	}
	token, err := createToken(ctx, c.client, m.Name)
	if err != nil {
		return protocol.KubeadmStep{}, fmt.Errorf("create a join token: %w", err)
	}
	step, err := c.member(rack, m, addr).Join(token, c.keys.CA())
	if err == nil && m.Has(inventory.ControlPlane) {
		err = c.addKeys(rack, step.Files)
	}
	return step, err
}

func createToken(ctx context.Context, client kubernetes.Interface, machine string) (string, error) {
	token, err := tokens.GenerateBootstrapToken()
	if err != nil {
		return "", err
	}
	id, secret, _ := strings.Cut(token, ".")
	_, err = client.CoreV1().Secrets(metav1.NamespaceSystem).Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: tokens.BootstrapTokenSecretName(id)},
		Type:       bootstrap.SecretTypeBootstrapToken,
		StringData: map[string]string{
			bootstrap.BootstrapTokenIDKey:               id,
			bootstrap.BootstrapTokenSecretKey:           secret,
			bootstrap.BootstrapTokenDescriptionKey:      "Made by Pilotlight for " + machine,
			bootstrap.BootstrapTokenExpirationKey:       time.Now().Add(joinTokenLifetime).UTC().Format(time.RFC3339),
			bootstrap.BootstrapTokenUsageAuthentication: "true",
			bootstrap.BootstrapTokenExtraGroupsKey:      "system:bootstrappers:kubeadm:default-node-token",
		},
	}, metav1.CreateOptions{})
	return token, err
}

// EtcdStep returns the step that starts m as a member of an etcd that is not stacked. members
// includes m, and has either all the founders or the members of the running etcd. The step holds no authority's key.
func (c *Cluster) EtcdStep(
	rack *inventory.Rack, m inventory.Machine, version string, members map[string]netip.Addr, founding bool,
) (protocol.EtcdStep, error) {
	files, issueErr := c.memberFiles(rack, m)
	config, err := etcd.Config(m, members, founding)
	files[path.Base(inventory.EtcdConfigPath)] = config
	return protocol.EtcdStep{Image: rack.Kubernetes.EtcdImage(version), Files: files}, errors.Join(issueErr, err)
}

func (c *Cluster) memberFiles(rack *inventory.Rack, m inventory.Machine) (map[string][]byte, error) {
	credential, err := c.keys.EtcdMember(m.Name, m.Address, rack.Upkeep.Certificates())
	return map[string][]byte{
		protocol.EtcdCAFile: c.keys.EtcdCA(), protocol.EtcdCertFile: credential.Certificate, protocol.EtcdKeyFile: credential.Key,
	}, err
}
