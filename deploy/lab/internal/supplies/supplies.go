// Package supplies gathers all that a rack needs from the outside world, before
// the lab shuts itself in.
package supplies

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/charts"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/images"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/peer"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/standin"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/tools"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/upstream"
)

// Needs names the supplies that not every rack needs.
type Needs struct {
	VMs        bool
	ARM64      bool // VMs, with a release that is only a kernel
	Kubernetes bool
	Addons     bool // Flux's images and nginx's, a chart repository and git
	Peers      bool // other people's clients and servers
	Pullers    bool // helm and crane
	KernelOnly bool // no machine gets further than its kernel, so the release has no system
	Updates    bool // later releases of the OS
	Released   bool // Pilotlight's last release, and the etcd that it asks for

	// KubernetesVersions replace tools.KubernetesVersion. The rack starts with the first.
	KubernetesVersions []string

	OSVersion string // in place of standin.Version
}

// Supplies are mostly paths in the cache.
type Supplies struct {
	Upstream   upstream.Content
	Debian     string // a root
	IPXE       string
	IPXEKernel string
	Kubernetes []string // its versions; the rack starts with the first
	Containerd string   // how the release's version of it begins
	Released   string
	Kubectl    string
	Peers      string
	Pullers    map[string]string // by name
}

// Gather installs, fetches and builds whatever is not at hand yet.
func Gather(ctx context.Context, needs Needs) (Supplies, error) {
	if err := checkHost(needs); err != nil {
		return Supplies{}, err
	}
	packages := basePackages
	if needs.VMs {
		packages = slices.Concat(basePackages, vmPackages)
	}
	if needs.ARM64 {
		packages = slices.Concat(packages, arm64Packages)
	}
	if needs.Addons {
		packages = slices.Concat(packages, []string{"git"})
	}
	if err := installPackages(ctx, packages); err != nil {
		return Supplies{}, err
	}

	// The compiler can work while Debian unpacks, which takes just one core.
	group, groupCtx := errgroup.WithContext(ctx)
	var debian standin.Debian
	group.Go(func() (err error) {
		debian, err = standin.Bootstrap(groupCtx)
		return err
	})
	if !needs.KernelOnly {
		group.Go(func() error {
			_, err := tools.Path(groupCtx, "ignition")
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return Supplies{}, err
	}

	s := Supplies{Debian: debian.Root(), IPXE: debian.IPXE(), IPXEKernel: debian.IPXEKernel()}
	s.Upstream.Version = cmp.Or(needs.OSVersion, standin.Version)
	if needs.Updates {
		s.Upstream.Updates = standin.Updates
	}
	s.Kubernetes, s.Containerd = needs.KubernetesVersions, standin.ContainerdOf(s.Upstream.Version)
	if s.Kubernetes == nil {
		s.Kubernetes = []string{tools.KubernetesVersion}
	}
	order := images.Order{Kubernetes: s.Kubernetes, Released: needs.Released}
	group, groupCtx = errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		if needs.KernelOnly {
			s.Upstream.Release, err = standin.KernelOnly(groupCtx, debian)
			return err
		}
		if s.Upstream.Greeter, err = standin.Greeter(groupCtx); err != nil {
			return err
		}
		s.Upstream.Release, err = standin.Release(groupCtx, debian, s.Upstream.Version)
		return err
	})
	if needs.ARM64 {
		group.Go(func() (err error) {
			if s.IPXE, err = debian.Loaders(groupCtx); err != nil {
				return err
			}
			s.Upstream.ARM64, err = standin.KernelOnlyARM64(groupCtx)
			return err
		})
	}
	if needs.Peers {
		group.Go(func() (err error) {
			s.Peers, err = standin.Extract(groupCtx, "peers", peer.Packages...)
			return err
		})
	}
	if needs.Released {
		group.Go(func() (err error) {
			s.Released, err = tools.Released(groupCtx)
			return err
		})
	}
	if needs.Pullers {
		group.Go(func() (err error) {
			s.Pullers, err = tools.Paths(groupCtx, "helm", "crane")
			return err
		})
	}
	if needs.Kubernetes {
		group.Go(func() (err error) {
			s.Upstream.Balancers, err = standin.Balancers(groupCtx, debian)
			return err
		})
		group.Go(func() (err error) {
			if needs.Addons {
				order.More = append([]string{images.Nginx}, charts.FluxImages...)
				if s.Upstream.Charts, err = charts.Build(groupCtx); err != nil {
					return err
				}
			}
			if s.Upstream.Images, err = images.Build(groupCtx, debian, order); err != nil {
				return err
			}
			for _, version := range order.Kubernetes {
				sysext, err := standin.Sysext(groupCtx, version)
				if err != nil {
					return err
				}
				s.Upstream.Sysexts = append(s.Upstream.Sysexts, sysext)
			}
			clients, err := tools.PathsFor(groupCtx, s.Kubernetes[0], "kubectl")
			s.Kubectl = clients["kubectl"]
			return err
		})
	}
	err := group.Wait()
	return s, err
}
