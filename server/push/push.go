// Package push installs the platform's charts in the cluster, and follows their Packages.
package push

import (
	"cmp"
	"context"
	"errors"
	"math"
	"reflect"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/platform/controllers/packages"
	"github.com/pilotlight/pilotlight/platform/helm"
	"github.com/pilotlight/pilotlight/platform/kube"
	"github.com/pilotlight/pilotlight/server/fetch"
	"github.com/pilotlight/pilotlight/server/fleet"
)

const pushTimeout = 3 * time.Minute

// pushBackoff is the pause after a failed push, in which the status shows why.
var pushBackoff = wait.Backoff{Duration: 2 * time.Second, Factor: 2, Cap: time.Minute, Steps: math.MaxInt}

// Pusher keeps the cluster's platform as the rack file says.
type Pusher struct {
	*fetch.Fetcher
	// Registry is where nodes reach the appliance's registry, and RegistryCA is its certificate authority in PEM.
	Registry, RegistryCA string
	// RegistryToken lets the Package operator read private charts from that registry.
	RegistryToken string

	mu     sync.Mutex
	status inventory.PlatformStatus
	// pushed is the rack whose platform the cluster has, and pushedImage is the controllers' image of that push.
	pushed      *inventory.Rack
	pushedImage string
}

// Status is Deployed only for the rack that was pushed. Otherwise a client that applies and then waits would see the previous rack's.
func (p *Pusher) Status(rack *inventory.Rack) inventory.PlatformStatus {
	p.mu.Lock()
	defer p.mu.Unlock()
	status := p.status
	status.Deployed = status.Deployed && samePlatform(p.pushed, rack)
	status.Message = cmp.Or(status.Message, "waiting for the Kubernetes API")
	return status
}

// Publishes reports whether the load balancers carry the ingress.
func (*Pusher) Publishes(rack *inventory.Rack) bool { return helm.Publishes(rack) }

// Run pushes the charts when the daemon starts and whenever their inputs change. It runs in the background, so that no join waits for Helm.
func (p *Pusher) Run(ctx context.Context) error {
	for backoff := pushBackoff; fleet.Await(ctx, p.Schedule.Push, nil); {
		rack := p.Store.Rack()
		api, err := p.Cluster.API()
		if err == nil && !p.hasPushed(rack) {
			p.Forget() // A push that fails may have undone part of the previous push.
			p.setStatus(inventory.PlatformStatus{Message: "pushing the charts"})
			err = p.push(ctx, rack, api)
		}
		switch {
		case ctx.Err() != nil:
		case err != nil:
			p.Log.Error("the platform push failed", "component", "platform", "error", err)
			p.setStatus(inventory.PlatformStatus{Message: fleet.PushFailed + err.Error()})
			p.AwaitNewRack(ctx, rack, backoff.Step(), nil)
			p.Schedule.PassNow() // A pass finds out whether the API answers.
		default:
			backoff = pushBackoff
			p.followPackages(ctx, api)
		}
	}
	return nil
}

func (p *Pusher) followPackages(ctx context.Context, api *rest.Config) {
	ctx, cancel := context.WithTimeout(ctx, fleet.APITimeout)
	defer cancel()
	listed, err := helm.Packages(ctx, api)
	status := inventory.PlatformStatus{Deployed: true, Message: "the charts are deployed", Packages: listed}
	if err != nil {
		status.Message = "cannot read the Packages: " + err.Error()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	// Push again if an enabled Package is gone: it was deleted, or its removal ended after the push that enabled it again.
	if err == nil && slices.ContainsFunc(p.status.Packages, func(old inventory.PackageStatus) bool {
		return !old.Orphaned && !slices.ContainsFunc(listed, func(pkg inventory.PackageStatus) bool { return pkg.Name == old.Name })
	}) {
		p.pushed = nil
		p.Schedule.Push.Send()
	}
	before, _ := fleet.PodNetworkProblem(p.status)
	if now, _ := fleet.PodNetworkProblem(status); now != before {
		p.Schedule.PassNow() // A pass tells the machines that wait for it.
	}
	p.status = status
}

func (p *Pusher) push(ctx context.Context, rack *inventory.Rack, api *rest.Config) (err error) {
	record := p.Store.Cluster()
	options := helm.PushOptions{
		Image:       record.ControllerImage,
		APIServer:   record.Endpoint.At(record.Address),
		PodCIDR:     rack.Kubernetes.PodCIDR,
		NoKubeProxy: rack.Kubernetes.ProxyMode == "none",
		Workers:     kube.WorkersOf(rack),
		Mirror:      p.Registry,
		MirrorCA:    p.RegistryCA,
		MirrorToken: p.RegistryToken,
		Values:      rack.Platform.Values,
	}
	if other := rack.Platform.Chart; other != nil {
		if options.Chart, err = p.Mirror.Chart(rack, *other); err != nil {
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
	p.Log.Info("the platform is pushed", "component", "platform", "changed", changed)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pushed, p.pushedImage = rack, options.Image
	return nil
}

func (p *Pusher) hasPushed(rack *inventory.Rack) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return samePlatform(p.pushed, rack) && p.pushedImage == p.Store.Cluster().ControllerImage
}

func samePlatform(pushed, rack *inventory.Rack) bool {
	return pushed != nil && reflect.DeepEqual(pushed.Platform, rack.Platform) && reflect.DeepEqual(pushed.Kubernetes, rack.Kubernetes) &&
		kube.WorkersOf(pushed) == kube.WorkersOf(rack)
}

// Forget causes another push, for a cluster that may have lost the last one.
func (p *Pusher) Forget() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pushed = nil
}

// ErrPushDue is returned by [Pusher.RemovePackage] while the cluster lags behind the rack.
var ErrPushDue = errors.New("the rack's platform has not been pushed yet; see `pilotlight status`")

// RemovePackage removes a Package. It first waits for any pending push, which may be what disables the Package.
func (p *Pusher) RemovePackage(ctx context.Context, name string) error {
	api, err := p.Cluster.API()
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(fleet.APITimeout); !p.hasPushed(p.Store.Rack()); {
		if time.Now().After(deadline) || !fleet.Await(ctx, nil, time.After(100*time.Millisecond)) {
			return ErrPushDue
		}
	}
	ctx, cancel := context.WithTimeout(ctx, fleet.APITimeout)
	defer cancel()
	return packages.Remove(ctx, api, name)
}

// crdTimeout allows for counting the objects of many CRDs.
const crdTimeout = 25 * time.Second

// KeptCRDs lists the CRDs that removed Packages and components have left behind.
func (p *Pusher) KeptCRDs(ctx context.Context) ([]inventory.KeptCRD, error) {
	api, err := p.Cluster.API()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, crdTimeout)
	defer cancel()
	return helm.KeptCRDs(ctx, api)
}

// DeleteCRD deletes a kept CRD with its objects, unless there are more than maxObjects.
func (p *Pusher) DeleteCRD(ctx context.Context, name string, maxObjects int) (inventory.KeptCRD, error) {
	api, err := p.Cluster.API()
	if err != nil {
		return inventory.KeptCRD{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, crdTimeout)
	defer cancel()
	return helm.DeleteCRD(ctx, api, name, maxObjects)
}

func (p *Pusher) setStatus(status inventory.PlatformStatus) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.status = status
}
