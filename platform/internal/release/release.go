// Package release makes Helm's install, upgrade and uninstall safe to repeat
// and to interrupt.
//
// It assumes one writer for each release (the appliance for its two, the
// elected operator for the rest), so a pending revision is always the remains
// of a crash.
package release

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/release/common"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/pilotlight/pilotlight/platform/internal/charts"
)

const (
	maxHistory  = 5
	hookTimeout = 5 * time.Minute
)

// ID names a release.
type ID struct{ Namespace, Name string }

func (id ID) String() string { return id.Namespace + "/" + id.Name }

const (
	namespaceAnnotation = "meta.helm.sh/release-namespace"
	nameAnnotation      = "meta.helm.sh/release-name"
)

// Of returns the release that Helm has marked an object with, or the zero ID.
func Of(object metav1.Object) ID {
	annotations := object.GetAnnotations()
	return ID{annotations[namespaceAnnotation], annotations[nameAnnotation]}
}

// Spec is a release as it should be.
type Spec struct {
	ID
	Chart   charts.Source
	Values  map[string]any
	Patches []Patch
	// Package is the Package that the release belongs to, if any. A release
	// never changes hands.
	Package string
	// Force writes a revision even if the chart and the values are unchanged.
	Force bool
	// Adopt takes over objects that exist already, except for CRDs.
	Adopt bool
	// Gate, if set, is called when a revision is due. Its error keeps that from being written.
	Gate func() error
}

// description is kept with each revision, and tells whether the input has changed
// since. An upgrade or a rollback by hand replaces it, and so is noticed too.
func (s Spec) description() (string, error) {
	input, err := json.Marshal(struct {
		Chart   string         `json:"chart"`
		Values  map[string]any `json:"values,omitempty"`
		Patches []Patch        `json:"patches,omitempty"`
	}{s.Chart.ID, s.Values, s.Patches})
	return fmt.Sprintf("Applied input %.16x", sha256.Sum256(input)), err
}

// Result is a deployed release.
type Result struct {
	Changed  bool   // whether a revision was written
	Manifest string // the release's objects, as YAML documents
}

// Apply installs or upgrades a release, unless it is deployed with the same
// chart and values already. It does not wait for the release's workloads.
func Apply(ctx context.Context, api *rest.Config, spec Spec) (result Result, err error) {
	err = withHelm(ctx, api, spec.ID, func(helm *action.Configuration) (err error) {
		result, err = apply(ctx, api, helm, spec)
		return err
	})
	return result, err
}

func apply(ctx context.Context, api *rest.Config, helm *action.Configuration, spec Spec) (Result, error) {
	description, err := spec.description()
	if err != nil {
		return Result{}, err
	}
	last, err := lastRevision(helm, spec.Name)
	switch {
	case err != nil:
		return Result{}, err
	case last == nil:
	case last.Labels[packageLabel] != spec.Package:
		return Result{}, fmt.Errorf("the release exists already, and belongs to %s; choose another release name", owner(last))
	case last.Info.Status == common.StatusDeployed && !spec.Force && last.Info.Description == description:
		return Result{Manifest: last.Manifest}, nil
	}
	if spec.Gate != nil {
		if err := spec.Gate(); err != nil {
			return Result{}, err
		}
	}
	next := revision{Spec: spec, api: api, helm: helm, description: description}
	if err := next.write(ctx, last); err != nil {
		return Result{}, err
	}
	// Helm's install reports success even if it could not record it.
	if last, err = lastRevision(helm, spec.Name); err != nil {
		return Result{}, err
	}
	if last == nil || last.Info.Status != common.StatusDeployed {
		return Result{}, errors.New("the objects were applied, but Helm could not store the revision")
	}
	return Result{Changed: true, Manifest: last.Manifest}, nil
}

func waitForHooks(ctx context.Context) (kube.WaitStrategy, []kube.WaitOption, time.Duration) {
	return kube.HookOnlyStrategy, []kube.WaitOption{kube.WithWaitContext(ctx)}, hookTimeout
}
