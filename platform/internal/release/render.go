package release

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/common"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/pilotlight/pilotlight/platform/internal/quiet"
)

// postRenderer adapts a function to Helm's interface.
type postRenderer func(manifest []byte) ([]byte, error)

func (f postRenderer) Run(manifest *bytes.Buffer) (*bytes.Buffer, error) {
	result, err := f(manifest.Bytes())
	return bytes.NewBuffer(result), err
}

// DryRun fails if a release would not render for a cluster. It writes nothing.
func DryRun(ctx context.Context, api *rest.Config, spec Spec) error {
	client, err := discovery.NewDiscoveryClientForConfig(unthrottled(api))
	if err != nil {
		return err
	}
	version, err := client.ServerVersionWithContext(ctx)
	if err != nil {
		return err
	}
	served, err := action.GetVersionSet(client)
	if err == nil {
		_, err = Render(ctx, spec, version.GitVersion, served...)
	}
	return err
}

// Render returns the objects of a release and of its hooks, without a cluster.
// kubernetes and served are the version and the APIs to tell the chart of, if that matters.
func Render(ctx context.Context, spec Spec, kubernetes string, served ...string) ([]*unstructured.Unstructured, error) {
	chart, err := spec.Chart.Load(ctx)
	if err != nil {
		return nil, err
	}
	op := action.NewInstall(action.NewConfiguration(action.ConfigurationSetLogger(quiet.Handler())))
	op.ReleaseName, op.Namespace, op.DryRunStrategy = spec.Name, spec.Namespace, action.DryRunClient
	op.APIVersions = served
	op.PostRenderer = postRenderer(func(manifest []byte) ([]byte, error) { return patch(manifest, spec.Patches) })
	if kubernetes != "" {
		if op.KubeVersion, err = common.ParseKubeVersion(kubernetes); err != nil {
			return nil, err
		}
	}
	result, err := op.Run(chart, spec.Values)
	if err != nil {
		return nil, err
	}
	rendered, ok := result.(*helmrelease.Release)
	if !ok {
		return nil, errors.New("the chart renders to an unknown format")
	}
	manifest := rendered.Manifest
	for _, hook := range rendered.Hooks {
		if !slices.Contains(hook.Events, helmrelease.HookTest) {
			manifest += documentSeparator + hook.Manifest
		}
	}
	return Objects(manifest)
}
