package server

import (
	"context"
	"fmt"
	"net/netip"
	"os"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/pilotlight/pilotlight/boot/mirror"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/platform/controllers/packages"
	"github.com/pilotlight/pilotlight/platform/helm"
)

// PlatformOptions say how to install the platform on a cluster that no daemon looks after.
type PlatformOptions struct {
	// ReplacePodNetwork lets the values change the pod network that the cluster has.
	ReplacePodNetwork bool
	Kubeconfig        string
	// Registry is the repository to push our image to, from which the nodes can pull.
	Registry string
	// ValuesFile, APIServer and PodCIDR may be left out.
	ValuesFile string
	APIServer  inventory.Endpoint
	PodCIDR    netip.Prefix
}

// InstallPlatform pushes our image and then the charts, and reports whether it wrote a release.
func InstallPlatform(ctx context.Context, opts PlatformOptions) (changed bool, err error) {
	push := helm.PushOptions{APIServer: opts.APIServer, PodCIDR: opts.PodCIDR}
	if opts.ValuesFile != "" {
		if push.Values, err = inventory.ReadValuesFile(opts.ValuesFile, helm.CheckValues); err != nil {
			return false, err
		}
	}
	api, err := readKubeconfig(opts.Kubeconfig)
	if err != nil {
		return false, err
	}
	if push, err = helm.Survey(ctx, api, push, inventory.Consent{ReplacePodNetwork: opts.ReplacePodNetwork}); err != nil {
		return false, err
	}
	executable, err := os.Executable()
	if err != nil {
		return false, err
	}
	if push.Image, err = mirror.PublishOwnImage(ctx, executable, opts.Registry); err != nil {
		return false, err
	}
	return helm.Push(ctx, api, push)
}

// ClusterPlatform is the platform of a cluster that no daemon looks after. Its methods are those of the daemon's client.
type ClusterPlatform struct{ api *rest.Config }

// OpenPlatform reads a kubeconfig. It does not contact the cluster.
func OpenPlatform(kubeconfig string) (ClusterPlatform, error) {
	api, err := readKubeconfig(kubeconfig)
	return ClusterPlatform{api}, err
}

// RemovePackage has a Package uninstalled.
func (p ClusterPlatform) RemovePackage(ctx context.Context, name string) error {
	return packages.Remove(ctx, p.api, name)
}

// KeptCRDs lists the CRDs that removed Packages and components have left behind.
func (p ClusterPlatform) KeptCRDs(ctx context.Context) ([]inventory.KeptCRD, error) {
	return helm.KeptCRDs(ctx, p.api)
}

// DeleteCRD deletes a kept CRD with its objects, unless there are more than maxObjects.
func (p ClusterPlatform) DeleteCRD(ctx context.Context, name string, maxObjects int) (inventory.KeptCRD, error) {
	return helm.DeleteCRD(ctx, p.api, name, maxObjects)
}

// readKubeconfig reads that file alone, and never falls back to a pod's credentials.
func readKubeconfig(path string) (*rest.Config, error) {
	config, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: path}).Load()
	if err != nil {
		return nil, err
	}
	api, err := clientcmd.NewDefaultClientConfig(*config, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("the kubeconfig %q has no current context that names a cluster", path)
	}
	return api, err
}
