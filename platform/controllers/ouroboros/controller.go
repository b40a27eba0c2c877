package ouroboros

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/pilotlight/pilotlight/platform/internal/probe"
	"github.com/pilotlight/pilotlight/platform/internal/watched"
)

// pause gathers a burst of changes into one write, and slows a fight with another writer.
const pause = 500 * time.Millisecond

type controller struct {
	sources  sources
	rewriter rewriter
	store    store
	log      *slog.Logger

	// lastErr is why the last pass failed, or nil.
	lastErr atomic.Pointer[error]
	// warned holds the last pass's warnings, which are not logged again.
	warned map[string]bool

	hosts  *prometheus.GaugeVec
	writes prometheus.Counter
}

// RunController keeps CoreDNS's rules in step with the cluster's hosts, and answers
// probes, until ctx ends. It leaves the rules in place: only [Cleanup] takes them away.
func RunController(ctx context.Context, api *rest.Config, s Settings, probes net.Listener, log *slog.Logger) error {
	typed, typedErr := kubernetes.NewForConfig(api)
	loose, err := dynamic.NewForConfig(api)
	if err := errors.Join(typedErr, err); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	changed := watched.NewSignal()
	c := &controller{
		sources: watchSources(ctx, s, typed, loose, changed.Raise), rewriter: s.rewriter(), store: s.store(typed), log: log,
		hosts: prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "ouroboros_hosts", Help: "Hosts that are diverted, and skipped."},
			[]string{"state"}),
		writes: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "ouroboros_writes_total", Help: "Changes and repairs of CoreDNS's rules.",
		}),
	}
	c.lastErr.Store(&errNotListed)
	watched.Start[corev1.ConfigMap](ctx, typed.CoreV1().ConfigMaps(metav1.NamespaceSystem),
		watched.Options{FieldSelector: "metadata.name=" + c.store.name, Changed: changed.Raise})

	missing := prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "ouroboros_gateway_api_missing", Help: "1 if the Gateway API is turned on, and not installed.",
	}, func() float64 {
		if c.sources.gatewayAPIMissing() {
			return 1
		}
		return 0
	})
	ready := func(context.Context) error { return *c.lastErr.Load() }
	group.Go(func() error { return probe.Serve(ctx, probes, probe.Handler(ready, c.hosts, c.writes, missing)) })
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		err := c.pass(ctx)
		c.lastErr.Store(&err)
		if err == nil {
			select {
			case <-ctx.Done():
			case <-changed:
			}
		}
	}, pause)
	return group.Wait()
}

func (c *controller) pass(ctx context.Context) error {
	warnings := map[string]bool{}
	defer func() { c.warned = warnings }()
	warn := func(message string) {
		if warnings[message] = true; !c.warned[message] {
			c.log.Warn(message)
		}
	}
	if c.sources.gatewayAPIMissing() {
		warn("the Gateway API is turned on and its CRDs are missing; it is watched once they are installed")
	}
	hosts, err := c.sources.hosts()
	if err != nil {
		return err
	}
	rules, skipped := c.rewriter.rules(hosts)
	for name, why := range skipped {
		warn(fmt.Sprintf("skipped %q: %s", name, why))
	}
	old, changed, err := c.store.put(ctx, rules)
	if err != nil {
		warn(err.Error())
		return err
	}
	if c.store.key == corefileKey && !reloads(old) {
		warn("the Corefile lacks the reload plugin, so a change takes effect only when CoreDNS restarts")
	}
	if changed {
		c.writes.Inc()
		c.log.Info("wrote CoreDNS's rules", "hosts", len(rules))
	}
	c.hosts.WithLabelValues("diverted").Set(float64(len(rules)))
	c.hosts.WithLabelValues("skipped").Set(float64(len(skipped)))
	return nil
}
