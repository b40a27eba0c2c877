package mirror

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/pilotlight/pilotlight/inventory"
)

func TestAChartIsMirroredWithTheImagesThatItNames(t *testing.T) {
	origin, u, opts := serve(t, newRegistry()), newUpstream(t), options(t)
	publish(t, on(t, origin, "team/app:1"))
	chart := inventory.Chart{Repository: "https://charts.example.com/", Name: "app", Version: "1.0.0+build"}
	u.rack.Charts, u.rack.Upstreams.Registries["quay.io"] = []inventory.Chart{chart}, origin.URL
	const archive = "quay.io/team/app:1"
	opts.Charts = inventory.ChartReader{
		Needed: func(rack *inventory.Rack) []inventory.Chart { return rack.Charts },
		Download: func(_ context.Context, c inventory.Chart) ([]byte, bool, error) {
			if c.Repository != "oci://mirror.example.com" {
				return nil, false, errors.New("no way out")
			}
			return []byte(archive), false, nil
		},
		Images: func(_ *inventory.Rack, _ inventory.Chart, archive []byte) ([]string, error) {
			return []string{string(archive)}, nil
		},
	}
	m := open(t, opts)
	wantError(t, inventory.Problems(m.Preflight(t.Context(), u.rack)),
		"charts: chart app 1.0.0+build from https://charts.example.com/: no way out")
	if m.Sync(t.Context(), u.rack) {
		t.Error("complete without the chart")
	}
	_, err := m.Chart(u.rack, chart)
	wantError(t, err, "no way out")

	u.rack.Upstreams.Charts = map[string]string{"https://charts.example.com": "oci://mirror.example.com"}
	if !m.Sync(t.Context(), u.rack) {
		t.Fatal(m.Status(u.rack))
	}
	opts.Offline = true
	if m = open(t, opts); !m.Sync(t.Context(), u.rack) || !slices.Equal(m.ChartImages(), []string{archive}) {
		t.Fatal(m.ChartImages(), m.Status(u.rack))
	}
	mirror := registryFor(t, m, u.rack, anonymousClient)
	_, err = remote.Image(on(t, mirror, archive), platformOf("amd64"))
	must(t, err)
	artifact, err := remote.Image(on(t, mirror, chart.MirrorPath()+":1.0.0_build"))
	must(t, err)
	layers, err := artifact.Layers()
	must(t, err)
	content, err := layers[0].Compressed()
	must(t, err)
	if got, err := io.ReadAll(content); string(got) != archive {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestOurImageIsPublishedWhole(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	origin, opts := serve(t, newRegistry()), options(t)
	host := origin.Listener.Addr().String()
	published, err := PublishOwnImage(t.Context(), opts.Executable, host+"/team/pilotlight")
	must(t, err)
	index, err := remote.Index(on(t, origin, published[len(host)+1:]))
	must(t, err)
	must(t, validate.Index(index, validate.Fast))

	_, err = PublishOwnImage(t.Context(), opts.Executable, host+"/team/pilotlight:latest")
	wantError(t, err, "without a tag")
}

func TestAChartWhoseImagesCannotBeToldIsShown(t *testing.T) {
	u, opts := newUpstream(t), options(t)
	own, ofPlatform := inventory.Chart{Name: "own", Version: "1.0.0"}, inventory.Chart{Name: "platform", Version: "1.0.0"}
	u.rack.Charts = []inventory.Chart{own}
	opts.Charts = inventory.ChartReader{
		Needed:   func(*inventory.Rack) []inventory.Chart { return []inventory.Chart{own, ofPlatform} },
		Download: func(context.Context, inventory.Chart) ([]byte, bool, error) { return nil, false, nil },
		Images: func(*inventory.Rack, inventory.Chart, []byte) ([]string, error) {
			return nil, errors.New("a value is required")
		},
	}
	m := open(t, opts)
	m.Sync(t.Context(), u.rack)
	withMessage := slices.DeleteFunc(m.Status(u.rack), func(s inventory.AssetStatus) bool {
		return !strings.Contains(s.Message, "a value is required")
	})
	if len(withMessage) != 2 || !withMessage[0].Ready || !withMessage[1].Failed {
		t.Errorf("got %+v", withMessage)
	}
}
