package mirror

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/pilotlight/pilotlight/inventory"
)

// digestOf returns the SHA-256 that the registry gives for a tag, or nothing.
func digestOf(t *testing.T, m *Mirror, rack *inventory.Rack, ref string) string {
	if top, err := remote.Head(on(t, registryFor(t, m, rack, node), ref)); err == nil {
		return top.Digest.Hex
	}
	return ""
}

func refresh(t *testing.T, m *Mirror, rack *inventory.Rack, wantMessage string) {
	t.Helper()
	m.RefreshTags()
	if !slices.Contains(m.Status(rack), refreshing) {
		t.Error("nothing shows that a refresh is due")
	}
	complete := m.Sync(t.Context(), rack)
	statuses := m.Status(rack)
	told := slices.ContainsFunc(statuses, func(s inventory.AssetStatus) bool { return strings.Contains(s.Message, wantMessage) })
	if !complete || !told || slices.Contains(statuses, refreshing) {
		t.Errorf("want %q in %+v", wantMessage, statuses)
	}
}

func TestADroppedTagFollowsItsRegistryOrIsNotAnswered(t *testing.T) {
	origin, u, m := serve(t, newRegistry()), newUpstream(t), open(t, options(t))
	publish(t, on(t, origin, "library/busybox:1"))
	u.rack.Images, u.rack.Upstreams.Registries["docker.io"] = []string{"busybox:1"}, origin.URL
	m.Sync(t.Context(), u.rack)
	moved := publish(t, on(t, origin, "library/busybox:1"))

	u.rack.Images, u.rack.Upstreams.PullThrough = nil, []string{"docker.io"}
	if got := digestOf(t, m, u.rack, busybox); got != moved.Hex {
		t.Errorf("pulled through, it is %q and not %s", got, moved)
	}
	u.rack.Upstreams.PullThrough = nil
	if got := digestOf(t, m, u.rack, busybox); got != "" {
		t.Errorf("neither listed nor pulled through, it is %s", got)
	}
}

func TestAnEarlierKubernetesIsStillAnswered(t *testing.T) {
	m, rack := withPrivateImage(t)
	rack.Images, rack.Kubernetes = nil, &inventory.Kubernetes{Version: "1.34.3"}
	if digestOf(t, m, rack, pauseImage) == "" || digestOf(t, m, rack, busybox) != "" {
		t.Error("the wrong tag is answered")
	}
}

func TestARefreshMovesATagForEveryArchitectureOrNotAtAll(t *testing.T) {
	origin, u, m := serve(t, newRegistry()), newUpstream(t), open(t, options(t))
	publish(t, on(t, origin, "library/busybox:1"))
	u.rack.Images, u.rack.Upstreams.Registries["docker.io"] = []string{"busybox:1"}, origin.URL
	m.Sync(t.Context(), u.rack)
	must(t, m.imageNeeds(u.rack, inventory.ARM64, u.rack.Images)[0].fetch(t.Context()))

	moved := publish(t, on(t, origin, "library/busybox:1"))
	refresh(t, m, u.rack, "has moved")
	if digestOf(t, m, u.rack, busybox) != moved.Hex || !canPull(t, m, u.rack, anonymousClient, busybox) ||
		m.has(imageKey(busybox, inventory.ARM64)) {
		t.Errorf("the tag is not wholly at %s", moved)
	}
	origin.Close()
	refresh(t, m, u.rack, "could not be refreshed")
	if digestOf(t, m, u.rack, busybox) != moved.Hex {
		t.Error("the tag was lost with its registry")
	}
}

func TestOfflineARefreshTakesTheLastBundlesImage(t *testing.T) {
	older, rack := synced(t)
	newer, newerRack := synced(t)
	offline := airGapped(t)
	for _, bundle := range [][]byte{bundleOf(t, older, rack), bundleOf(t, newer, newerRack)} {
		_, err := offline.Import(bytes.NewReader(bundle), "")
		must(t, err)
	}
	age(t, offline)
	_, err := offline.Prune(rack, nil, false)
	must(t, err)
	if offline.Sync(t.Context(), rack); digestOf(t, offline, rack, busybox) != digestOf(t, older, rack, busybox) {
		t.Error("the tag moved by itself")
	}
	refresh(t, offline, rack, "has moved")
	if digestOf(t, offline, rack, busybox) != digestOf(t, newer, rack, busybox) || !canPull(t, offline, rack, anonymousClient, busybox) {
		t.Error("the tag is not the newer bundle's")
	}
}
