package mirror

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/pilotlight/pilotlight/boot/blobs"
	"github.com/pilotlight/pilotlight/inventory"
)

// age makes every file seem to have been stored, and last served, long ago.
func age(t *testing.T, m *Mirror) {
	files, _ := filepath.Glob(m.store.Path("*"))
	for _, file := range files {
		must(t, os.Chtimes(file, time.Time{}, time.Now().Add(-2*grace)))
	}
	m.served.Clear()
}

func pullFrom(t *testing.T, m *Mirror, ref string) error {
	image, err := remote.Image(on(t, registryFor(t, m, &inventory.Rack{Images: []string{busybox}}, anonymousClient), ref),
		platformOf("amd64"))
	if err != nil {
		return err
	}
	return validate.Image(image, validate.Fast)
}

func TestNothingInUseIsPruned(t *testing.T) {
	m, rack := synced(t)
	own, err := m.OwnImage()
	must(t, err)
	without := *rack
	without.Images = nil
	prunes := func(why string, rack *inventory.Rack, inCluster []string, want int) {
		t.Helper()
		if report, err := m.Prune(rack, inCluster, false); err != nil || report.Files != want {
			t.Errorf("%s: got %+v and %v", why, report, err)
		}
	}

	prunes("just stored", &without, nil, 0)
	age(t, m)
	prunes("in the rack", rack, []string{own}, 0)
	prunes("in the cluster", &without, []string{own, "busybox:1"}, 0)
	must(t, pullFrom(t, m, busybox))
	prunes("just served", &without, []string{own}, 0)

	age(t, m)
	if report, _ := m.Prune(&without, []string{own}, true); !slices.Contains(report.Names, imageKey(busybox, inventory.AMD64)) ||
		!m.has(manifestKey(busybox)) {
		t.Errorf("a dry run: %+v", report)
	}
	m.pruning.RLock()
	_, err = m.Prune(&without, nil, false)
	m.pruning.RUnlock()
	wantError(t, err, "being fetched")
	prunes("an index, two manifests, two configs and a layer", &without, []string{own}, 6)
	wantError(t, pullFrom(t, m, busybox), "not mirrored")
	must(t, pullFrom(t, m, own))
	must(t, m.require(m.needs(&without)))
}

func TestWhatHasRottedIsRemovedAndFetchedAgain(t *testing.T) {
	m, rack := synced(t)
	top := m.store.Names()[manifestKey(busybox)]
	index, _ := m.store.Manifest(top.SHA256)
	image, _ := m.store.Manifest(index.Manifests[0].Digest.Hex)
	for _, b := range []blobs.Blob{blobs.FromDescriptor(image.Layers[0]),
		m.store.Names()[releaseOf(rack, inventory.AMD64).key(kernelFile)], m.agent(inventory.AMD64)} {
		must(t, os.WriteFile(m.store.Path(b.SHA256), make([]byte, b.Size), 0o600))
	}
	must(t, os.WriteFile(m.store.Path(".left-by-a-copy"), nil, 0o600))

	report, err := m.Verify(t.Context())
	must(t, err)
	if names := strings.Join(report.Names, " "); !strings.Contains(names, kernelFile) ||
		!strings.Contains(names, imageKey(busybox, inventory.AMD64)) {
		t.Errorf("got %+v", report)
	}
	_, err = m.Payload(rack, inventory.AMD64)
	wantError(t, err, "waiting for Flatcar")
	if !m.Sync(t.Context(), rack) || m.store.Names()[manifestKey(busybox)] != top {
		t.Fatal(m.Status(rack))
	}
	if report, err = m.Verify(t.Context()); err != nil || len(report.Names) > 0 || !m.store.Holds(blobs.FromDescriptor(image.Layers[0])) {
		t.Errorf("afterwards: %+v, %v", report, err)
	}
}
