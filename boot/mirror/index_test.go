package mirror

import (
	"bytes"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/pilotlight/pilotlight/inventory"
)

// publishAttested is publish with an attestation of the amd64 image. It returns the index's entries.
func publishAttested(t *testing.T, ref name.Reference) []v1.Descriptor {
	publish(t, ref)
	index, err := remote.Index(ref)
	must(t, err)
	entries, err := index.IndexManifest()
	must(t, err)
	attestation, err := mutate.AppendLayers(empty.Image, static.NewLayer([]byte("{}"), "application/vnd.in-toto+json"))
	must(t, err)
	index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: attestation, Descriptor: v1.Descriptor{
		Platform:    &v1.Platform{OS: "unknown", Architecture: "unknown"},
		Annotations: map[string]string{attestationSubject: entries.Manifests[0].Digest.String()},
	}})
	must(t, remote.WriteIndex(ref, index))
	entries, err = index.IndexManifest()
	must(t, err)
	return entries.Manifests
}

// pullAsContainerd2 reads every entry's manifest and config, and the layers of amd64 and its attestation.
func pullAsContainerd2(t *testing.T, m *Mirror) error {
	index, err := remote.Index(on(t, registryFor(t, m, &inventory.Rack{Images: []string{busybox}}, anonymousClient), busybox))
	must(t, err)
	entries, err := index.IndexManifest()
	must(t, err)
	for _, entry := range entries.Manifests {
		image, err := index.Image(entry.Digest)
		if err == nil {
			_, err = image.RawConfigFile()
		}
		if err == nil && entry.Platform.Architecture == "amd64" {
			err = validate.Image(image)
		} else if err == nil && entry.Annotations != nil {
			layers, _ := image.Layers()
			_, err = layers[0].Compressed()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func rackWithImage(t *testing.T, origin *httptest.Server) *inventory.Rack {
	rack := newUpstream(t).rack
	rack.Images, rack.Upstreams.Registries["docker.io"] = []string{"busybox:1"}, origin.URL
	return rack
}

func mustSync(t *testing.T, m *Mirror, rack *inventory.Rack) {
	t.Helper()
	if !m.Sync(t.Context(), rack) {
		t.Fatal(m.Status(rack))
	}
}

func TestAClientThatReadsAWholeIndexCanPull(t *testing.T) {
	origin, m := serve(t, newRegistry()), open(t, options(t))
	rack, entries := rackWithImage(t, origin), publishAttested(t, on(t, origin, "library/busybox:1"))
	mustSync(t, m, rack)
	must(t, pullAsContainerd2(t, m))

	offline := airGapped(t)
	_, err := offline.Import(bytes.NewReader(bundleOf(t, m, rack)), "")
	must(t, errors.Join(err, pullAsContainerd2(t, offline)))

	// The last release stored one platform's manifest alone. That holds nothing up, and is mended where there is an upstream.
	for _, mirror := range []*Mirror{offline, m} {
		for _, entry := range entries[1:] {
			must(t, os.Remove(mirror.store.Path(entry.Digest.Hex)))
		}
		wantError(t, pullAsContainerd2(t, mirror), "MANIFEST_UNKNOWN")
		mustSync(t, mirror, rack)
	}
	must(t, pullAsContainerd2(t, m))
}

func TestOnlyAPlatformThatTheUpstreamLacksIsLeftOut(t *testing.T) {
	for status, usable := range map[int]bool{http.StatusNotFound: true, http.StatusForbidden: false} {
		honest, withheld := newRegistry(), "nothing yet"
		origin := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, withheld) {
				w.WriteHeader(status)
			} else {
				honest.ServeHTTP(w, r)
			}
		}))
		withheld = publishAttested(t, on(t, origin, "library/busybox:1"))[1].Digest.Hex
		m, rack := open(t, options(t)), rackWithImage(t, origin)
		if complete := m.Sync(t.Context(), rack); complete != usable {
			t.Errorf("after %d: %+v", status, m.Status(rack))
		} else if complete {
			bundleOf(t, m, rack)
		}
	}
}
