package packages

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const conditionReady = "Ready"

// Reasons of the Ready condition. Those that Cozystack has keep its spelling.
const (
	reasonSucceeded       = "ReconciliationSucceeded"
	reasonProgressing     = "Progressing"
	reasonUnhealthy       = "WorkloadsNotReady"
	reasonDependencies    = "DependenciesNotReady"
	reasonDependents      = "DependentsExist"
	reasonSourceNotFound  = "PackageSourceNotFound"
	reasonVariantNotFound = "VariantNotFound"
	reasonInvalid         = "InvalidConfiguration"
	reasonReleaseFailed   = "HelmReleaseFailed"
)

// readyCondition is nil until the operator has acted on p's present spec.
func (p *Package) readyCondition() *metav1.Condition {
	c := meta.FindStatusCondition(p.Status.Conditions, conditionReady)
	if c == nil || c.ObservedGeneration != p.Generation { // which a deletion changes too
		return nil
	}
	return c
}

// Ready gives the operator's verdict on p, unless that is about an earlier spec.
func (p *Package) Ready() (ready bool, message string) {
	switch c := p.readyCondition(); {
	case c != nil:
		return c.Status == metav1.ConditionTrue, c.Message
	case meta.FindStatusCondition(p.Status.Conditions, conditionReady) != nil:
		return false, "waiting for the Package operator to act on a change"
	}
	return false, "waiting for the Package operator"
}

// Failing reports whether p is unready for another reason than that it is starting, or waits for others.
func (p *Package) Failing() bool {
	failures := []string{reasonReleaseFailed, reasonInvalid, reasonSourceNotFound, reasonVariantNotFound}
	c := p.readyCondition()
	return c != nil && (slices.Contains(failures, c.Reason) || c.Reason == reasonUnhealthy && namesFailedPod(c.Message))
}

// verdict is the outcome of one pass over a Package.
type verdict struct{ reason, message string }

// uninstalled is the verdict on a Package that is no longer there to hold one.
var uninstalled = verdict{reason: "Uninstalled"}

func (p *pass) report(ctx context.Context, v verdict) error {
	ready := metav1.Condition{
		Type:               conditionReady,
		Status:             metav1.ConditionFalse,
		Reason:             v.reason,
		Message:            fmt.Sprintf("%.4000s", v.message),
		ObservedGeneration: p.pkg.Generation,
	}
	severity := corev1.EventTypeWarning
	switch v.reason {
	case reasonSucceeded:
		ready.Status, severity = metav1.ConditionTrue, corev1.EventTypeNormal
	case reasonProgressing:
		severity = corev1.EventTypeNormal
	}
	p.pkg.Status.ObservedGeneration, p.pkg.Status.SourceGeneration = p.pkg.Generation, p.graph.sourceGeneration(p.pkg.Name)
	if meta.SetStatusCondition(&p.pkg.Status.Conditions, ready) {
		p.announce(severity, v.reason, v.message)
	}
	return p.saveStatus(ctx)
}

// progress says what is about to take a while, unless that would hide why the last try failed.
func (p *pass) progress(ctx context.Context, message string) error {
	if c := p.pkg.readyCondition(); c != nil && c.Reason == reasonReleaseFailed {
		return nil
	}
	return p.report(ctx, verdict{reasonProgressing, message})
}

func (p *pass) announce(severity, reason, message string) {
	p.Log.Info(message, "package", p.pkg.Name, "reason", reason)
	// An Event's note holds 1 KiB.
	p.events.Eventf(p.pkg, nil, severity, reason, "Reconcile", "%s", strings.ToValidUTF8(message[:min(len(message), 1024)], ""))
}

func (p *pass) saveStatus(ctx context.Context) error {
	if equality.Semantic.DeepEqual(p.pkg.Status, p.stored.Status) {
		return nil
	}
	// The answer may have a newer spec, which is for the next pass.
	answer := clone(p.pkg)
	if err := p.client.Status().Patch(ctx, answer, client.MergeFrom(p.stored)); err != nil {
		return client.IgnoreNotFound(err)
	}
	p.pkg.ResourceVersion, p.pkg.Finalizers = answer.ResourceVersion, answer.Finalizers
	p.stored = clone(p.pkg)
	return nil
}
