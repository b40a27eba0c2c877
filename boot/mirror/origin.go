package mirror

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strings"

	"github.com/distribution/reference"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/pilotlight/pilotlight/boot/blobs"
	"github.com/pilotlight/pilotlight/boot/download"
	"github.com/pilotlight/pilotlight/inventory"
)

const registriesSetting = "upstreams.registries"

// origin is the repository upstream that an image comes from, and the login for it.
type origin struct {
	name.Repository
	login     authn.Authenticator
	transport http.RoundTripper
}

// originOf prefers the registry's mirror, if the rack has one. A login in the rack file goes to its own host only.
func (m *Mirror) originOf(ctx context.Context, rack *inventory.Rack, ref reference.Named) (o origin, err error) {
	host, plain := reference.Domain(ref), false
	if mirror := rack.Upstreams.Registries[host]; mirror == "" {
		o.Repository, err = name.NewRepository(ref.Name())
	} else {
		o.Repository, plain, err = inMirror(mirror, reference.Path(ref))
		host = o.RegistryStr()
	}
	if err != nil {
		return o, err
	}
	o.transport = registryTransport{m.client.HTTP.Transport, plain, rack.TrustedCAs}
	if given := rack.Containerd.Registries[host]; given.HasPassword() {
		o.login = &authn.Basic{Username: given.Username, Password: given.Password}
		return o, nil
	}
	o.login, err = authn.Resolve(ctx, authn.DefaultKeychain, o.Repository)
	return o, err
}

// withOrigin calls use with an image's origin, and explains a failure to reach it.
func (m *Mirror) withOrigin(ctx context.Context, rack *inventory.Rack, ref reference.Named, use func(origin) error) error {
	o, err := m.originOf(ctx, rack, ref)
	if err == nil {
		err = use(o)
	}
	return download.AsUnreachable(err, registriesSetting)
}

func (o origin) anonymous() bool { return o.login == authn.Anonymous }

// fetchesAnonymously reports whether the appliance has no login for an image.
func (m *Mirror) fetchesAnonymously(ctx context.Context, rack *inventory.Rack, ref reference.Named) bool {
	o, err := m.originOf(ctx, rack, ref)
	return err == nil && o.anonymous()
}

// inMirror names the host apart from the path, since the library takes a host without a dot for a path at Docker Hub.
func inMirror(mirror, repository string) (_ name.Repository, plain bool, err error) {
	u, err := url.Parse(mirror)
	if err != nil {
		return name.Repository{}, false, err
	}
	var options []name.Option
	plain = u.Scheme == "http"
	if plain {
		options = append(options, name.Insecure)
	}
	registry, err := name.NewRegistry(u.Host, options...)
	return registry.Repo(strings.Trim(u.Path, "/"), repository), plain, err
}

// registryTransport is stricter than the library, which falls back on plain HTTP for a private address.
type registryTransport struct {
	http.RoundTripper
	plain   bool
	trusted []string
}

func (t registryTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != "https" && !t.plain {
		return nil, errors.New("plain HTTP is used only for a mirror whose URL says http://")
	}
	response, err := t.RoundTripper.RoundTrip(request.WithContext(download.Trusting(request.Context(), t.trusted)))
	if err == nil && path.Base(path.Dir(request.URL.Path)) == "manifests" {
		response.Body = http.MaxBytesReader(nil, response.Body, blobs.MaxSmallBytes)
	}
	return response, err
}

// refusePrivateRedirect keeps a registry from sending the appliance to an address of its own network, as the library does.
func refusePrivateRedirect(request *http.Request, via []*http.Request) error {
	host := request.URL.Hostname()
	addr, _ := netip.ParseAddr(host)
	addr = addr.Unmap()
	inside := addr.IsPrivate() || addr.IsLoopback() || addr.IsLinkLocalUnicast() || addr.IsUnspecified()
	if inside && host != via[0].URL.Hostname() {
		return fmt.Errorf("the registry redirects to the private address %s", host)
	} else if len(via) >= 10 {
		return errors.New("too many redirects")
	}
	return nil
}

// at takes a tag, or a digest with its algorithm.
func (o origin) at(version string) name.Reference {
	if _, byDigest := digestHex(version); byDigest {
		return o.Digest(version)
	}
	return o.Tag(version)
}

func (o origin) options(ctx context.Context) []remote.Option {
	return []remote.Option{remote.WithContext(ctx), remote.WithTransport(o.transport), remote.WithAuth(o.login)}
}

// fetchBlob goes around the library's own download, which cannot resume.
func (m *Mirror) fetchBlob(ctx context.Context, o origin, sum string) error {
	authorised, err := transport.NewWithContext(ctx, o.Registry, o.login, o.transport, []string{o.Scope(transport.PullScope)})
	if err != nil {
		return err
	}
	address := fmt.Sprintf("%s://%s/v2/%s/blobs/sha256:%s", o.Scheme(), o.RegistryStr(), o.RepositoryStr(), sum)
	client := download.Client{HTTP: &http.Client{Transport: authorised, CheckRedirect: refusePrivateRedirect}}
	_, err = m.store.Download(ctx, client, download.Source{URL: address, Setting: registriesSetting}, blobs.HasSHA256(sum))
	return err
}

// digestHex returns the hash in a digest, if version is one.
func digestHex(version string) (string, bool) {
	sum, prefixed := strings.CutPrefix(version, "sha256:")
	return sum, prefixed && blobs.IsSHA256(sum)
}
