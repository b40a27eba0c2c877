package mirror

import (
	"archive/tar"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/pilotlight/pilotlight/inventory"
)

func serve(t *testing.T, handler http.Handler) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func on(t *testing.T, server *httptest.Server, image string) name.Reference {
	ref, err := name.ParseReference(server.Listener.Addr().String() + "/" + image)
	must(t, err)
	return ref
}

func platformOf(arch string) remote.Option {
	return remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch})
}

// publish pushes a new index of two architectures, and returns its digest.
func publish(t *testing.T, ref name.Reference) v1.Hash {
	var index v1.ImageIndex = empty.Index
	for _, arch := range []string{"amd64", "arm64"} {
		layer, err := random.Layer(100, "application/vnd.oci.image.layer.v1.tar+gzip")
		must(t, err)
		image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"}})
		must(t, err)
		image, err = mutate.AppendLayers(image, layer)
		must(t, err)
		platform := &v1.Platform{OS: "linux", Architecture: arch}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: platform}})
	}
	must(t, remote.WriteIndex(ref, index))
	digest, err := index.Digest()
	must(t, err)
	return digest
}

func newRegistry() http.Handler { return registry.New(registry.Logger(log.New(io.Discard, "", 0))) }

func TestAMirroredImageKeepsItsDigestAndItsTag(t *testing.T) {
	origin, u, m := serve(t, newRegistry()), newUpstream(t), open(t, options(t))
	digest := publish(t, on(t, origin, "library/busybox:1"))
	u.rack.Images, u.rack.Upstreams.Registries["docker.io"] = []string{"busybox:1"}, origin.URL
	if !m.Sync(t.Context(), u.rack) {
		t.Fatal(m.Status(u.rack))
	}
	mirror := registryFor(t, m, u.rack, anonymousClient)
	ref := on(t, mirror, "docker.io/library/busybox:1")
	if image, err := remote.Image(ref, platformOf("arm64")); err != nil || validate.Image(image) == nil {
		t.Errorf("of an architecture that the rack lacks, want the manifest and no layer; got %v", err)
	}

	// The tag moves upstream before the rack gains an arm64 machine.
	publish(t, on(t, origin, "library/busybox:1"))
	u.rack.Machines = []inventory.Machine{{Settings: inventory.Settings{Arch: inventory.ARM64}}}
	m.Sync(t.Context(), u.rack)
	for _, arch := range []string{"amd64", "arm64"} {
		image, err := remote.Image(ref, platformOf(arch))
		must(t, err)
		must(t, validate.Image(image))
	}

	response, err := http.Head(mirror.URL + "/v2/library/busybox/manifests/1?ns=docker.io")
	must(t, err)
	response.Body.Close()
	if got := response.Header.Get("Docker-Content-Digest"); got != digest.String() {
		t.Errorf("as containerd asks: got %s, %q; want %s", response.Status, got, digest)
	}
	wantError(t, remote.Write(ref, empty.Image), "read-only")
	_, err = remote.Get(on(t, mirror, "docker.io/library/busybox:2"))
	wantError(t, err, "add it to images")
}

func TestALayerThatDoesNotMatchItsDigestIsRefused(t *testing.T) {
	honest, spoiling := newRegistry(), false
	origin := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		honest.ServeHTTP(answer, r)
		if body := answer.Body.Bytes(); spoiling && strings.HasPrefix(string(body), "\x1f\x8b") {
			body[len(body)/2]++
		}
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	}))
	publish(t, on(t, origin, "library/busybox:1"))
	spoiling = true

	u, m := newUpstream(t), open(t, options(t))
	u.rack.Upstreams.Registries["docker.io"] = origin.URL
	n := m.imageNeeds(u.rack, inventory.AMD64, []string{"busybox:1"})[0]
	wantError(t, n.fetch(t.Context()), "not the expected")
	if m.meets(n) || m.has(manifestKey("docker.io/library/busybox:1")) {
		t.Error("the image counts as stored")
	}
}

func TestOwnImageHoldsTheBinary(t *testing.T) {
	opts := options(t)
	m := open(t, opts)
	ref, err := m.OwnImage()
	must(t, err)
	if again, _ := open(t, opts).OwnImage(); again != ref {
		t.Errorf("the same binary made %s and %s", ref, again)
	}
	for _, arch := range []string{"amd64", "arm64"} {
		image, err := remote.Image(on(t, registryFor(t, m, new(inventory.Rack), anonymousClient), ref), platformOf(arch))
		must(t, err)
		files := tar.NewReader(mutate.Extract(image))
		header, err := files.Next()
		must(t, err)
		content, err := io.ReadAll(files)
		must(t, err)
		if want := filepath.Base(m.agentPath(inventory.Arch(arch))); header.Name != "pilotlight" || header.Mode != 0o755 ||
			string(content) != want {
			t.Errorf("%s: got %s, mode %o, with %q", arch, header.Name, header.Mode, content)
		}
	}
}

func TestAMirrorIsAskedOnlyWhereAndHowItsURLSays(t *testing.T) {
	origin, u, m := serve(t, newRegistry()), newUpstream(t), open(t, options(t))
	publish(t, on(t, origin, "library/busybox:1"))
	u.rack.Upstreams.Registries["docker.io"] = strings.Replace(origin.URL, "http", "https", 1)
	wantError(t, m.imageNeeds(u.rack, inventory.AMD64, []string{"busybox:1"})[0].fetch(t.Context()), "HTTP")

	if repository, _, err := inMirror("https://harbor/k8s/", "pause"); err != nil || repository.RegistryStr() != "harbor" ||
		repository.RepositoryStr() != "k8s/pause" {
		t.Errorf("got %s and %v", repository, err)
	}
	to := func(url string) *http.Request { return httptest.NewRequest(http.MethodGet, url, nil) }
	wantError(t, refusePrivateRedirect(to("https://10.0.0.1/"), []*http.Request{to("https://registry.example.com/")}), "private address")
	must(t, refusePrivateRedirect(to("https://10.0.0.1/blob"), []*http.Request{to("https://10.0.0.1/")}))
}

func TestAWorkloadMayBeBuiltForOneArchitecture(t *testing.T) {
	origin, u, m := serve(t, newRegistry()), newUpstream(t), open(t, options(t))
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: "amd64"})
	must(t, err)
	must(t, remote.Write(on(t, origin, "library/old:1"), image))
	publish(t, on(t, origin, "library/both:1"))
	u.rack.Upstreams.Registries["docker.io"] = origin.URL
	u.rack.Machines = append(u.rack.Machines, inventory.Machine{Settings: inventory.Settings{Arch: inventory.ARM64}})
	images := []string{"old:1", "both:1"}
	for _, n := range m.workloadNeeds(u.rack, inventory.AMD64, images) {
		must(t, n.fetch(t.Context()))
	}
	if needs := m.workloadNeeds(u.rack, inventory.ARM64, images); !m.meets(needs[0]) || m.meets(needs[1]) ||
		m.meets(m.imageNeeds(u.rack, inventory.ARM64, images)[0]) {
		t.Error("the wrong image counts as stored for arm64")
	}
}
