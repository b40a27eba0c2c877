package release

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/pilotlight/pilotlight/platform/internal/quiet"
)

const fieldManager = "pilotlight"

// Helm would otherwise own fields under the executable's file name, and a
// renamed binary could not remove what the old one had set.
func init() { kube.ManagedFieldsManager = fieldManager }

// unthrottled leaves the throttling to the server's priority and fairness.
func unthrottled(api *rest.Config) *rest.Config {
	api = rest.CopyConfig(api)
	api.QPS = -1
	return api
}

// withHelm sets Helm up for one operation on a release, and names the release in its error.
// Nothing is cached from one operation to the next, so each sees the kinds
// that the last one added.
//
// Helm's own answer to a cancelled context is to return while a goroutine goes
// on writing. So Helm is never given ctx; its requests are, and it fails in
// the ordinary way with nothing left running.
func withHelm(ctx context.Context, api *rest.Config, id ID, operate func(*action.Configuration) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	api = unthrottled(api)
	api.Wrap(func(next http.RoundTripper) http.RoundTripper { return boundTransport{ctx, next} })

	helm := action.NewConfiguration(action.ConfigurationSetLogger(quiet.Handler()))
	kinds, err := discovery.NewDiscoveryClientForConfig(api)
	if err == nil {
		err = helm.Init(clients{api, id.Namespace, memory.NewMemCacheClient(kinds)}, id.Namespace, "secret")
	}
	if err == nil {
		helm.KubeClient = keepingClient{helm.KubeClient.(*kube.Client)}
		err = operate(helm)
	}
	if err != nil {
		// Helm flattens many errors into text, so a cancellation is taken from ctx, where callers can recognise it.
		return fmt.Errorf("release %s: %w", id, cmp.Or(ctx.Err(), err))
	}
	return nil
}

// boundTransport ends every request when ctx ends.
type boundTransport struct {
	ctx  context.Context
	next http.RoundTripper
}

func (t boundTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(req.Context())
	context.AfterFunc(t.ctx, cancel)
	if t.ctx.Err() != nil {
		cancel() // AfterFunc's goroutine could lose the race with the request
	}
	return t.next.RoundTrip(req.WithContext(ctx))
}

// clients gives Helm a cluster without a kubeconfig or a cache on disk.
type clients struct {
	api       *rest.Config
	namespace string
	kinds     discovery.CachedDiscoveryInterface
}

func (c clients) ToRESTConfig() (*rest.Config, error) {
	return rest.CopyConfig(c.api), nil
}

func (c clients) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return c.kinds, nil
}

func (c clients) ToRESTMapper() (meta.RESTMapper, error) {
	return restmapper.NewDeferredDiscoveryRESTMapper(c.kinds), nil
}

// ToRawKubeConfigLoader is asked only for the default namespace.
func (c clients) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	overrides := &clientcmd.ConfigOverrides{Context: clientcmdapi.Context{Namespace: c.namespace}}
	return clientcmd.NewDefaultClientConfig(clientcmdapi.Config{}, overrides)
}
