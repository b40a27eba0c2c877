package mirror

import (
	"bytes"
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/pilotlight/pilotlight/boot/blobs"
	"github.com/pilotlight/pilotlight/inventory"
)

var (
	anonymousClient = Client{}
	pod             = Client{AtMachine: true}
	node            = Client{AtMachine: true, Enrolled: true}
)

// registryFor serves the registry as if every request came from client.
func registryFor(t *testing.T, m *Mirror, rack *inventory.Rack, client Client) *httptest.Server {
	return serve(t, m.Registry(func() *inventory.Rack { return rack }, func(*http.Request) Client { return client }))
}

// canPull reports whether client gets all of an image.
func canPull(t *testing.T, m *Mirror, rack *inventory.Rack, client Client, ref string) bool {
	image, err := remote.Image(on(t, registryFor(t, m, rack, client), ref), platformOf("amd64"))
	return err == nil && validate.Image(image) == nil
}

const (
	privateImage = "private.example.com/team/app:1"
	pauseImage   = "registry.k8s.io/pause:1"
)

// withPrivateImage returns a mirror that has two public images, and one that took a login.
func withPrivateImage(t *testing.T) (*Mirror, *inventory.Rack) {
	m, rack := synced(t)
	g := &guarded{Handler: newRegistry()}
	private, public := serve(t, g), serve(t, newRegistry())
	publish(t, on(t, private, "team/app:1"))
	publish(t, on(t, public, "pause:1"))
	g.lock()
	rack.Images = append(rack.Images, privateImage, pauseImage)
	rack.Upstreams.Registries["private.example.com"], rack.Upstreams.Registries["registry.k8s.io"] = private.URL, public.URL
	rack.Containerd.Registries = map[string]inventory.Registry{private.Listener.Addr().String(): {Username: "robot", Password: "hunter2"}}
	if !m.Sync(t.Context(), rack) {
		t.Fatal(m.Status(rack))
	}
	return m, rack
}

// wantPublic checks that a node gets each image, and an anonymous client those that are true.
func wantPublic(t *testing.T, m *Mirror, rack *inventory.Rack, images map[string]bool) {
	t.Helper()
	for image, want := range images {
		if public, enrolled := canPull(t, m, rack, anonymousClient, image), canPull(t, m, rack, node, image); public != want || !enrolled {
			t.Errorf("%s: an anonymous client gets it: %t; a node: %t", image, public, enrolled)
		}
	}
}

func TestAnImageStaysPrivateInABundleAndAfterARestart(t *testing.T) {
	m, rack := withPrivateImage(t)
	offline := airGapped(t)
	_, err := offline.Import(bytes.NewReader(bundleOf(t, m, rack)), "")
	must(t, err)
	rack.Containerd.Registries = nil
	for _, mirror := range []*Mirror{open(t, m.opts), open(t, offline.opts)} {
		mirror.Sync(t.Context(), rack)
		wantPublic(t, mirror, rack, map[string]bool{busybox: true, pauseImage: true, privateImage: false})
		if tags, _ := remote.List(on(t, registryFor(t, mirror, rack, anonymousClient), privateImage).Context()); len(tags) > 0 {
			t.Errorf("an anonymous client is told the tags %v", tags)
		}
	}
}

func TestWhatAnEarlierReleaseFetchedIsPrivateUntilFoundPublic(t *testing.T) {
	m, rack := withPrivateImage(t)
	earlier := takeApart(t, bundleOf(t, m, rack))
	earlier.Public, rack.Containerd.Registries = nil, nil

	offline := airGapped(t)
	_, err := offline.Import(earlier.pack(), "")
	must(t, err)
	offline.Sync(t.Context(), rack)
	wantPublic(t, offline, rack, map[string]bool{busybox: false, pauseImage: true, privateImage: false})

	must(t, m.store.Update(func(i blobs.Index) { clear(i.Public) }))
	m = open(t, m.opts)
	wantPublic(t, m, rack, map[string]bool{busybox: false, privateImage: false})
	m.Sync(t.Context(), rack)
	wantPublic(t, m, rack, map[string]bool{busybox: true, pauseImage: true, privateImage: false})
}

func TestTheControllersImageOfAnEarlierReleaseIsPublic(t *testing.T) {
	m, rack := withPrivateImage(t)
	image, err := m.OwnImage()
	must(t, err)
	must(t, m.store.Update(func(i blobs.Index) { clear(i.Public) }))
	pull := func() error {
		pulled, err := remote.Image(on(t, registryFor(t, m, rack, anonymousClient), image), platformOf("amd64"))
		if err != nil {
			return err
		}
		return validate.Image(pulled, validate.Fast)
	}
	if pull() == nil {
		t.Error("it is public before it is classified")
	}
	must(t, m.ClassifyOwnImage(image))
	must(t, pull())
}

func TestAPrivateLayerIsPublicOnlyOnceFetchedWithoutALogin(t *testing.T) {
	m, rack := withPrivateImage(t)
	public := serve(t, newRegistry())
	rack.Upstreams.Registries["quay.io"], rack.Upstreams.PullThrough = public.URL, []string{"quay.io"}
	image, err := remote.Image(on(t, registryFor(t, m, rack, node), privateImage), platformOf("amd64"))
	must(t, err)
	manifest, err := image.Manifest()
	must(t, err)

	response, err := http.Get(registryFor(t, m, rack, pod).URL + "/v2/quay.io/made/up/blobs/" + manifest.Layers[0].Digest.String())
	must(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusNotFound {
		t.Errorf("under a name that is pulled through, a pod got %s", response.Status)
	}
	_, err = remote.Get(on(t, registryFor(t, m, rack, pod), "quay.io/made/up:1"))
	if host := public.Listener.Addr().String(); err == nil || strings.Contains(err.Error(), host) {
		t.Errorf("the error names the mirror: %v", err)
	}

	must(t, remote.Write(on(t, public, "published/app:1"), image))
	if !canPull(t, m, rack, pod, "quay.io/published/app:1") {
		t.Error("a public image is refused for what it shares with a private one")
	}
}

func TestAPrivateChartGoesToThePackageOperator(t *testing.T) {
	m, rack := withPrivateImage(t)
	private := inventory.Chart{Repository: "oci://private.example.com", Name: "private", Version: "1.0.0"}
	public := inventory.Chart{Repository: "oci://public.example.com", Name: "public", Version: "1.0.0"}
	rack.Charts = []inventory.Chart{private, public}
	opts := m.opts
	opts.Charts = inventory.ChartReader{
		Needed: func(rack *inventory.Rack) []inventory.Chart { return rack.Charts },
		Download: func(_ context.Context, c inventory.Chart) ([]byte, bool, error) {
			return []byte(c.Name), c == private, nil
		},
		Images: func(*inventory.Rack, inventory.Chart, []byte) ([]string, error) { return nil, nil },
	}
	m = open(t, opts)
	operator := Client{PackageOperator: true}
	gets := func(client Client, c inventory.Chart, b blobs.Blob) bool {
		response, err := http.Head(registryFor(t, m, rack, client).URL + "/v2/" + c.MirrorPath() + "/blobs/sha256:" + b.SHA256)
		must(t, err)
		response.Body.Close()
		return response.StatusCode == http.StatusOK
	}
	for _, how := range []string{"as fetched", "as an earlier release stored them"} {
		m.Sync(t.Context(), rack)
		names := m.store.Names()
		if !gets(operator, private, names[chartKey(private)]) || gets(pod, private, names[chartKey(private)]) ||
			!gets(pod, public, names[chartKey(public)]) {
			t.Errorf("%s: the wrong client gets a chart", how)
		}
		if gets(operator, private, names[manifestKey(privateImage)]) {
			t.Errorf("%s: the operator gets an image", how)
		}
		if code, _ := served(m, names[chartKey(private)].Asset("chart").URLPath()); code != http.StatusNotFound {
			t.Errorf("%s: as an asset, the chart is %d", how, code)
		}
		must(t, m.store.Update(func(i blobs.Index) { clear(i.Public) }))
	}
}
