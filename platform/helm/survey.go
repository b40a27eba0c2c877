package helm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/platform/controllers/packages"
	"github.com/pilotlight/pilotlight/platform/kube"
)

// Survey fills in what o leaves out, from a cluster that we did not build. It refuses
// values that would change the cluster's pod network, unless the operator has agreed to that.
func Survey(ctx context.Context, api *rest.Config, o PushOptions, consent inventory.Consent) (PushOptions, error) {
	client, err := kubernetes.NewForConfig(api)
	if err != nil {
		return o, err
	}
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return o, err
	}
	o.Workers = kube.WorkersAmong(nodes.Items)
	variant, err := networkingOf(ctx, api, nodes.Items)
	if err != nil {
		return o, err
	}
	if variant != "" {
		o.Values = loader.MergeMaps(map[string]any{"networking": map[string]any{"variant": variant}}, o.Values)
		wanted, _, _ := unstructured.NestedString(o.Values, "networking", "variant")
		if from, to := inventory.PodNetworkOf(variant), inventory.PodNetworkOf(wanted); from != to && !consent.ReplacePodNetwork {
			return o, fmt.Errorf("the values would change the cluster's pod network from %s to %s, which cuts every pod off; "+
				"if you mean that, add --replace-pod-network", from, to)
		}
	}
	if o.APIServer == (inventory.Endpoint{}) {
		o.APIServer, err = endpointOf(ctx, api, client)
	}
	return o, err
}

// networkingOf keeps a cluster's pod network, ours or not. It is empty if there is none.
func networkingOf(ctx context.Context, api *rest.Config, nodes []corev1.Node) (variant string, err error) {
	installed, err := packages.List(ctx, api)
	if err != nil {
		return "", err
	}
	if pkg, found := collect.Find(installed, func(p packages.Package) bool { return p.Name == inventory.NetworkingPackage }); found {
		return pkg.Variant(), nil
	}
	if slices.ContainsFunc(nodes, func(node corev1.Node) bool { return kube.CheckReady(node) == nil }) {
		return "noop", nil // No kubelet is Ready without one.
	}
	return "", nil
}

// endpointOf prefers the kubeconfig's server, unless that is a tunnel which no node could use.
func endpointOf(ctx context.Context, api *rest.Config, client kubernetes.Interface) (inventory.Endpoint, error) {
	server, err := url.Parse(api.Host)
	if err != nil {
		return inventory.Endpoint{}, err
	}
	addr, _ := netip.ParseAddr(server.Hostname())
	if !addr.IsLoopback() && server.Hostname() != "localhost" && len(server.Path) <= 1 {
		return inventory.ParseEndpoint(server.Hostname() + ":" + cmp.Or(server.Port(), "443"))
	}
	slice, err := client.DiscoveryV1().EndpointSlices(metav1.NamespaceDefault).Get(ctx, "kubernetes", metav1.GetOptions{})
	if err == nil && (len(slice.Endpoints) == 0 || len(slice.Ports) == 0 || slice.Ports[0].Port == nil) {
		err = errors.New("the kubernetes Service has no endpoint")
	}
	if err != nil {
		return inventory.Endpoint{}, fmt.Errorf("cannot tell where nodes reach the API server (%w); give --api-server", err)
	}
	return inventory.ParseEndpoint(fmt.Sprintf("%s:%d", slice.Endpoints[0].Addresses[0], *slice.Ports[0].Port))
}
