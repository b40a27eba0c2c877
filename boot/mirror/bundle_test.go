package mirror

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/pilotlight/pilotlight/boot/blobs"
	"github.com/pilotlight/pilotlight/inventory"
)

const busybox = "docker.io/library/busybox:1"

// synced returns a mirror that has a release and an image.
func synced(t *testing.T) (*Mirror, *inventory.Rack) {
	origin, u, m := serve(t, newRegistry()), newUpstream(t), open(t, options(t))
	publish(t, on(t, origin, "library/busybox:1"))
	u.rack.Images, u.rack.Upstreams.Registries["docker.io"] = []string{"busybox:1"}, origin.URL
	if !m.Sync(t.Context(), u.rack) {
		t.Fatal(m.Status(u.rack))
	}
	return m, u.rack
}

func bundleOf(t *testing.T, m *Mirror, rack *inventory.Rack) []byte {
	var bundle bytes.Buffer
	must(t, m.WriteBundle(t.Context(), rack, &bundle, func(_, _ int64) {}))
	return bundle.Bytes()
}

func airGapped(t *testing.T) *Mirror {
	opts := options(t)
	opts.Offline, opts.IPXEDir = true, ""
	return open(t, opts)
}

// repacked is a bundle that someone has taken apart.
type repacked struct {
	contents
	members map[string][]byte
	kind    byte
}

func takeApart(t *testing.T, bundle []byte) *repacked {
	r := &repacked{members: map[string][]byte{}, kind: tar.TypeReg}
	archive := tar.NewReader(bytes.NewReader(bundle))
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		r.members[header.Name], _ = io.ReadAll(archive)
	}
	must(t, json.Unmarshal(r.members[bundleContents], &r.contents))
	delete(r.members, bundleContents)
	return r
}

// put gives a name new content, with every checksum in order.
func (r *repacked) put(name, content string) {
	b, _ := blobs.Hash(strings.NewReader(content))
	r.Names[name], r.Blobs, r.members[bundleBlobs+b.SHA256] = b, append(r.Blobs, b), []byte(content)
}

func (r *repacked) pack() *bytes.Buffer {
	bundle := new(bytes.Buffer)
	archive := tar.NewWriter(bundle)
	text, _ := json.Marshal(r.contents)
	_ = archive.WriteHeader(&tar.Header{Name: bundleContents, Size: int64(len(text))})
	_, _ = archive.Write(text)
	for _, name := range slices.Sorted(maps.Keys(r.members)) {
		_ = archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(r.members[name])), Typeflag: r.kind, Linkname: "elsewhere"})
		_, _ = archive.Write(r.members[name])
	}
	archive.Close()
	return bundle
}

func TestABundleIsAllThatAnOfflineMirrorNeeds(t *testing.T) {
	m, rack := synced(t)
	bundle := bundleOf(t, m, rack)
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, err := zipper.Write(bundle)
	must(t, errors.Join(err, zipper.Close()))

	for _, file := range [][]byte{bundle, zipped.Bytes()} {
		offline := airGapped(t)
		_, err := offline.Import(bytes.NewReader(file), strings.Repeat("0", 64))
		wantError(t, err, "not the expected")
		_, err = offline.Import(bytes.NewReader(file), fmt.Sprintf("%X", sha256.Sum256(file)))
		if must(t, err); !offline.Sync(t.Context(), rack) {
			t.Fatal(offline.Status(rack))
		}
		image, err := remote.Image(on(t, registryFor(t, offline, rack, anonymousClient), busybox), platformOf("amd64"))
		must(t, err)
		must(t, validate.Image(image))
		loader, err := offline.OpenLoader("snponly.efi")
		must(t, err)
		if text, _ := io.ReadAll(loader); loader.Close() != nil || string(text) != "snponly.efi" {
			t.Errorf("the loader is %.20q", text)
		}
	}
}

func TestABundleBringsTheOtherBuildOfThisReleaseOnly(t *testing.T) {
	m, rack := synced(t)
	parts := takeApart(t, bundleOf(t, m, rack))
	other := map[string]inventory.Arch{"amd64": inventory.ARM64, "arm64": inventory.AMD64}[runtime.GOARCH]
	parts.put(m.agentNeed(other).extras[0], "the other build")

	for own, want := range map[string]bool{"pilotlight": true, "another release": false} {
		opts := options(t)
		must(t, errors.Join(os.Remove(filepath.Join(opts.IPXEDir, "pilotlight-linux-"+string(other))),
			os.WriteFile(opts.Executable, []byte(own), 0o600)))
		offline := open(t, opts)
		_, err := offline.Import(parts.pack(), "")
		if must(t, err); offline.meets(offline.agentNeed(other)) != want {
			t.Errorf("beside %q: got %t", own, !want)
		}

		rack.Machines[0].Arch = other
		statuses, err := Inspect(t.Context(), opts, rack)
		if must(t, err); slices.Contains(statuses, inventory.AssetStatus{Name: offline.agentNeed(other).name, Ready: true}) != want {
			t.Errorf("beside %q, an inspection finds %+v", own, statuses)
		}
	}
}

func TestABadBundleImportsNothing(t *testing.T) {
	m, rack := synced(t)
	bundle, image := bundleOf(t, m, rack), releaseOf(rack, inventory.AMD64).key(imageFile)
	for want, spoil := range map[string]func(*repacked){
		"is damaged; copy":       func(r *repacked) { r.members[bundleBlobs+r.Blobs[3].SHA256][0]++ },
		"cut short":              func(r *repacked) { delete(r.members, bundleBlobs+r.Blobs[3].SHA256) },
		"bad signature":          func(r *repacked) { r.put(image, "forged") },
		"without its":            func(r *repacked) { delete(r.Names, image+".sig") },
		`"../../escape"`:         func(r *repacked) { r.members["../../escape"] = []byte("x") },
		`"/escape"`:              func(r *repacked) { r.members["/escape"] = []byte("x") },
		"which is not a SHA-256": func(r *repacked) { r.Blobs = append(r.Blobs, blobs.Blob{SHA256: "../escape", Size: 1}) },
		"plain files":            func(r *repacked) { r.kind = tar.TypeSymlink },
		"not a plain path":       func(r *repacked) { r.put("chart/../../escape", "x") },
		"not the expected 01":    func(r *repacked) { r.put(ipxeKey, "forged") },
		"another iPXE":           func(r *repacked) { r.put(releasedKey("snponly.efi"), "forged") },
		"not the expected aa":    func(r *repacked) { r.put("sysext/"+strings.Repeat("a", 64)+"/own.raw", "forged") },
		"not the expected bb":    func(r *repacked) { r.put(manifestKey("docker.io/a/b@sha256:"+strings.Repeat("b", 64)), "forged") },
		"is missing":             func(r *repacked) { r.Names[imageKey(busybox, inventory.ARM64)] = r.Names[manifestKey(busybox)] },
		"has format 2":           func(r *repacked) { r.Format = 2 },
	} {
		t.Run(want, func(t *testing.T) {
			parts, offline := takeApart(t, bundle), airGapped(t)
			spoil(parts)
			before, _ := os.ReadDir(string(offline.store.Dir))
			_, err := offline.Import(parts.pack(), "")
			wantError(t, err, want)
			after, _ := os.ReadDir(string(offline.store.Dir))
			if left, _ := os.ReadDir(offline.store.IncomingDir()); len(after) != len(before) || len(left)+len(offline.store.Names()) > 0 {
				t.Errorf("it left %v, %v and %v", after, left, offline.store.Names())
			}
		})
	}
	for want, file := range map[string][]byte{"cut short": bundle[:len(bundle)/2], "not a file that": []byte("apiVersion: pilotlight/v1")} {
		_, err := airGapped(t).Import(bytes.NewReader(file), "")
		wantError(t, err, want)
	}
}

func TestAnImportMovesNoTag(t *testing.T) {
	m, _ := synced(t)
	before := m.store.Names()[manifestKey(busybox)]
	other, rack := synced(t)
	report, err := m.Import(bytes.NewReader(bundleOf(t, other, rack)), "")
	if must(t, err); m.store.Names()[imageKey(busybox, inventory.AMD64)] != before || !slices.Contains(report.Names, manifestKey(busybox)) {
		t.Errorf("got %+v", report)
	}
}

func TestABundleNeitherReplacesAReleaseNorRevivesASubkey(t *testing.T) {
	u, m := newUpstream(t), open(t, options(t))
	stolen := sign(t, u.key, "forged", time.Now())
	before := string(u.files["/key.asc"])
	must(t, u.key.RevokeSubkey(&u.key.Subkeys[len(u.key.Subkeys)-1], packet.KeyCompromised, "", at(time.Now())))
	must(t, u.key.AddSigningSubkey(at(time.Now().Add(-time.Minute))))
	u.files["/key.asc"] = armored(t, u.key)
	for _, file := range signedFiles {
		u.files[releaseDir+file+".sig"] = sign(t, u.key, releaseDir+file, time.Now())
	}
	if !m.Sync(t.Context(), u.rack) {
		t.Fatal(m.Status(u.rack))
	}
	bundle, r := bundleOf(t, m, u.rack), releaseOf(u.rack, inventory.AMD64)
	held := m.store.Names()[r.key(imageFile)]

	swapped := takeApart(t, bundle)
	swapped.Names[r.key(imageFile)] = swapped.Names[r.key(kernelFile)]
	swapped.Names[r.key(imageFile+".sig")] = swapped.Names[r.key(kernelFile+".sig")]
	if report, err := m.Import(swapped.pack(), ""); err != nil || m.store.Names()[r.key(imageFile)] != held || len(report.Names) != 2 {
		t.Errorf("got %+v and %v", report, err)
	}

	revived := takeApart(t, bundle)
	r.Version = "9999.0.0"
	revived.put(r.key(keyFile), before)
	revived.put(r.key(imageFile), "forged")
	revived.put(r.key(imageFile+".sig"), string(stolen))
	_, err := m.Import(revived.pack(), "")
	wantError(t, err, "revoked subkey")
}

func TestAnImageThatHasLostALayerIsMadeWhole(t *testing.T) {
	lose := func(m *Mirror) {
		index, _ := m.store.Manifest(m.store.Names()[manifestKey(busybox)].SHA256)
		image, _ := m.store.Manifest(index.Manifests[0].Digest.Hex)
		must(t, os.Remove(m.store.Path(image.Layers[0].Digest.Hex)))
	}
	connected, rack := synced(t)
	lose(connected)
	wantError(t, connected.WriteBundle(t.Context(), rack, io.Discard, func(_, _ int64) {}), "has gone from the cache")
	connected.Sync(t.Context(), rack)

	// Its tag has moved meanwhile, and only the new image can be had.
	appliance, _ := synced(t)
	lose(appliance)
	_, err := appliance.Import(bytes.NewReader(bundleOf(t, connected, rack)), "")
	if must(t, err); appliance.store.Names()[imageKey(busybox, inventory.AMD64)] != connected.store.Names()[manifestKey(busybox)] {
		t.Error("the broken image keeps the tag")
	}
}

func TestIndexesWithinIndexesAreRefused(t *testing.T) {
	m, rack := synced(t)
	parts := takeApart(t, bundleOf(t, m, rack))
	for range 60 {
		below, _ := json.Marshal(parts.Names[manifestKey(busybox)].Descriptor(""))
		parts.put(manifestKey(busybox), fmt.Sprintf(`{"schemaVersion": 2, "manifests": [%s, %[1]s]}`, below))
	}
	parts.Names[imageKey(busybox, inventory.ARM64)] = parts.Names[manifestKey(busybox)]
	delete(parts.Names, imageKey(busybox, inventory.AMD64))
	_, err := airGapped(t).Import(parts.pack(), "")
	wantError(t, err, "is missing")
}
