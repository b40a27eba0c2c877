package reconcile

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/platform/kube"
)

const clusterKey = "cluster.json"

// ClusterConnection opens the rack's cluster, and caches the client.
type ClusterConnection struct {
	// PKIDir, if set, holds the certificate authorities for a new cluster.
	PKIDir string

	store *store.Store

	mu      sync.Mutex
	cluster *kube.Cluster
	// openedAs has the endpoint and the address with which cluster was opened.
	openedAs lifecycle.Cluster
}

// ErrNoCluster is returned by [ClusterConnection.Get] until kubeadm init has succeeded.
var ErrNoCluster = errors.New("the rack has no cluster yet")

// Get returns the rack's cluster.
func (conn *ClusterConnection) Get() (*kube.Cluster, error) {
	if record, err := conn.store.Cluster(); err != nil {
		return nil, err
	} else if !record.Initialised() {
		return nil, ErrNoCluster
	}
	return conn.open()
}

// open returns a cluster whose creation has begun, whether or not the cluster runs yet.
func (conn *ClusterConnection) open() (*kube.Cluster, error) {
	conn.mu.Lock()
	defer conn.mu.Unlock()
	record, err := conn.store.Cluster()
	if err != nil {
		return nil, err
	}
	// Until kubeadm init has succeeded, the endpoint may change between attempts.
	if as := (lifecycle.Cluster{Endpoint: record.Endpoint, Address: record.Address}); conn.cluster == nil || conn.openedAs != as {
		keys, err := conn.store.Key(clusterKey, func() ([]byte, error) { return kube.NewKeys(conn.PKIDir) })
		if err != nil {
			return nil, err
		}
		if conn.cluster, err = kube.OpenCluster(keys, record); err != nil {
			return nil, err
		}
		conn.openedAs = as
	}
	return conn.cluster, nil
}

// A clusterView is the rack and its cluster, as of one moment.
type clusterView struct {
	rack *inventory.Rack
	// cluster is nil until its keys have been made. nodes is nil while the API is unreachable, and unreachable says why.
	cluster     *kube.Cluster
	nodes       map[string]kube.Node
	unreachable error
}

func (conn *ClusterConnection) view(ctx context.Context, rack *inventory.Rack) *clusterView {
	view := &clusterView{rack: rack, unreachable: ErrNoCluster}
	record, err := conn.store.Cluster()
	if err == nil && record.Started() {
		view.cluster, err = conn.open()
	}
	if err != nil {
		view.unreachable = err
	}
	if err != nil || !record.Initialised() {
		return view
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	if view.nodes, view.unreachable = view.cluster.Nodes(ctx); view.unreachable != nil {
		view.unreachable = fmt.Errorf("the Kubernetes API does not answer: %w", view.unreachable)
	}
	return view
}

func (conn *ClusterConnection) restConfig() (*rest.Config, error) {
	cluster, err := conn.Get()
	if err != nil {
		return nil, err
	}
	return cluster.API()
}

// keepWatching passes a watch's events on to listener, from when there is a cluster until ctx ends.
func (conn *ClusterConnection) keepWatching(
	ctx context.Context, watch func(*kube.Cluster, context.Context, func()) error, listener chan struct{},
) {
	for ctx.Err() == nil {
		changed := conn.store.Changed()
		cluster, err := conn.Get()
		if err != nil {
			await(ctx, changed, time.After(healthInterval))
			continue
		}
		// The loop's own calls say why the API does not answer.
		_ = watch(cluster, ctx, func() { signal(listener) })
		await(ctx, nil, time.After(retryDelay))
	}
}
