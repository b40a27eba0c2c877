package charts

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io/fs"
	"net/http"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"k8s.io/utils/lru"

	"github.com/pilotlight/pilotlight/inventory"
)

const (
	keptArchives = 16
	// mirrorTimeout is what an appliance that is off can cost a download.
	mirrorTimeout = 15 * time.Second
)

// Library is where the operator finds charts.
type Library struct {
	// Builtin is what a component's path refers to.
	Builtin fs.FS
	Cluster Cluster
	// MirrorToken is shown to the cluster's mirror, which keeps private charts from other pods.
	MirrorToken string

	archives *lru.Cache
}

// NewLibrary returns a library that asks the cluster's mirror before any repository.
func NewLibrary(builtin fs.FS, cluster Cluster) Library {
	return Library{Builtin: builtin, Cluster: cluster, archives: lru.New(keptArchives)}
}

// Remote is a chart that is downloaded only to be installed, so a release that
// stays as it is needs neither the appliance nor the internet.
func (l Library) Remote(c inventory.Chart) Source {
	return Source{c.MirrorPath() + ":" + c.Version, func(ctx context.Context) (*chart.Chart, error) {
		kept, _ := l.archives.Get(c)
		tgz, found := kept.([]byte)
		if !found {
			var err error
			if tgz, err = l.download(ctx, c); err != nil {
				return nil, fmt.Errorf("%s: %w", c, err)
			}
			l.archives.Add(c, tgz)
		}
		return FromArchive(tgz).Load(ctx)
	}}
}

func (l Library) download(ctx context.Context, c inventory.Chart) ([]byte, error) {
	if l.Cluster.Mirror == "" {
		tgz, _, err := Download(ctx, c)
		return tgz, err
	}
	tgz, mirrorErr := l.fromMirror(ctx, c)
	if mirrorErr == nil {
		return tgz, nil
	}
	tgz, _, err := Download(ctx, c)
	if err != nil {
		return nil, fmt.Errorf("from the appliance: %w; from its repository: %w", mirrorErr, err)
	}
	return tgz, nil
}

func (l Library) fromMirror(ctx context.Context, c inventory.Chart) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, mirrorTimeout)
	defer cancel()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(l.Cluster.MirrorCA))
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	defer transport.CloseIdleConnections()
	login := remote.WithAuth(&authn.Basic{Username: "package-operator", Password: l.MirrorToken})
	return pull(ctx, l.Cluster.Mirror+"/"+c.MirrorPath()+":"+c.Tag(), remote.WithTransport(onlyTLS{transport}), login)
}

// onlyTLS undoes the registry client's fallback to plain HTTP for private addresses.
type onlyTLS struct{ next http.RoundTripper }

func (t onlyTLS) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.URL.Scheme = "https"
	return t.next.RoundTrip(request)
}
