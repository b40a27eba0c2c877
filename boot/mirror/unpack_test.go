package mirror

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

// compressedImage is "an image" in bzip2.
const compressedImage = "BZh91AY&SY\x02@\x94\n\x00\x00\x01\x11\x00@\x00\"\xa3 \x001\x0c\x01\x01\xb2\x8b\x00w\xc5\xdc\x91N\x14$\x00\x90%\x02\x80"

func withImage(t *testing.T, content string) (*upstream, *Mirror) {
	u, m := newUpstream(t), open(t, options(t))
	u.files[releaseDir+imageFile], u.files[releaseDir+imageFile+".sig"] = []byte(content), sign(t, u.key, content, time.Now())
	if m.Unpack(t.Context(), u.rack) || !m.Sync(t.Context(), u.rack) {
		t.Fatal(m.Status(u.rack))
	}
	return u, m
}

func TestAnImageIsUnpackedOnceAndOnlyInstallsWaitForThat(t *testing.T) {
	u, m := withImage(t, compressedImage)
	_, err := m.Payload(u.rack, inventory.AMD64)
	must(t, err)
	_, err = m.Image(u.rack, inventory.AMD64)
	wantError(t, err, "waiting for the unpacked image of Flatcar 4593.2.5 (amd64)")

	if first, second := m.Unpack(t.Context(), u.rack), m.Unpack(t.Context(), u.rack); !first || second {
		t.Errorf("unpacked at the first call: %t, and at the second: %t", first, second)
	}
	image, err := m.Image(u.rack, inventory.AMD64)
	must(t, err)
	_, body := served(m, image.URLPath())
	archive, err := zip.NewReader(strings.NewReader(body), image.Size)
	must(t, err)
	if data, err := fs.ReadFile(archive, "0"); string(data) != "an image" {
		t.Errorf("got %q, %v", data, err)
	}
	if names, _ := m.inUse(u.rack, nil); !names[m.unpackNeed(u.rack, inventory.AMD64).keys[0]] {
		t.Error("a prune would remove it")
	}

	must(t, os.Remove(m.store.Path(image.SHA256)))
	if !m.Unpack(t.Context(), u.rack) {
		t.Error("it is not made again once it is lost")
	}
}

func TestABundleBringsOnlyTheSignedImageWhichIsUnpackedOffline(t *testing.T) {
	u, m := withImage(t, compressedImage)
	m.Unpack(t.Context(), u.rack)
	offline := airGapped(t)
	_, err := offline.Import(bytes.NewReader(bundleOf(t, m, u.rack)), "")
	if must(t, err); !offline.Unpack(t.Context(), u.rack) {
		t.Error(offline.Status(u.rack))
	}

	forged := takeApart(t, bundleOf(t, m, u.rack))
	forged.put(m.unpackNeed(u.rack, inventory.AMD64).keys[0], "forged")
	_, err = airGapped(t).Import(forged.pack(), "")
	wantError(t, err, "no such kind of asset")
}

func TestAnImageThatCannotBeUnpackedSaysWhy(t *testing.T) {
	for content, want := range map[string]string{"plain text": "bad magic", compressedImage[:30]: "unexpected EOF"} {
		u, m := withImage(t, content)
		m.Unpack(t.Context(), u.rack)
		_, err := m.Image(u.rack, inventory.AMD64)
		wantError(t, err, want)
		if status, _ := collect.Find(m.Status(u.rack), func(a inventory.AssetStatus) bool { return !a.Ready }); !status.Derived || !status.Failed {
			t.Errorf("got %+v", status)
		}
	}
}

func TestAnImageThatHasChangedSinceItWasVerifiedIsNotUnpacked(t *testing.T) {
	u, m := withImage(t, compressedImage)
	stored := m.store.Names()[releaseOf(u.rack, inventory.AMD64).key(imageFile)]
	// bzip2 itself accepts another block size.
	must(t, os.WriteFile(m.store.Path(stored.SHA256), []byte(strings.Replace(compressedImage, "BZh9", "BZh8", 1)), 0o600))
	if m.Unpack(t.Context(), u.rack) || m.store.Holds(stored) {
		t.Errorf("it is unpacked, or kept: %v", m.Status(u.rack))
	}
	if !m.Sync(t.Context(), u.rack) || !m.Unpack(t.Context(), u.rack) {
		t.Errorf("a fresh copy is not unpacked: %v", m.Status(u.rack))
	}
}
