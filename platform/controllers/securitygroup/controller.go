package securitygroup

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/pilotlight/pilotlight/platform/internal/probe"
	"github.com/pilotlight/pilotlight/platform/internal/watched"
)

const (
	// everyNamespace is the queue's key for finding those that have work.
	everyNamespace = ""
	resync         = 10 * time.Minute
)

var errNotListed = errors.New("the SecurityGroups have not been listed yet")

// Options are what a replica is given.
type Options struct {
	API *rest.Config
	// Namespace holds the Lease, and Identity tells the replicas apart.
	Namespace, Identity string
	// Webhook must speak TLS.
	Webhook, Probes net.Listener
	Log             *slog.Logger
}

type controller struct {
	Options
	dynamic  dynamic.Interface
	metadata metadata.Interface
	queue    workqueue.TypedRateLimitingInterface[string]
	metrics  struct{ stamped, patches, failures prometheus.Counter }

	// Policies are only the marked ones, pods the managed ones, and namespaces the guarded ones.
	groups           *watched.Kind[securityGroup]
	policies         *watched.Kind[policy]
	pods, namespaces *watched.Kind[metav1.PartialObjectMetadata]

	// swept says what each namespace's groups were when its other pods were last looked at.
	swept map[string]string
	// marked has the names of each namespace's policies at the last pass.
	marked map[string][]string
}

// Run answers the webhook until ctx ends, and keeps labels and policies while it is the leader.
func Run(ctx context.Context, o Options) error {
	loose, looseErr := dynamic.NewForConfig(o.API)
	partial, partialErr := metadata.NewForConfig(o.API)
	leases, err := coordinationv1.NewForConfig(o.API)
	if err := errors.Join(looseErr, partialErr, err); err != nil {
		return err
	}
	c := &controller{Options: o, dynamic: loose, metadata: partial, swept: map[string]string{}, marked: map[string][]string{}}
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[string](100*time.Millisecond, 30*time.Second)
	c.queue = workqueue.NewTypedRateLimitingQueue(backoff)
	counter := func(name, help string) prometheus.Counter {
		return prometheus.NewCounter(prometheus.CounterOpts{Name: "securitygroup_" + name + "_total", Help: help})
	}
	c.metrics.stamped = counter("stamped_pods", "Pods labelled at admission.")
	c.metrics.patches = counter("label_patches", "Labels added to running pods, or removed from them.")
	c.metrics.failures = counter("failed_passes", "Passes over a namespace that are tried again.")

	group, ctx := errgroup.WithContext(ctx)
	context.AfterFunc(ctx, c.queue.ShutDown)
	c.groups = watched.Start[securityGroup](ctx, loose.Resource(groupsResource), watched.Options{Changed: c.queue.Add})
	c.policies = watched.Start[policy](ctx, loose.Resource(policiesResource), c.labelled(markerLabel))
	ready := func(context.Context) error {
		_, err := c.scopeOf(c.Namespace)
		return err
	}
	group.Go(func() error {
		return probe.Serve(ctx, o.Probes, probe.Handler(ready, c.metrics.stamped, c.metrics.patches, c.metrics.failures))
	})
	group.Go(func() error {
		return probe.Serve(ctx, o.Webhook, &admission.Webhook{Handler: admission.HandlerFunc(c.stamp)})
	})
	group.Go(func() error { return c.lead(ctx, leases) })
	return group.Wait()
}

// labelled queues the namespace of each object that changes, among those that have the label set to true.
func (c *controller) labelled(label string) watched.Options {
	return watched.Options{LabelSelector: label + "=true", Changed: c.queue.Add}
}

// lead stands for election again whenever it loses, so that the webhook outlasts a pause of the API.
func (c *controller) lead(ctx context.Context, leases coordinationv1.LeasesGetter) error {
	terms := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: c.Namespace, Name: "securitygroup-controller"},
			Client:     leases,
			LockConfig: resourcelock.ResourceLockConfig{Identity: c.Identity},
		},
		LeaseDuration: 30 * time.Second, RenewDeadline: 20 * time.Second, RetryPeriod: 4 * time.Second, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) { terms <- term }, OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return err
	}
	var electing sync.WaitGroup
	defer electing.Wait()
	electing.Go(func() {
		for ctx.Err() == nil {
			elector.Run(ctx)
		}
	})
	for {
		select {
		case <-ctx.Done():
			return nil
		case term := <-terms:
			c.work(term)
		}
	}
}

func (c *controller) work(ctx context.Context) {
	c.Log.Info("elected as the leader")
	c.pods = watched.Start[metav1.PartialObjectMetadata](ctx, c.metadata.Resource(podsResource), c.labelled(managedLabel))
	c.namespaces = watched.Start[metav1.PartialObjectMetadata](ctx, c.metadata.Resource(namespacesResource), c.labelled(guardedLabel))
	c.queue.Add(everyNamespace)
	context.AfterFunc(ctx, func() { c.queue.Add(everyNamespace) }) // It ends the wait below.
	for ctx.Err() == nil {
		namespace, shutDown := c.queue.Get()
		if shutDown {
			return
		}
		if err := c.reconcile(ctx, namespace); err == nil {
			c.queue.Forget(namespace)
		} else if c.queue.AddRateLimited(namespace); !errors.Is(err, errNotListed) && ctx.Err() == nil {
			c.metrics.failures.Inc()
			c.Log.Warn("cannot reconcile a namespace; retrying", "namespace", namespace, "error", err)
		}
		c.queue.Done(namespace)
	}
}
