// Package packages is the Package API and its operator, which installs each
// Package's components with Helm and reports whether they work.
package packages

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/pilotlight/pilotlight/platform/internal/charts"
	"github.com/pilotlight/pilotlight/platform/internal/release"
)

// Operator keeps the cluster's Helm releases as its Packages describe them.
type Operator struct {
	API     *rest.Config
	Library charts.Library
	Log     *slog.Logger
}

// Run waits to be elected, then works until ctx ends. If it returns an error
// the process must exit: the lease may be lost with a pass still under way.
func (o Operator) Run(ctx context.Context) error {
	// The pod can start before the CRDs of its own release are served.
	if err := AwaitAPI(ctx, o.API); err != nil {
		return err
	}
	mgr, err := o.newManager()
	if err != nil {
		return fmt.Errorf("set up the Package operator: %w", err)
	}
	return mgr.Start(ctx)
}

func (o Operator) newManager() (manager.Manager, error) {
	scheme := newScheme()
	workloads := []client.Object{&appsv1.DaemonSet{}, &appsv1.Deployment{}, &appsv1.StatefulSet{}}
	cached := map[client.Object]cache.ByObject{}
	for _, kind := range workloads {
		cached[kind] = cache.ByObject{Label: labels.SelectorFromSet(labels.Set{"app.kubernetes.io/managed-by": "Helm"})}
	}
	mgr, err := manager.New(o.API, manager.Options{
		Scheme:  scheme,
		Logger:  logr.FromSlogHandler(o.Log.Handler()),
		Cache:   cache.Options{ByObject: cached},
		Metrics: metrics.Options{BindAddress: "0"}, // any port would be the host's

		LeaderElection:                true,
		LeaderElectionNamespace:       SystemNamespace,
		LeaderElectionID:              "package-operator",
		LeaderElectionReleaseOnCancel: true,
		// Longer than the defaults, to sit out the API's pauses while control planes join.
		LeaseDuration: new(45 * time.Second),
		RenewDeadline: new(30 * time.Second),
	})
	if err != nil {
		return nil, err
	}
	direct, err := client.New(o.API, client.Options{Scheme: scheme, Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient()})
	if err != nil {
		return nil, err
	}

	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](500*time.Millisecond, time.Minute)
	b := builder.ControllerManagedBy(mgr).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: 4, // a chart's hook can take minutes
			RateLimiter:             backoff,
			SkipNameValidation:      new(true), // names only tell metrics apart, and a second Run would clash
		}).
		For(&Package{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&Package{}, handler.EnqueueRequestsFromMapFunc(o.packagesWaitingOn(mgr.GetCache()))).
		Watches(&PackageSource{}, &handler.EnqueueRequestForObject{}) // it has its Package's name
	for _, kind := range workloads {
		b = b.WatchesMetadata(kind, handler.EnqueueRequestsFromMapFunc(o.packagesBehind(mgr.GetCache())))
	}
	return mgr, b.Complete(&reconciler{o, direct, mgr.GetEventRecorder("package-operator")})
}

// packagesWaitingOn maps a Package to those that depend on it, and those whose deletion it may hold up.
func (o Operator) packagesWaitingOn(cluster client.Reader) handler.MapFunc {
	return func(ctx context.Context, changed client.Object) (requests []reconcile.Request) {
		var all PackageList
		if err := cluster.List(ctx, &all); err != nil {
			o.Log.Debug("ignored a Package's change", "error", err) // the periodic check makes up for it
		}
		for _, pkg := range all.Items {
			_, depends := pkg.Status.Dependencies[changed.GetName()]
			if pkg.Name != changed.GetName() && (depends || pkg.DeletionTimestamp != nil) {
				requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKey{Name: pkg.Name}})
			}
		}
		return requests
	}
}

// packagesBehind maps a workload to the Packages that may have installed it.
func (o Operator) packagesBehind(cluster client.Reader) handler.MapFunc {
	return func(ctx context.Context, workload client.Object) (requests []reconcile.Request) {
		var sources PackageSourceList
		if err := cluster.List(ctx, &sources); err != nil {
			o.Log.Debug("ignored a workload's change", "error", err) // the periodic check makes up for it
		}
		for _, source := range sources.Items {
			if source.installsIn(release.Of(workload).Namespace) {
				requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKey{Name: source.Name}})
			}
		}
		return requests
	}
}

func (s *PackageSource) installsIn(namespace string) bool {
	return slices.ContainsFunc(s.Spec.Variants, func(v Variant) bool {
		return slices.ContainsFunc(v.Components, func(c Component) bool { return c.Install.Namespace == namespace })
	})
}
