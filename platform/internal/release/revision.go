package release

import (
	"context"
	"errors"
	"slices"

	"helm.sh/helm/v4/pkg/action"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/release/common"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage/driver"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// revision is one that is about to be written.
type revision struct {
	Spec
	api         *rest.Config
	cluster     dynamic.Interface
	helm        *action.Configuration
	description string
}

// write goes on from last, which is nil for a new release.
func (r revision) write(ctx context.Context, last *helmrelease.Release) error {
	loaded, err := r.Chart.Load(ctx)
	if err != nil {
		return err
	}
	if r.cluster, err = dynamic.NewForConfig(unthrottled(r.api)); err != nil {
		return err
	}
	// Helm refuses to go on from a pending revision, but does from a failed
	// one. Unlike a rollback or a reinstall, that disturbs nothing that runs.
	if last != nil && last.Info.Status.IsPending() {
		last.SetStatus(common.StatusFailed, "Interrupted")
		if err := r.helm.Releases.Update(last); err != nil {
			return err
		}
	}
	switch {
	case last == nil, needsInstallHooks(r.helm, last):
	case last.Info.Status == common.StatusUninstalling, last.Info.Status == common.StatusUninstalled:
		if err := uninstall(ctx, r.helm, last); err != nil {
			return err
		}
	default:
		return r.upgrade(ctx, loaded)
	}
	return r.install(ctx, loaded)
}

// needsInstallHooks reports whether a release has never been deployed, and has hooks that an upgrade would skip.
func needsInstallHooks(helm *action.Configuration, last *helmrelease.Release) bool {
	hooked := slices.ContainsFunc(last.Hooks, func(hook *helmrelease.Hook) bool {
		return slices.Contains(hook.Events, helmrelease.HookPreInstall) || slices.Contains(hook.Events, helmrelease.HookPostInstall)
	})
	if !hooked || last.Info.Status != common.StatusFailed {
		return false
	}
	_, err := helm.Releases.DeployedAll(last.Name)
	return errors.Is(err, driver.ErrNoDeployedReleases)
}

func (r revision) install(ctx context.Context, loaded *chart.Chart) error {
	for _, crd := range loaded.CRDObjects() {
		if _, err := r.checkOwners(ctx, crd.File.Data); err != nil {
			return err
		}
	}
	op := action.NewInstall(r.helm)
	op.Replace, r.helm.Releases.MaxHistory = true, maxHistory // It may follow one that failed.
	op.ReleaseName, op.Namespace, op.Description = r.Name, r.Namespace, r.description
	op.WaitStrategy, op.WaitOptions, op.Timeout = waitForHooks(ctx)
	op.PostRenderer, op.TakeOwnership = r.postRender(ctx), r.Adopt
	op.ForceConflicts = true
	op.DisableOpenAPIValidation = true // the server validates strictly, and its schema is megabytes
	if r.Package != "" {
		op.Labels = map[string]string{packageLabel: r.Package}
	}
	_, err := op.Run(loaded, r.Values)
	return err
}

func (r revision) upgrade(ctx context.Context, loaded *chart.Chart) error {
	op := action.NewUpgrade(r.helm)
	op.Namespace, op.Description = r.Namespace, r.description
	op.WaitStrategy, op.WaitOptions, op.Timeout = waitForHooks(ctx)
	op.PostRenderer, op.TakeOwnership = r.postRender(ctx), r.Adopt
	op.ForceConflicts = true
	op.DisableOpenAPIValidation = true
	op.ResetValues = true // or empty values would mean the previous ones
	op.MaxHistory = maxHistory
	_, err := op.Run(r.Name, loaded, r.Values)
	return err
}

// postRender patches what the chart has rendered, and is the last check before anything is written.
func (r revision) postRender(ctx context.Context) postRenderer {
	return func(manifest []byte) ([]byte, error) {
		patched, err := patch(manifest, r.Patches)
		if err != nil {
			return nil, err
		}
		adoptable, err := r.checkOwners(ctx, patched)
		if err != nil {
			return nil, err
		}
		return patched, r.adopt(ctx, adoptable)
	}
}
