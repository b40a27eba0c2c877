package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// Store is where the cluster's record and keys are kept.
type Store interface {
	Cluster() lifecycle.Cluster
	Key(name string, generate func() ([]byte, error)) ([]byte, error)
}

// Connection opens the rack's cluster, and caches the client.
type Connection struct {
	Store Store
	// PKIDir, if set, holds the certificate authorities for a new cluster.
	PKIDir string

	mu      sync.Mutex
	cluster *Cluster
}

// Get returns the rack's cluster, or [lifecycle.ErrNoCluster].
func (conn *Connection) Get() (*Cluster, error) {
	if !conn.Store.Cluster().Initialised() {
		return nil, lifecycle.ErrNoCluster
	}
	return conn.Open()
}

// API returns the appliance's own access to the rack's cluster, or [lifecycle.ErrNoCluster].
func (conn *Connection) API() (*rest.Config, error) {
	cluster, err := conn.Get()
	if err != nil {
		return nil, err
	}
	return cluster.api, nil
}

// Open returns a cluster whose creation has begun, whether or not it runs yet. The first call makes the keys.
func (conn *Connection) Open() (*Cluster, error) {
	conn.mu.Lock()
	defer conn.mu.Unlock()
	record := conn.Store.Cluster()
	// Until kubeadm init has succeeded, the endpoint may change between attempts.
	if c := conn.cluster; c != nil && c.endpoint == record.Endpoint && c.address == record.Address {
		return c, nil
	}
	keys, err := conn.Store.Key(lifecycle.ClusterKeyFile, func() ([]byte, error) { return NewKeys(conn.PKIDir) })
	if err == nil {
		conn.cluster, err = OpenCluster(keys, record)
	}
	return conn.cluster, err
}

// CheckUnused returns nil if nothing answers at endpoint. It makes a TLS handshake,
// because a balancer accepts TCP connections even when it has no server behind it.
func CheckUnused(ctx context.Context, endpoint inventory.Endpoint) error {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	// Nothing is sent, and anyone's certificate is reason enough to stop.
	dialer := tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true}}
	conn, err := dialer.DialContext(ctx, "tcp", endpoint.HostPort())
	if _, unresolved := errors.AsType[*net.DNSError](err); unresolved {
		return fmt.Errorf("cannot look for a cluster at %s, which has no address in DNS; add it there, or set kubernetes.balancer.address",
			endpoint.Host())
	} else if err != nil {
		return nil
	}
	conn.Close()
	return fmt.Errorf("something answers at %s", endpoint.HostPort())
}
