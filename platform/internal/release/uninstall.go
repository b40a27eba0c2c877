package release

import (
	"context"
	"fmt"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/release/common"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
)

const finalizerTimeout = 2 * time.Minute

// Uninstall removes a release and its history, if it exists. Its CRDs and namespaces stay.
func Uninstall(ctx context.Context, api *rest.Config, id ID) error {
	return withHelm(ctx, api, id, func(helm *action.Configuration) error {
		// Helm's IgnoreNotFound would take any failure to read for absence.
		last, err := lastRevision(helm, id.Name)
		if last == nil {
			return err
		}
		return uninstall(ctx, helm, last)
	})
}

func uninstall(ctx context.Context, helm *action.Configuration, last *helmrelease.Release) error {
	objects, err := forgetUnserved(helm, last)
	if err != nil {
		return err
	}
	op := action.NewUninstall(helm)
	op.WaitStrategy, op.WaitOptions, op.Timeout = waitForHooks(ctx)
	op.DeletionPropagation = "background"
	// The history goes last, so that a wait which fails or is cut short is taken up again.
	if op.KeepHistory = true; last.Info.Status != common.StatusUninstalled {
		if _, err := op.Run(last.Name); err != nil {
			return err
		}
	}
	if err := awaitFinalizers(ctx, withoutKept(objects, nil)); err != nil {
		return err
	}
	op.KeepHistory = false
	_, err = op.Run(last.Name)
	return err
}

// forgetUnserved drops, from a revision, the objects whose kind has gone with
// its CRD, and returns the others. Helm would fail on the first of them for ever.
func forgetUnserved(helm *action.Configuration, last *helmrelease.Release) (objects kube.ResourceList, err error) {
	var served []string
	documents := strings.Split(last.Manifest, documentSeparator)
	for _, document := range documents {
		built, err := helm.KubeClient.Build(strings.NewReader(document), false)
		// The builder flattens this error into text.
		if err != nil && !strings.Contains(err.Error(), "no matches for kind") {
			return nil, err
		} else if err == nil {
			objects, served = append(objects, built...), append(served, document)
		}
	}
	if len(served) == len(documents) {
		return objects, nil
	}
	last.Manifest = strings.Join(served, documentSeparator)
	return objects, helm.Releases.Update(last)
}

// awaitFinalizers lets deleted objects go before whatever finalizes them is uninstalled in its turn.
func awaitFinalizers(ctx context.Context, objects kube.ResourceList) error {
	ctx, cancel := context.WithTimeout(ctx, finalizerTimeout)
	defer cancel()
	for _, object := range objects {
		err := wait.PollUntilContextCancel(ctx, 200*time.Millisecond, true, func(context.Context) (bool, error) {
			if err := object.Get(); err != nil {
				return true, err
			}
			metadata, err := meta.Accessor(object.Object)
			return err == nil && metadata.GetDeletionTimestamp() == nil, err
		})
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("wait for %s to be deleted: %w", object.ObjectName(), err)
		}
	}
	return nil
}
