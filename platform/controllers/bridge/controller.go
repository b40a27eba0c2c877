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
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/pilotlight/pilotlight/platform/internal/probe"
	"github.com/pilotlight/pilotlight/platform/internal/watched"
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
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.Health.String())
	if err != nil {
		return fmt.Errorf("%w; set the bridge component's healthPort to a free port", err)
	}
	group, ctx := errgroup.WithContext(ctx)
	changed := watched.NewSignal()
	c := &controller{Settings: s, log: log, nodes: watched.Start[corev1.Node](ctx, client.Nodes(), watched.Options{
		Changed: changed.Raise, Failed: func(err error) { log.Warn("cannot watch Nodes", "error", err) },
	})}
	c.notReady.Store(new("waiting for the list of Nodes"))
	mux := http.NewServeMux()
	mux.HandleFunc("GET /readyz", c.serveReadiness)
	group.Go(func() error { return probe.Serve(ctx, listener, mux) })

	// On a partial list, the routes to the other nodes would look stale.
	cache.WaitForCacheSync(ctx.Done(), c.nodes.Known)
	for repair := time.Tick(repairInterval); ctx.Err() == nil; {
		c.report(c.sync())
		select {
		case <-ctx.Done():
		case <-changed:
		case <-repair:
		}
	}
	return group.Wait()
}

type controller struct {
	Settings
	log      *slog.Logger
	nodes    *watched.Kind[corev1.Node]
	notReady atomic.Pointer[string] // why the node is not ready; empty if it is
}

// sync makes one pass. It does all that it can: one unreachable peer must not
// cut this node off from the rest.
func (c *controller) sync() error {
	nodes, err := c.nodes.List("")
	if err != nil {
		return err
	}
	self, peers, err := c.members(nodes)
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

// report publishes the outcome of a pass, and logs it if it differs from the last.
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
