// Package kube is the appliance's side of the cluster: its keys, the steps that build it, its API and its etcd.
package kube

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/platform/internal/pki"
)

// ownCredentialLifetime is that of the certificates with which the appliance
// calls the API and etcd. They are replaced halfway through.
const ownCredentialLifetime = 24 * time.Hour

// adminGroup gets its rights from a binding that can be removed, unlike system:masters.
const adminGroup = "kubeadm:cluster-admins"

// NewKeys returns the content of a key file for a new cluster. It takes the
// authorities that are in dir, if that is set, and generates the rest.
func NewKeys(dir string) ([]byte, error) {
	if dir == "" {
		return pki.Generate()
	}
	keys, err := pki.Adopt(os.DirFS(dir))
	if err != nil {
		return nil, fmt.Errorf("the keys in %s: %w", dir, err)
	}
	return keys, nil
}

// Cluster is a cluster as the holder of its keys sees it, whether or not it runs yet.
type Cluster struct {
	keys     *pki.Keys
	endpoint inventory.Endpoint
	address  netip.Addr
	// listed has the Nodes by name, as last read.
	listed atomic.Pointer[map[string]*corev1.Node]

	mu       sync.Mutex
	api      *rest.Config
	dial     *rest.Config // api, but for a connection of its own
	client   *kubernetes.Clientset
	etcd     *tls.Config
	issuedAt time.Time
}

// OpenCluster takes what [NewKeys] returned. It does not contact the endpoint.
func OpenCluster(keyFile []byte, record lifecycle.Cluster) (*Cluster, error) {
	keys, err := pki.Parse(keyFile)
	if err != nil {
		return nil, err
	}
	return &Cluster{keys: keys, endpoint: record.Endpoint, address: record.Address}, nil
}

// Kubeconfig returns a new kubeconfig, whose cluster and context have the given
// name. With no user, it is an administrator's.
func (c *Cluster) Kubeconfig(name, user string, groups []string, lifetime time.Duration) ([]byte, error) {
	if user == "" {
		user, groups = "admin", []string{adminGroup}
	}
	credential, err := c.keys.User(user, groups, lifetime)
	if err != nil {
		return nil, err
	}
	user = name + "-" + user
	return clientcmd.Write(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{
			name: {Server: "https://" + c.endpoint.HostPort(), CertificateAuthorityData: c.keys.CA()},
		},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{user: {ClientCertificateData: credential.Certificate, ClientKeyData: credential.Key}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: user}},
		CurrentContext: name,
	})
}

// API returns the appliance's own access to the cluster, good for some hours.
func (c *Cluster) API() (*rest.Config, error) {
	api, _, err := c.connect()
	return api, err
}

func (c *Cluster) connect() (*rest.Config, *kubernetes.Clientset, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.renewLocked()
	return c.api, c.client, err
}

// apiAt returns settings for a new connection to one API server or balancer.
func (c *Cluster) apiAt(at netip.AddrPort) (*rest.Config, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.renewLocked(); err != nil {
		return nil, err
	}
	api := rest.CopyConfig(c.dial)
	api.Host, api.ServerName = "https://"+at.String(), "kubernetes"
	return api, nil
}

func (c *Cluster) etcdSettings() (*tls.Config, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.renewLocked()
	return c.etcd, err
}

func (c *Cluster) renewLocked() error {
	// Round(0) goes by the wall clock, as the certificates do. Those from before it was set back are not valid yet.
	now := time.Now().Round(0)
	if age := now.Sub(c.issuedAt); age >= 0 && age < ownCredentialLifetime/2 {
		return nil
	}
	admin, adminErr := c.keys.User("pilotlight", []string{adminGroup}, ownCredentialLifetime)
	forEtcd, etcdErr := c.keys.EtcdClient("pilotlight", ownCredentialLifetime)
	if err := errors.Join(adminErr, etcdErr); err != nil {
		return err
	}
	dial := &rest.Config{
		TLSClientConfig: rest.TLSClientConfig{CAData: c.keys.CA(), CertData: admin.Certificate, KeyData: admin.Key},
		Proxy:           direct,
	}
	// client-go caches no transport that has a Proxy, so each client would dial anew.
	shared, err := rest.TransportFor(dial)
	if err != nil {
		return err
	}
	host := "https://" + c.endpoint.At(c.address).HostPort() // The appliance may not know the name.
	api := &rest.Config{Host: host, Transport: shared, QPS: 50, Burst: 100}
	client, clientErr := kubernetes.NewForConfig(api)
	pair, pairErr := tls.X509KeyPair(forEtcd.Certificate, forEtcd.Key)
	if err := errors.Join(clientErr, pairErr); err != nil {
		return err
	}
	c.etcd = &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{pair}}
	c.etcd.RootCAs.AppendCertsFromPEM(c.keys.EtcdCA())
	c.api, c.dial, c.client, c.issuedAt = api, dial, client, now
	return nil
}

// direct keeps the rack's own API clear of the proxy that leads to the upstreams.
func direct(*http.Request) (*url.URL, error) { return nil, nil }

// Authorities lists the cluster's certificate authorities.
func (c *Cluster) Authorities() []inventory.Certificate { return c.keys.Authorities() }
