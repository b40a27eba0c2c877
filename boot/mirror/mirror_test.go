package mirror

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/boot/download"
	"github.com/pilotlight/pilotlight/boot/ipxe"
	"github.com/pilotlight/pilotlight/inventory"
)

func served(m *Mirror, path string) (int, string) {
	w := httptest.NewRecorder()
	m.Files().ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
	return w.Code, w.Body.String()
}

func TestWhatIsFetchedOnceIsServedOffline(t *testing.T) {
	u, opts := newUpstream(t), options(t)
	opts.Offline = true
	m := open(t, opts)
	m.Sync(t.Context(), u.rack)
	_, err := m.Payload(u.rack, inventory.AMD64)
	wantError(t, err, "--offline")
	if u.requests > 0 {
		t.Errorf("made %d requests offline", u.requests)
	}

	opts.Offline = false
	if m = open(t, opts); !m.Sync(t.Context(), u.rack) {
		t.Fatal(m.Status(u.rack))
	}
	opts.Offline = true
	m = open(t, opts)
	payload, err := m.Payload(u.rack, inventory.AMD64)
	must(t, err)
	for _, asset := range []inventory.Asset{payload.Kernel, payload.Initrd} {
		if _, body := served(m, asset.URLPath()); body != releaseDir+asset.Name {
			t.Errorf("%s: got %q", asset.Name, body)
		}
	}
	if code, _ := served(m, "/assets/../index.json"); code != http.StatusNotFound {
		t.Errorf("got %d for a file that is no asset", code)
	}
}

func TestNothingUnverifiedIsKept(t *testing.T) {
	const forged = "forged"
	other := newKey(t, time.Now().Add(-time.Hour), 0)
	for want, spoil := range map[string]func(*upstream){
		"bad signature": func(u *upstream) { u.files[releaseDir+imageFile] = []byte(forged) },
		"not signed by the key": func(u *upstream) {
			u.files[releaseDir+imageFile], u.files[releaseDir+imageFile+".sig"] = []byte(forged), sign(t, other, forged, time.Now())
		},
		"no key with the pinned fingerprint": func(u *upstream) { u.files["/key.asc"] = armored(t, other) },
		"not an OpenPGP public key":          func(u *upstream) { u.files["/key.asc"] = []byte("<html>") },
		"404 Not Found; check the version":   func(u *upstream) { delete(u.files, releaseDir+initrdFile) },
		"stopped after":                      func(u *upstream) { u.cutShort = releaseDir + kernelFile },
		"not the expected":                   func(u *upstream) { u.files[sysextPath] = []byte(forged) },
		"does not list":                      func(u *upstream) { u.rack.Kubernetes.Version = "1.34.99" },
	} {
		t.Run(want, func(t *testing.T) {
			u, m := newUpstream(t), open(t, options(t))
			u.rack.Kubernetes = &inventory.Kubernetes{Version: "1.34.3"}
			spoil(u)
			m.Sync(t.Context(), u.rack)
			_, err := m.Payload(u.rack, inventory.AMD64)
			if err == nil {
				_, err = m.Sysexts(u.rack, u.rack.Machines[0])
			}
			wantError(t, err, want)
			if code, _ := served(m, fmt.Sprintf("/assets/%x/f", sha256.Sum256([]byte(forged)))); code != http.StatusNotFound {
				t.Error("the forged file is served")
			}
			if left, _ := os.ReadDir(m.store.IncomingDir()); len(left) > 0 {
				t.Errorf("left behind: %v", left)
			}
		})
	}
}

func TestPinningAnotherKeyVerifiesAfresh(t *testing.T) {
	u, m := newUpstream(t), open(t, options(t))
	m.Sync(t.Context(), u.rack)
	u.rack.Upstreams.FlatcarFingerprint = strings.Repeat("A", 40)
	_, err := m.Payload(u.rack, inventory.AMD64)
	wantError(t, err, "waiting for Flatcar")
}

func TestAnUnreachableUpstreamIsOneMessage(t *testing.T) {
	u, opts := newUpstream(t), options(t)
	dead := httptest.NewServer(nil)
	dead.Close()
	u.rack.Kubernetes = &inventory.Kubernetes{Version: "1.34.3"}
	u.rack.Upstreams.Registries["registry.k8s.io"] = dead.URL
	var log bytes.Buffer
	opts.Log = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelError}))

	m := open(t, opts)
	for range 2 {
		if m.Sync(t.Context(), u.rack) {
			t.Error("the sync was complete")
		}
	}
	if got := log.String(); strings.Count(got, "\n") != 1 || !strings.Contains(got, "cannot reach") ||
		!strings.Contains(got, "upstreams.registries") {
		t.Errorf("got:\n%s", got)
	}
	wantError(t, m.RequireImages(u.rack, inventory.AMD64), "cannot reach")
	_, err := m.Payload(u.rack, inventory.AMD64)
	must(t, err)
}

func TestIPXEComesFromThePinnedRelease(t *testing.T) {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	members := tar.NewWriter(zipped)
	for _, name := range []string{"i386/undionly.kpxe", "x86_64/undionly.kpxe", "x86_64/snponly.efi", "arm64/snponly.efi"} {
		must(t, members.WriteHeader(&tar.Header{Name: "ipxeboot/" + name, Size: int64(len(name))}))
		_, _ = io.WriteString(members, name)
	}
	must(t, members.Close())
	must(t, zipped.Close())
	u, opts := newUpstream(t), options(t)
	u.files["/ipxeboot.tar.gz"], opts.IPXEDir = archive.Bytes(), ""
	m := open(t, opts)

	wantError(t, m.ipxeNeed(u.rack, inventory.AMD64).fetch(t.Context()), "not the expected "+ipxeSHA256)
	must(t, m.fetchIPXE(t.Context(), download.Source{URL: u.rack.Upstreams.IPXE}, fmt.Sprintf("%x", sha256.Sum256(archive.Bytes()))))
	for loader, want := range map[ipxe.Loader]string{ipxe.BIOS: "x86_64/undionly.kpxe", ipxe.UEFIARM64: "arm64/snponly.efi"} {
		file, err := m.OpenLoader(loader)
		must(t, err)
		if got, _ := io.ReadAll(file); string(got) != want {
			t.Errorf("%s is %s", loader, got)
		}
		file.Close()
	}
	for _, name := range []ipxe.Loader{"", ".", "../../" + ipxeKey, "../v2.0.0"} {
		if _, err := m.OpenLoader(name); err == nil {
			t.Errorf("%q was opened as a loader", name)
		}
	}
}

func TestEachMachineGetsItsOwnSysexts(t *testing.T) {
	u, m := newUpstream(t), open(t, options(t))
	u.files["/own.raw"] = []byte("own")
	with := func(sum string) inventory.Machine {
		own := inventory.Extension{URL: strings.Replace(u.rack.Upstreams.Sysexts, "extensions", "own.raw", 1), SHA256: sum}
		return inventory.Machine{Settings: inventory.Settings{Arch: inventory.AMD64, Sysexts: map[string]inventory.Extension{"own": own}}}
	}
	u.rack.Machines = append(u.rack.Machines, with(fmt.Sprintf("%X", sha256.Sum256([]byte("own")))), with(strings.Repeat("0", 64)))
	m.Sync(t.Context(), u.rack)

	for i, want := range []int{0, 1} {
		if sysexts, err := m.Sysexts(u.rack, u.rack.Machines[i]); err != nil || len(sysexts) != want {
			t.Errorf("machine %d: got %v and %v", i, sysexts, err)
		}
	}
	_, err := m.Sysexts(u.rack, u.rack.Machines[2])
	wantError(t, err, "not the expected")
}

func TestASysextThatOnlySomeMachinesPinIsFetchedForAll(t *testing.T) {
	u, m := newUpstream(t), open(t, options(t))
	u.rack.Machines = nil
	for _, sum := range []string{strings.Repeat("0", 64), "", fmt.Sprintf("%x", sha256.Sum256([]byte(sysextPath)))} {
		sysexts := map[string]inventory.Extension{"kubernetes": {Version: "v1.34.3", SHA256: sum}}
		u.rack.Machines = append(u.rack.Machines, inventory.Machine{Settings: inventory.Settings{Arch: inventory.AMD64, Sysexts: sysexts}})
	}
	m.Sync(t.Context(), u.rack)

	_, err := m.Sysexts(u.rack, u.rack.Machines[0])
	wantError(t, err, "not the expected")
	for _, machine := range u.rack.Machines[1:] {
		_, err := m.Sysexts(u.rack, machine)
		must(t, err)
	}
}
