// Package bridge is the smallest pod network that works: on each node a Linux
// bridge made by the reference CNI plugins, a route to every other node's pods,
// and masquerading for what leaves the cluster. The nodes must share a link.
//
// Nothing is undone on exit, so pods stay connected while it restarts.
package bridge

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	corev1listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/pilotlight/pilotlight/platform/internal/probe"
)

// repairInterval bounds how long the node can differ from what it should be.
// Routes vanish with their link, and a firewall reload may flush every table.
const repairInterval = 3 * time.Second

// Run keeps this node's part of the pod network in order until ctx ends.
func Run(ctx context.Context, api *rest.Config, s Settings, log *slog.Logger) error {
	client, err := corev1client.NewForConfig(api)
	if err != nil {
		return err
	}
	c := &controller{Settings: s, log: log, changed: make(chan struct{}, 1)}
	c.notReady.Store(new("waiting for the list of Nodes"))
	if err := c.watchNodes(client); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.Health.String())
	if err != nil {
		return fmt.Errorf("%w; set the bridge component's healthPort to a free port", err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /readyz", c.serveReadiness)

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		c.nodes.RunWithContext(ctx)
		return nil
	})
	group.Go(func() error {
		c.keepInOrder(ctx)
		return nil
	})
	group.Go(func() error { return probe.Serve(ctx, listener, mux) })
	return group.Wait()
}

type controller struct {
	Settings
	log      *slog.Logger
	nodes    cache.SharedIndexInformer
	changed  chan struct{}          // a Node has changed since the last pass
	notReady atomic.Pointer[string] // why the node is not ready; empty if it is
}

func (c *controller) watchNodes(client *corev1client.CoreV1Client) error {
	source := cache.NewListWatchFromClient(client.RESTClient(), "nodes", "", fields.Everything())
	c.nodes = cache.NewSharedIndexInformer(source, &corev1.Node{}, 0, cache.Indexers{})
	wake := func(any) {
		select {
		case c.changed <- struct{}{}:
		default:
		}
	}
	_, err := c.nodes.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    wake,
		UpdateFunc: func(_, node any) { wake(node) },
		DeleteFunc: wake,
	})
	return errors.Join(err, c.nodes.SetWatchErrorHandler(func(_ *cache.Reflector, err error) {
		c.log.Warn("cannot watch Nodes", "error", err)
	}))
}

func (c *controller) keepInOrder(ctx context.Context) {
	// On a partial list, the routes to the other nodes would look stale.
	if !cache.WaitForCacheSync(ctx.Done(), c.nodes.HasSynced) {
		return
	}
	repair := time.NewTicker(repairInterval)
	defer repair.Stop()
	for {
		c.report(c.sync())
		select {
		case <-ctx.Done():
			return
		case <-c.changed:
		case <-repair.C:
		}
	}
}

// sync makes one pass. It does all that it can: one unreachable peer must not
// cut this node off from the rest.
func (c *controller) sync() error {
	nodes, err := corev1listers.NewNodeLister(c.nodes.GetIndexer()).List(labels.Everything())
	if err != nil {
		return err
	}
	self, peers, err := c.survey(nodes)
	if err != nil {
		return err
	}
	// The CNI config comes last, since it is what turns the Node Ready.
	return errors.Join(
		syncRoutes(peers, c.PodCIDR, c.log),
		syncMasquerade(c.PodCIDR, c.log),
		syncCNIConfig(self, c.Settings, c.log),
	)
}

// report publishes the outcome of a pass, and logs it if it is news.
func (c *controller) report(err error) {
	var reason string
	if err != nil {
		reason = err.Error()
	}
	switch before := c.notReady.Swap(&reason); {
	case *before == reason:
	case err != nil:
		c.log.Warn("the pod network is not ready", "error", err)
	default:
		c.log.Info("the pod network is ready")
	}
}

func (c *controller) serveReadiness(w http.ResponseWriter, _ *http.Request) {
	if reason := *c.notReady.Load(); reason != "" {
		http.Error(w, reason, http.StatusServiceUnavailable)
	}
}
