// Package helm pushes the platform's charts to a cluster, and says which charts and images a rack needs.
package helm

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	"k8s.io/client-go/rest"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/platform/controllers/packages"
	"github.com/pilotlight/pilotlight/platform/internal/charts"
	"github.com/pilotlight/pilotlight/platform/internal/release"
	"github.com/pilotlight/pilotlight/platform/kube"
)

// installerRelease is named after its chart, as the platform's is.
const installerRelease = "installer"

// PushOptions is what Push tells the charts.
type PushOptions struct {
	Image       string             // our image, such as pilotlight.internal/pilotlight@sha256:…
	APIServer   inventory.Endpoint // as nodes reach it
	PodCIDR     netip.Prefix       // the whole cluster's pod range, if it is known
	NoKubeProxy bool
	Workers     kube.Workers // the zero value means several
	// Mirror is the appliance's registry as host:port, if there is one, and MirrorCA its authority in PEM.
	Mirror, MirrorCA string
	// MirrorToken lets the operator read private charts there. No other component is told it.
	MirrorToken string

	Values map[string]any // the rack file's platform.values
	// Charts, if set, are pushed in place of this binary's, so that no version or default changes.
	Charts inventory.PlatformCharts
	// Chart, if set, is the archive of a chart that takes the place of both of ours.
	Chart []byte
}

func (o PushOptions) cluster() charts.Cluster {
	return charts.Cluster{
		Image: o.Image, APIServer: o.APIServer, PodCIDR: o.PodCIDR, NoKubeProxy: o.NoKubeProxy, Workers: string(o.Workers),
		Mirror: o.Mirror, MirrorCA: o.MirrorCA,
	}
}

// Push applies the labelled cozy-system namespace, then the installer chart,
// then the platform chart, and reports whether it wrote a release. It does not
// wait for pods; Packages tells how they fare.
//
// Repeating it changes nothing, except to restore the namespace's labels and a deleted
// Package, and completes a Push that was cut short. Two must not run at once on one cluster.
func Push(ctx context.Context, api *rest.Config, o PushOptions) (changed bool, err error) {
	if o.Chart != nil {
		return pushOther(ctx, api, o)
	}
	cluster := o.cluster()
	if err := cluster.Validate(); err != nil {
		return false, err
	}
	if _, err := preview(ctx, o.Charts, cluster, o.Values); err != nil {
		if !o.Charts.IsZero() {
			err = fmt.Errorf("%w; the cluster has the charts of another release until you run `pilotlight upgrade`", err)
		}
		return false, fmt.Errorf("platform values: %w", err)
	}
	installer, installerErr := ownRelease(o.Charts, installerRelease, cluster, map[string]any{"mirrorToken": o.MirrorToken})
	platform, err := ownRelease(o.Charts, packages.PlatformRelease, cluster, o.Values)
	if err := errors.Join(installerErr, err); err != nil {
		return false, err
	}
	if err := preparePush(ctx, api, o); err != nil {
		return false, err
	}

	if err := packages.ApplySystemNamespace(ctx, api); err != nil {
		return false, err
	}
	installed, err := release.Apply(ctx, api, installer)
	if err != nil {
		return false, err
	}
	if err := packages.AwaitAPI(ctx, api); err != nil {
		return installed.Changed, err
	}
	changed, err = pushPackages(ctx, api, platform)
	return installed.Changed || changed, err
}

// preparePush checks or protects what the cluster has, before any release is written.
func preparePush(ctx context.Context, api *rest.Config, o PushOptions) error {
	if !o.Charts.IsZero() {
		// The operator is as old as the charts, and may be one that deletes CRDs.
		return packages.ProtectAll(ctx, api)
	}
	moves, err := chartMoves(ctx, api, o.cluster(), o.Values)
	if err != nil {
		return err
	}
	return checkCilium(moves)
}

func pushPackages(ctx context.Context, api *rest.Config, platform release.Spec) (changed bool, err error) {
	platform.Adopt = true // The admin may have made a Package by hand before turning it on.
	result, err := release.Apply(ctx, api, platform)
	if err != nil {
		return false, err
	}
	complete, err := packages.MarkOrphans(ctx, api, result.Manifest)
	if err == nil && !complete {
		platform.Force = true
		result, err = release.Apply(ctx, api, platform)
	}
	return result.Changed, err
}

func pushOther(ctx context.Context, api *rest.Config, o PushOptions) (changed bool, err error) {
	source := charts.FromArchive(o.Chart)
	chart, err := source.Load(ctx)
	if err != nil {
		return false, err
	}
	// Its CRDs may be out of sight: Cozystack's operator writes them when it starts.
	if installed, err := packages.OperatorInstalled(ctx, api); err != nil {
		return false, err
	} else if installed {
		return false, fmt.Errorf("the cluster has Pilotlight's Package operator, which owns the cozystack.io API; "+
			"uninstall the release %s and delete its CRDs before you push %s", ownID(installerRelease), chart.Name())
	}
	if err := packages.ApplySystemNamespace(ctx, api); err != nil {
		return false, err
	}
	result, err := release.Apply(ctx, api, release.Spec{ID: ownID(chart.Name()), Chart: source, Values: o.Values})
	return result.Changed, err
}
