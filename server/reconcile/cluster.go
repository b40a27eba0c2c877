package reconcile

import (
	"errors"

	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/platform/kube"
)

const clusterKey = "cluster.json"

// ErrNoCluster is returned by [Loop.Cluster] until kubeadm init has succeeded.
var ErrNoCluster = errors.New("the rack has no cluster yet")

// Cluster returns the rack's cluster.
func (l *Loop) Cluster() (*kube.Cluster, error) {
	if record, err := l.store.Cluster(); err != nil {
		return nil, err
	} else if !record.Initialised() {
		return nil, ErrNoCluster
	}
	return l.open()
}

// open returns a cluster that has been begun, whether or not it runs yet.
func (l *Loop) open() (*kube.Cluster, error) {
	l.opening.Lock()
	defer l.opening.Unlock()
	record, err := l.store.Cluster()
	if err != nil {
		return nil, err
	}
	// Until one has succeeded, the endpoint may change between attempts.
	if as := (lifecycle.Cluster{Endpoint: record.Endpoint, Address: record.Address}); l.cluster == nil || l.openedAs != as {
		keys, err := l.store.Key(clusterKey, func() ([]byte, error) { return kube.NewKeys(l.PKIDir) })
		if err != nil {
			return nil, err
		}
		if l.cluster, err = kube.OpenCluster(keys, record); err != nil {
			return nil, err
		}
		l.openedAs = as
	}
	return l.cluster, nil
}
