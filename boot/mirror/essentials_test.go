package mirror

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/pilotlight/pilotlight/inventory"
)

func TestTheEssentialsLetAnotherBuildServeTheSameBytes(t *testing.T) {
	origin, u, old := serve(t, newRegistry()), newUpstream(t), open(t, options(t))
	trusted := publish(t, on(t, origin, "library/busybox:1"))
	u.rack.OS.Version, u.rack.Images, u.rack.Upstreams.Registries["docker.io"] = inventory.CurrentVersion, []string{"busybox:1"}, origin.URL
	chart := inventory.Chart{Repository: "https://charts.example.com", Name: "web", Version: "1.0.0"}
	must(t, old.addChart(chart, []byte("the chart"), false))
	image, err := old.OwnImage()
	if must(t, err); !old.Sync(t.Context(), u.rack) {
		t.Fatal(old.Status(u.rack))
	}

	index, files, hasImage := old.Essentials(image)
	// An index and two images of three files, a chart of three, and the version.
	if len(files) != 11 || !hasImage {
		t.Fatalf("got %q and %t", files, hasImage)
	}
	opts := options(t)
	must(t, os.WriteFile(opts.Executable, []byte("another build"), 0o600))
	must(t, os.MkdirAll(filepath.Join(opts.Dir, "sha256"), 0o700))
	must(t, os.WriteFile(filepath.Join(opts.Dir, "index.json"), index, 0o600))
	for _, name := range files {
		must(t, os.Link(filepath.Join(old.opts.Dir, name), filepath.Join(opts.Dir, name)))
	}
	publish(t, on(t, origin, "library/busybox:1"))
	delete(u.files, "/release/amd64-usr/current/version.txt")

	m := open(t, opts)
	if !m.Sync(t.Context(), u.rack) {
		t.Fatal(m.Status(u.rack))
	}
	mirror := registryFor(t, m, u.rack, anonymousClient)
	pulled, err := remote.Index(on(t, mirror, image))
	must(t, err)
	must(t, validate.Index(pulled, validate.Fast))
	if tag, err := remote.Head(on(t, mirror, "docker.io/library/busybox:1")); err != nil || tag.Digest != trusted {
		t.Errorf("the tag is %v (%v), and was %s", tag, err, trusted)
	}
	if archive, err := m.Chart(u.rack, chart); string(archive) != "the chart" {
		t.Errorf("the chart is %q: %v", archive, err)
	}
}

func TestADamagedImageIsNoEssential(t *testing.T) {
	m := open(t, options(t))
	image, err := m.OwnImage()
	must(t, err)
	layer, err := m.addOwnLayer(m.agent(inventory.ARM64))
	must(t, err)
	must(t, os.WriteFile(m.store.Path(layer.Digest.Hex), []byte(strings.Repeat("x", int(layer.Size))), 0o600))
	if _, files, hasImage := m.Essentials(image); hasImage || len(files) > 0 {
		t.Errorf("got %q and %t", files, hasImage)
	}
}
