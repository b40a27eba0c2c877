package reconcile

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"k8s.io/client-go/rest"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/platform/helm"
	"github.com/pilotlight/pilotlight/platform/kube"
)

const (
	pushTimeout = 3 * time.Minute
	// A failed push is followed by a pause, in which the status shows why.
	firstPushRetry = 2 * time.Second
	lastPushRetry  = time.Minute

	pushFailed = "the push failed: "
)

// tendPlatform pushes the charts at each start of the daemon and each change to what they are given,
// and follows their Packages. It runs beside the passes, so that no join waits for Helm.
func (l *Loop) tendPlatform(ctx context.Context) {
	for pause := firstPushRetry; await(ctx, l.platformDue, nil); {
		rack := l.store.Rack()
		api, err := l.api()
		if err == nil && !l.hasPushed(rack) {
			l.forgetPush() // One that fails may have undone part of the last.
			l.setPlatform(inventory.PlatformStatus{Message: "pushing the charts"})
			err = l.push(ctx, rack, api)
		}
		switch {
		case ctx.Err() != nil:
		case err != nil:
			l.log.Error("the platform push failed", "component", "platform", "error", err)
			l.setPlatform(inventory.PlatformStatus{Message: pushFailed + err.Error()})
			l.awaitAnother(ctx, rack, pause, nil)
			pause = min(2*pause, lastPushRetry)
			signal(l.wake) // A pass finds out whether the API answers.
		default:
			pause = firstPushRetry
			l.followPackages(ctx, api)
		}
	}
}

func (l *Loop) api() (*rest.Config, error) {
	cluster, err := l.Cluster()
	if err != nil {
		return nil, err
	}
	return cluster.API()
}

func (l *Loop) followPackages(ctx context.Context, api *rest.Config) {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	packages, err := helm.Packages(ctx, api)
	status := inventory.PlatformStatus{Deployed: true, Message: "the charts are deployed", Packages: packages}
	if err != nil {
		status.Message = "cannot read the Packages: " + err.Error()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	// One that the rack turns on has been deleted, or its removal has outlasted the push that turned it on again.
	if err == nil && slices.ContainsFunc(l.platformStatus.Packages, func(old inventory.PackageStatus) bool {
		return !old.Orphaned && !slices.ContainsFunc(packages, func(p inventory.PackageStatus) bool { return p.Name == old.Name })
	}) {
		l.pushed = nil
		signal(l.platformDue)
	}
	before, _ := podNetworkProblem(l.platformStatus)
	if now, _ := podNetworkProblem(status); now != before {
		signal(l.wake) // A pass tells the machines that wait for it.
	}
	l.platformStatus = status
}

func (l *Loop) push(ctx context.Context, rack *inventory.Rack, api *rest.Config) error {
	record, err := l.store.Cluster()
	if err != nil {
		return err
	}
	options := helm.PushOptions{
		Image:       record.ControllerImage,
		APIServer:   record.Endpoint.At(record.Address),
		PodCIDR:     rack.Kubernetes.PodCIDR,
		NoKubeProxy: rack.Kubernetes.ProxyMode == "none",
		Workers:     kube.WorkersOf(rack),
		Mirror:      l.Mirror,
		MirrorCA:    l.MirrorCA,
		MirrorToken: l.MirrorToken,
		Values:      rack.Platform.Values,
	}
	if other := rack.Platform.Chart; other != nil {
		if options.Chart, err = l.assets.Chart(rack, *other); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, pushTimeout)
	defer cancel()
	if options.Charts, err = l.chartsToPush(ctx, rack, api, record); err != nil {
		return err
	}
	changed, err := helm.Push(ctx, api, options)
	if err != nil {
		return err
	}
	if err := l.recordCharts(ctx, rack, api); err != nil {
		return err
	}
	l.log.Info("the platform is pushed", "component", "platform", "changed", changed)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pushed, l.pushedImage = rack, options.Image
	return nil
}

func (l *Loop) hasPushed(rack *inventory.Rack) bool {
	record, err := l.store.Cluster()
	l.mu.Lock()
	defer l.mu.Unlock()
	return err == nil && samePlatform(l.pushed, rack) && l.pushedImage == record.ControllerImage
}

func samePlatform(pushed, rack *inventory.Rack) bool {
	return pushed != nil && reflect.DeepEqual(pushed.Platform, rack.Platform) && reflect.DeepEqual(pushed.Kubernetes, rack.Kubernetes) &&
		kube.WorkersOf(pushed) == kube.WorkersOf(rack)
}

// forgetPush is for a cluster that may no longer have it.
func (l *Loop) forgetPush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pushed = nil
}

// ErrPushDue is returned by [Loop.RemovePackage] while the cluster lags behind the rack.
var ErrPushDue = errors.New("the rack's platform has not been pushed yet; see `pilotlight status`")

// RemovePackage first gives the push that follows an apply the time to turn the Package off.
func (l *Loop) RemovePackage(ctx context.Context, name string) error {
	api, err := l.api()
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(apiTimeout); !l.hasPushed(l.store.Rack()); {
		if time.Now().After(deadline) || !await(ctx, nil, time.After(burstPause)) {
			return ErrPushDue
		}
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	return helm.RemovePackage(ctx, api, name)
}
