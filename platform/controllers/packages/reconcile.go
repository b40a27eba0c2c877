package packages

import (
	"context"
	"errors"
	"strings"
	"time"

	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	finalizer = "cozystack.io/uninstall"

	// Packages and workloads are watched. These catch what is not: pods and other kinds.
	recheckUnready = 10 * time.Second
	recheckReady   = time.Minute
)

type reconciler struct {
	Operator
	// client has no cache: a pass must see the status and the objects that the
	// one before it wrote.
	client client.Client
	events events.EventRecorder
}

// pass is one look at one Package.
type pass struct {
	*reconciler
	graph graph
	pkg   *Package
	// stored is pkg as the API server has it.
	stored *Package
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	g, err := readGraph(ctx, r.client)
	pkg := g.packages[req.Name]
	if pkg == nil {
		return reconcile.Result{}, err
	}
	p := &pass{r, g, pkg, clone(pkg)}
	act := p.converge
	if pkg.DeletionTimestamp != nil {
		act = p.finalize
	}
	v, err := act(ctx)
	switch {
	case ctx.Err() != nil: // the next leader starts over
		return reconcile.Result{}, nil
	case err != nil: // retried, with back-off
		return reconcile.Result{}, errors.Join(err, p.report(ctx, verdict{reasonReleaseFailed, err.Error()}))
	case v == uninstalled:
		return reconcile.Result{}, nil
	case v.reason == reasonUnhealthy || v.reason == reasonDependencies:
		return reconcile.Result{RequeueAfter: recheckUnready}, p.report(ctx, v)
	}
	return reconcile.Result{RequeueAfter: recheckReady}, p.report(ctx, v)
}

// converge brings the cluster as near to the Package as it can get without waiting.
// An error is worth retrying; what only the user or time can fix is a verdict.
func (p *pass) converge(ctx context.Context) (verdict, error) {
	if err := p.editFinalizers(ctx, controllerutil.AddFinalizer); err != nil {
		return verdict{}, err
	}
	var awaited []string
	p.pkg.Status.Dependencies, awaited = p.graph.readiness(p.pkg.Name)

	source := p.graph.sources[p.pkg.Name]
	if source == nil {
		return verdict{reasonSourceNotFound, "there is no PackageSource named " + p.pkg.Name}, nil
	}
	variant, err := source.variant(p.pkg.Variant())
	if err != nil {
		return verdict{reasonVariantNotFound, err.Error()}, nil
	}
	if cycle := p.graph.chain(p.pkg.Name, p.pkg.Name); cycle != nil {
		return verdict{reasonInvalid, "Packages depend on each other: " + strings.Join(cycle, " -> ")}, nil
	}
	account, err := accountFor(p.pkg, source, variant)
	if err != nil {
		return verdict{reasonInvalid, err.Error()}, nil
	}
	steps, err := plan(ctx, p.pkg, variant, p.Library)
	if err != nil {
		return verdict{reasonInvalid, err.Error()}, nil
	}

	v, err := rollout{pass: p, steps: steps, account: account, held: len(awaited) > 0}.run(ctx)
	if errors.Is(err, errHeld) {
		return verdict{reasonDependencies, "waiting for " + strings.Join(awaited, ", and for ")}, nil
	}
	return v, err
}

// finalize uninstalls a deleted Package, once nothing depends on it.
func (p *pass) finalize(ctx context.Context) (verdict, error) {
	if dependents := p.graph.dependents(p.pkg.Name); len(dependents) > 0 {
		return verdict{reasonDependents, "the uninstall waits for the Packages that depend on it: " + strings.Join(dependents, ", ")}, nil
	}
	if err := p.uninstall(ctx, p.pkg.Status.Releases, ""); err != nil {
		return verdict{}, err
	}
	return uninstalled, client.IgnoreNotFound(p.editFinalizers(ctx, controllerutil.RemoveFinalizer))
}

func (p *pass) editFinalizers(ctx context.Context, edit func(client.Object, string) bool) error {
	edited := clone(p.stored)
	if !edit(edited, finalizer) {
		return nil
	}
	// A merge patch replaces the whole list, which others may be editing too.
	return p.client.Patch(ctx, edited, client.MergeFromWithOptions(p.stored, client.MergeFromWithOptimisticLock{}))
}
