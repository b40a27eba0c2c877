package reconcile

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"reflect"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/pilotlight/pilotlight/boot/mirror"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/platform/helm"
	"github.com/pilotlight/pilotlight/platform/kube"
)

const (
	pushTimeout = 3 * time.Minute

	pushFailed = "the push failed: "
)

// pushBackoff is the pause after a failed push, in which the status shows why.
var pushBackoff = wait.Backoff{Duration: 2 * time.Second, Factor: 2, Cap: time.Minute, Steps: math.MaxInt}

// PlatformPusher installs the platform's charts in the cluster, and watches their Packages.
type PlatformPusher struct {
	// Mirror is where nodes reach the appliance's registry, and MirrorCA is its certificate authority in PEM.
	Mirror, MirrorCA string
	// MirrorToken lets the Package operator read private charts from that registry.
	MirrorToken string

	store    *store.Store
	assets   *mirror.Mirror
	log      *slog.Logger
	conn     *ClusterConnection
	versions *versions
	fetcher  *AssetFetcher
	passDue  chan struct{}

	// pushDue is signalled when the Kubernetes API answers, and when a Package changes.
	pushDue chan struct{}

	mu     sync.Mutex
	status inventory.PlatformStatus
	// pushed is the rack whose platform the cluster has, and pushedImage is the controllers' image of that push.
	pushed      *inventory.Rack
	pushedImage string
}

// state returns the platform's status, and the rack that was last pushed, if any.
func (p *PlatformPusher) state() (status inventory.PlatformStatus, pushed *inventory.Rack) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.status, p.pushed
}

// run pushes the charts when the daemon starts and whenever their inputs change, and watches their
// Packages. It runs in the background, so that no join waits for Helm.
func (p *PlatformPusher) run(ctx context.Context) {
	for backoff := pushBackoff; await(ctx, p.pushDue, nil); {
		rack := p.store.Rack()
		api, err := p.conn.restConfig()
		if err == nil && !p.hasPushed(rack) {
			p.forgetPush() // A push that fails may have undone part of the previous push.
			p.setStatus(inventory.PlatformStatus{Message: "pushing the charts"})
			err = p.push(ctx, rack, api)
		}
		switch {
		case ctx.Err() != nil:
		case err != nil:
			p.log.Error("the platform push failed", "component", "platform", "error", err)
			p.setStatus(inventory.PlatformStatus{Message: pushFailed + err.Error()})
			awaitNewRack(ctx, p.store, rack, backoff.Step(), nil)
			signal(p.passDue) // A pass finds out whether the API answers.
		default:
			backoff = pushBackoff
			p.followPackages(ctx, api)
		}
	}
}

func (p *PlatformPusher) followPackages(ctx context.Context, api *rest.Config) {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	packages, err := helm.Packages(ctx, api)
	status := inventory.PlatformStatus{Deployed: true, Message: "the charts are deployed", Packages: packages}
	if err != nil {
		status.Message = "cannot read the Packages: " + err.Error()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	// Push again if an enabled Package is gone: it was deleted, or its removal ended after the push that enabled it again.
	if err == nil && slices.ContainsFunc(p.status.Packages, func(old inventory.PackageStatus) bool {
		return !old.Orphaned && !slices.ContainsFunc(packages, func(pkg inventory.PackageStatus) bool { return pkg.Name == old.Name })
	}) {
		p.pushed = nil
		signal(p.pushDue)
	}
	before, _ := podNetworkProblem(p.status)
	if now, _ := podNetworkProblem(status); now != before {
		signal(p.passDue) // A pass tells the machines that wait for it.
	}
	p.status = status
}

func (p *PlatformPusher) push(ctx context.Context, rack *inventory.Rack, api *rest.Config) error {
	record, err := p.store.Cluster()
	if err != nil {
		return err
	}
	options := helm.PushOptions{
		Image:       record.ControllerImage,
		APIServer:   record.Endpoint.At(record.Address),
		PodCIDR:     rack.Kubernetes.PodCIDR,
		NoKubeProxy: rack.Kubernetes.ProxyMode == "none",
		Workers:     kube.WorkersOf(rack),
		Mirror:      p.Mirror,
		MirrorCA:    p.MirrorCA,
		MirrorToken: p.MirrorToken,
		Values:      rack.Platform.Values,
	}
	if other := rack.Platform.Chart; other != nil {
		if options.Chart, err = p.assets.Chart(rack, *other); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, pushTimeout)
	defer cancel()
	if options.Charts, err = p.chartsToPush(ctx, rack, api, record); err != nil {
		return err
	}
	changed, err := helm.Push(ctx, api, options)
	if err != nil {
		return err
	}
	if err := p.recordCharts(ctx, rack, api); err != nil {
		return err
	}
	p.log.Info("the platform is pushed", "component", "platform", "changed", changed)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pushed, p.pushedImage = rack, options.Image
	return nil
}

func (p *PlatformPusher) hasPushed(rack *inventory.Rack) bool {
	record, err := p.store.Cluster()
	p.mu.Lock()
	defer p.mu.Unlock()
	return err == nil && samePlatform(p.pushed, rack) && p.pushedImage == record.ControllerImage
}

func samePlatform(pushed, rack *inventory.Rack) bool {
	return pushed != nil && reflect.DeepEqual(pushed.Platform, rack.Platform) && reflect.DeepEqual(pushed.Kubernetes, rack.Kubernetes) &&
		kube.WorkersOf(pushed) == kube.WorkersOf(rack)
}

// forgetPush causes another push, for a cluster that may have lost the last one.
func (p *PlatformPusher) forgetPush() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pushed = nil
}

// ErrPushDue is returned by [PlatformPusher.RemovePackage] while the cluster lags behind the rack.
var ErrPushDue = errors.New("the rack's platform has not been pushed yet; see `pilotlight status`")

// RemovePackage removes a Package. It first waits for any pending push, which may be what disables the Package.
func (p *PlatformPusher) RemovePackage(ctx context.Context, name string) error {
	api, err := p.conn.restConfig()
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(apiTimeout); !p.hasPushed(p.store.Rack()); {
		if time.Now().After(deadline) || !await(ctx, nil, time.After(debounceDelay)) {
			return ErrPushDue
		}
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	return helm.RemovePackage(ctx, api, name)
}

// crdTimeout allows for counting the objects of many CRDs.
const crdTimeout = 25 * time.Second

// KeptCRDs lists the CRDs that removed Packages and components have left behind.
func (p *PlatformPusher) KeptCRDs(ctx context.Context) ([]inventory.KeptCRD, error) {
	api, err := p.conn.restConfig()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, crdTimeout)
	defer cancel()
	return helm.KeptCRDs(ctx, api)
}

// DeleteCRD deletes a kept CRD with its objects, unless there are more than maxObjects.
func (p *PlatformPusher) DeleteCRD(ctx context.Context, name string, maxObjects int) (inventory.KeptCRD, error) {
	api, err := p.conn.restConfig()
	if err != nil {
		return inventory.KeptCRD{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, crdTimeout)
	defer cancel()
	return helm.DeleteCRD(ctx, api, name, maxObjects)
}

func (p *PlatformPusher) setStatus(status inventory.PlatformStatus) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.status = status
}
