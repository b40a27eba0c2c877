package server

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/pilotlight/pilotlight/inventory/protocol"
)

const registryURL = "https://192.0.2.1:8443"

// siteRegistry is the upstream of registry.example.com. It wants a login if it has a password.
type siteRegistry struct {
	t              *testing.T
	host, password string
}

func serveSiteRegistry(t *testing.T, password string) siteRegistry {
	images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); password != "" && given != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		images.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return siteRegistry{t, server.Listener.Addr().String(), password}
}

// push publishes a new image, and returns the digests of its manifest and its layer.
func (s siteRegistry) push(image string) (manifest, layer v1.Hash) {
	built, err := random.Image(100, 1)
	must(s.t, err)
	config, err := built.ConfigFile()
	must(s.t, err)
	config.OS, config.Architecture = "linux", "amd64"
	built, err = mutate.ConfigFile(built, config)
	must(s.t, err)
	tag, err := name.NewTag(s.host + "/" + image)
	must(s.t, err)
	must(s.t, remote.Write(tag, built, remote.WithAuth(&authn.Basic{Username: "robot", Password: s.password})))
	parts, err := built.Manifest()
	must(s.t, err)
	manifest, err = built.Digest()
	must(s.t, err)
	return manifest, parts.Layers[0].Digest
}

// list applies a rack file with images from the registry, and waits for them.
func (s siteRegistry) list(r *testRack, images string) {
	settings := "images: [" + images + "]\n"
	if s.password != "" {
		settings += fmt.Sprintf("containerd: {registries: {%q: {username: robot, password: %s}}}\n", s.host, s.password)
	}
	must(s.t, r.apply("upstreams: {", settings+"upstreams: {pullThrough: [registry.example.com/through], ",
		"registries: {registry.k8s.io", fmt.Sprintf(`registries: {registry.example.com: "http://%s", registry.k8s.io`, s.host)))
	r.awaitAssets()
}

func (r *testRack) awaitAssets() {
	eventually(r.t, func() error {
		assets, err := r.Assets(r.t.Context())
		for _, asset := range assets {
			if !asset.Ready {
				return fmt.Errorf("%+v", asset)
			}
		}
		return err
	})
}

// pull returns the digest of what the machine is sent, or nothing.
func (m *testMachine) pull(url string) (digest string) {
	m.rack.t.Helper()
	response, err := (&http.Client{Transport: m.transport()}).Get(url)
	must(m.rack.t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusNotFound {
		m.rack.t.Errorf("%s: %s", url, response.Status)
	}
	return response.Header.Get("Docker-Content-Digest")
}

func TestWhatALoginFetchedGoesToEnrolledMachinesOnly(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	site := serveSiteRegistry(t, "hunter2")
	manifest, layer := site.push("team/app:1")
	_, throughLayer := site.push("through/app:1")
	site.list(r, "registry.example.com/team/app:1")

	// A pod calls from its node's address, with no certificate.
	node := plugHost(t, "w1", "52:54:00:00:00:02", "192.0.2.21/24")
	revoked, err := r.enrolBy("w1", node)
	must(t, err)
	w1, err := r.enrolBy("w1", node)
	must(t, err)
	pod := &testMachine{rack: r, config: w1.config, dial: node}

	for _, path := range []string{
		"/v2/team/app/manifests/1?ns=registry.example.com",
		"/v2/made/up/manifests/" + manifest.String(),
		"/v2/made/up/blobs/" + layer.String(),
		"/v2/registry.example.com/through/app/manifests/1",
		"/v2/registry.example.com/through/app/blobs/" + throughLayer.String(),
	} {
		if w1.pull(registryURL+path) == "" {
			t.Errorf("%s: refused to an enrolled machine", path)
		}
		if pod.pull(registryURL+path) != "" || revoked.pull(registryURL+path) != "" {
			t.Errorf("%s: served to a pod, or to a revoked key", path)
		}
	}
	for _, base := range []string{bootURL, registryURL} {
		if pod.pull(base+"/assets/"+layer.Hex+"/layer") != "" || pod.pull(base+"/assets/"+manifest.Hex+"/manifest") != "" {
			t.Errorf("%s serves the image as assets", base)
		}
	}
	if pod.pull(registryURL+"/v2/registry.k8s.io/kube-proxy/manifests/v1.34.3") == "" {
		t.Error("a public image is refused")
	}
	w1.expect(protocol.Fetch)
	if config := string(w1.expect(protocol.Install).Install.Ignition); !strings.Contains(config, "agent.crt") {
		t.Error("containerd is not given the agent's certificate")
	}
}

func TestATagFollowsTheRack(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	site, w1 := serveSiteRegistry(t, ""), r.bootLive("w1", blank("A"))
	first, _ := site.push("team/app:latest")
	site.list(r, "registry.example.com/team/app")
	const tag = registryURL + "/v2/team/app/manifests/latest?ns=registry.example.com"

	second, layer := site.push("team/app:latest")
	if got := w1.pull(tag); got != first.String() {
		t.Errorf("before a sync, the tag is %s and not %s", got, first)
	}
	must(t, r.SyncAssets(t.Context()))
	r.awaitAssets()
	if got := w1.pull(tag); got != second.String() || w1.pull(registryURL+"/v2/team/app/blobs/"+layer.String()) == "" {
		t.Errorf("after a sync, the tag is %s and not %s, or its layer is missing", got, second)
	}

	site.list(r, "")
	if got := w1.pull(tag); got != "" {
		t.Errorf("a tag that the rack has dropped is still %s", got)
	}
	if w1.pull(registryURL+"/v2/team/app/manifests/"+first.String()) == "" {
		t.Error("a stored image is refused by its digest")
	}
}
