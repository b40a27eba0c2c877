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
	"github.com/pilotlight/pilotlight/platform/internal/etcd"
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
	// api and client are the appliance's own access. Their transport renews the certificate.
	api    *rest.Config
	client *kubernetes.Clientset
	// listed has the Nodes by name, as last read.
	listed atomic.Pointer[map[string]*corev1.Node]

	mu  sync.Mutex
	own credentials
}

// credentials are those with which the appliance calls the API and etcd.
type credentials struct {
	issuedAt time.Time
	// dial is for a connection of its own. Every other call shares transport.
	dial      *rest.Config
	transport http.RoundTripper
	etcd      *tls.Config
}

// OpenCluster takes what [NewKeys] returned. It does not contact the endpoint.
func OpenCluster(keyFile []byte, record lifecycle.Cluster) (*Cluster, error) {
	keys, err := pki.Parse(keyFile)
	if err != nil {
		return nil, err
	}
	c := &Cluster{keys: keys, endpoint: record.Endpoint, address: record.Address}
	host := "https://" + c.endpoint.At(c.address).HostPort() // The appliance may not know the name.
	c.api = &rest.Config{Host: host, Transport: renewingTransport{c}, QPS: 50, Burst: 100}
	if c.client, err = kubernetes.NewForConfig(c.api); err != nil {
		return nil, err
	}
	return c, nil
}

// Kubeconfig returns a new kubeconfig, whose cluster and context have the given
// name. With no user, it is an administrator's.
func (c *Cluster) Kubeconfig(name, user string, groups []string, lifetime time.Duration) ([]byte, error) {
	if user == "" {
		user, groups = "admin", []string{adminGroup}
	}
	cert, err := c.keys.User(user, groups, lifetime)
	if err != nil {
		return nil, err
	}
	user = name + "-" + user
	return clientcmd.Write(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{
			name: {Server: "https://" + c.endpoint.HostPort(), CertificateAuthorityData: c.keys.CA()},
		},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{user: {ClientCertificateData: cert.Certificate, ClientKeyData: cert.Key}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: user}},
		CurrentContext: name,
	})
}

// renewingTransport sends each request with the cluster's current credentials.
type renewingTransport struct{ cluster *Cluster }

func (t renewingTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	own, err := t.cluster.credentials()
	if err != nil {
		return nil, err
	}
	return own.transport.RoundTrip(r)
}

// CancelRequest keeps client-go from logging at each timeout that it cannot cancel. The request's context does that.
func (renewingTransport) CancelRequest(*http.Request) {}

// Etcd returns a client of the cluster's etcd.
func (c *Cluster) Etcd() etcd.Client {
	return etcd.Client{TLS: func() (*tls.Config, error) {
		own, err := c.credentials()
		return own.etcd, err
	}}
}

// credentials issues new ones when they are due.
func (c *Cluster) credentials() (none credentials, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// Round(0) goes by the wall clock, as the certificates do. Those from before it was set back are not valid yet.
	now := time.Now().Round(0)
	if age := now.Sub(c.own.issuedAt); age >= 0 && age < ownCredentialLifetime/2 {
		return c.own, nil
	}
	admin, adminErr := c.keys.User("pilotlight", []string{adminGroup}, ownCredentialLifetime)
	forEtcd, etcdErr := c.keys.EtcdClient("pilotlight", ownCredentialLifetime)
	if err := errors.Join(adminErr, etcdErr); err != nil {
		return none, err
	}
	dial := &rest.Config{
		TLSClientConfig: rest.TLSClientConfig{CAData: c.keys.CA(), CertData: admin.Certificate, KeyData: admin.Key},
		Proxy:           direct,
	}
	// client-go caches no transport that has a Proxy, so each client would dial anew.
	shared, sharedErr := rest.TransportFor(dial)
	pair, pairErr := tls.X509KeyPair(forEtcd.Certificate, forEtcd.Key)
	if err := errors.Join(sharedErr, pairErr); err != nil {
		return none, err
	}
	c.own = credentials{now, dial, shared, &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{pair}}}
	c.own.etcd.RootCAs.AppendCertsFromPEM(c.keys.EtcdCA())
	return c.own, nil
}

// direct keeps the rack's own API clear of the proxy that leads to the upstreams.
func direct(*http.Request) (*url.URL, error) { return nil, nil }

// Authorities lists the cluster's certificate authorities.
func (c *Cluster) Authorities() []inventory.Certificate { return c.keys.Authorities() }
