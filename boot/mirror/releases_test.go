package mirror

import (
	"bytes"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

const (
	flatcar    = inventory.ComponentFlatcar
	kubernetes = inventory.ComponentKubernetes
	sumsPath   = "/extensions/kubernetes/SHA256SUMS"
)

// release publishes whole releases of Flatcar for an architecture, and makes the last one current.
func (u *upstream) release(t *testing.T, arch inventory.Arch, versions ...string) {
	for _, version := range versions {
		dir := fmt.Sprintf("/release/%s-usr/%s/", arch, version)
		for _, file := range signedFiles {
			u.files[dir+file], u.files[dir+file+".sig"] = []byte(dir+file), sign(t, u.key, dir+file, time.Now())
		}
		u.files[dir+updateFile], u.files[dir+updateFile+".sha256"] = []byte(dir), fmt.Appendf(nil, "%x  %s\n", sha256.Sum256([]byte(dir)), updateFile)
		u.files[fmt.Sprintf("/release/%s-usr/current/version.txt", arch)] = []byte("FLATCAR_VERSION=" + version + "\n")
	}
}

// bake publishes Kubernetes sysexts, each given as VERSION-ARCH.
func (u *upstream) bake(builds ...string) {
	for _, build := range builds {
		file := "kubernetes-v" + build + ".raw"
		u.files["/extensions/"+file] = []byte(file)
		u.files[sumsPath] = fmt.Appendf(u.files[sumsPath], "%x  %s\n", sha256.Sum256([]byte(file)), file)
	}
}

func (u *upstream) addARM(role inventory.Role) {
	u.rack.Machines = append(u.rack.Machines,
		inventory.Machine{Roles: []inventory.Role{role}, Settings: inventory.Settings{Arch: inventory.ARM64}})
}

func wantNewer(t *testing.T, u *upstream, c inventory.Component, want string) Releases {
	t.Helper()
	m := open(t, options(t))
	found, err := m.NewerReleases(t.Context(), u.rack, c)
	if got := strings.Join(found.Newer, " "); err != nil || got != want || len(m.store.Names()) > 0 {
		t.Errorf("got %q and %v, want %q; stored %v", got, err, want, m.store.Names())
	}
	return found
}

func TestOnlyAKubernetesThatEveryNodeCanHaveIsNewer(t *testing.T) {
	u := newUpstream(t)
	u.rack.Kubernetes = &inventory.Kubernetes{Version: "1.34.3"}
	wantNewer(t, u, kubernetes, "")

	u.bake("1.33.13-x86-64", "1.34.10-x86-64", "1.34.9-x86-64", "1.34.9-arm64", "1.35.1-x86-64", "1.35.1-arm64", "1.35.2-x86-64",
		"1.36.0-arm64", "1.37.0-rc.1-x86-64", "1.038.0-x86-64", "1.39.0\x1b[2J-x86-64")
	wantNewer(t, u, kubernetes, "1.34.10 1.35.2")
	delete(u.files, "/extensions/kubernetes-v1.35.2-x86-64.raw") // A mirror may copy the list, and only some images.
	wantError(t, wantNewer(t, u, kubernetes, "1.34.10 1.35.1").PassedOver, "v1.35.2 (amd64)")

	u.addARM(inventory.LoadBalancer)
	wantNewer(t, u, kubernetes, "1.34.10 1.35.1")
	u.addARM(inventory.Worker)
	wantNewer(t, u, kubernetes, "1.34.9 1.35.1")
}

func TestOnlyAWholeAndAnnouncedFlatcarIsNewer(t *testing.T) {
	u := newUpstream(t)
	wantNewer(t, u, flatcar, "")
	u.release(t, inventory.AMD64, "4593.2.8", "4593.2.6", "4593.2.7")
	wantNewer(t, u, flatcar, "4593.2.7")
	delete(u.files, "/release/amd64-usr/4593.2.7/"+kernelFile)
	wantError(t, wantNewer(t, u, flatcar, "4593.2.6").PassedOver, "4593.2.7 is only half published")

	u.release(t, inventory.AMD64, "4593.2.10", "4757.2.0", "4757.2.1")
	wantNewer(t, u, flatcar, "4593.2.10 4757.2.1")
	delete(u.files, "/release/amd64-usr/4757.2.1/"+updateFile)
	wantNewer(t, u, flatcar, "4593.2.10 4757.2.0")

	u.addARM(inventory.Worker)
	u.release(t, inventory.ARM64, "4593.2.8")
	wantNewer(t, u, flatcar, "4593.2.8")
	u.rack.Machines[0].Sysexts = map[string]inventory.Extension{"zfs": {Official: true}}
	wantNewer(t, u, flatcar, "")
}

func TestAnLTSRackLearnsOfItsOwnStream(t *testing.T) {
	u := newUpstream(t)
	u.rack.OS = inventory.OS{Channel: "lts", Version: "3510.3.6"}
	u.release(t, inventory.AMD64, "3510.3.7", "3510.3.8", "4081.3.10")
	if found := wantNewer(t, u, flatcar, "3510.3.8 4081.3.10"); len(found.LTS) > 0 {
		t.Errorf("without lts-info: %v", found.LTS)
	}
	u.files["/release/lts-info"] = []byte("3510:2023:unsupported\n4081:2024:supported\n5000:2025:perhaps\n")
	if found := wantNewer(t, u, flatcar, "3510.3.8 4081.3.10"); fmt.Sprint(found.LTS) != "map[3510:false 4081:true]" {
		t.Errorf("got %v", found.LTS)
	}
}

func TestABrokenUpstreamIsAnErrorAndNotAnEmptyList(t *testing.T) {
	const current = "/release/amd64-usr/current/version.txt"
	for want, c := range map[string]struct {
		component inventory.Component
		spoil     func(*upstream)
	}{
		"SHA256SUMS answered 404":    {kubernetes, func(u *upstream) { delete(u.files, sumsPath) }},
		"lists no kubernetes sysext": {kubernetes, func(u *upstream) { u.files[sumsPath] = []byte("<html>Log in</html>") }},
		"too large":                  {kubernetes, func(u *upstream) { u.files[sumsPath] = make([]byte, 5<<20) }},
		"unexpected EOF":             {kubernetes, func(u *upstream) { u.cutShort = sumsPath }},
		"gave up": {kubernetes, func(u *upstream) {
			for minor := range 2 * maxTries {
				u.bake(fmt.Sprintf("2.%d.0-x86-64", minor))
			}
		}},
		"version.txt answered 404": {flatcar, func(u *upstream) { delete(u.files, current) }},
		"has no FLATCAR_VERSION":   {flatcar, func(u *upstream) { u.files[current] = []byte("FLATCAR_VERSION=../../x\n") }},
		"older than the rack's":    {flatcar, func(u *upstream) { u.files[current] = []byte("FLATCAR_VERSION=4459.2.0\n") }},
		"upstreams.flatcarKey":     {flatcar, func(u *upstream) { delete(u.files, "/key.asc") }},
		"not signed by the key": {flatcar, func(u *upstream) {
			u.key = newKey(t, time.Now().Add(-time.Hour), 0)
			u.release(t, inventory.AMD64, "4593.2.6")
		}},
	} {
		t.Run(want, func(t *testing.T) {
			u := newUpstream(t)
			u.rack.Kubernetes = &inventory.Kubernetes{Version: "1.34.3"}
			u.release(t, inventory.AMD64, "4593.2.6")
			c.spoil(u)
			_, err := open(t, options(t)).NewerReleases(t.Context(), u.rack, c.component)
			wantError(t, err, want)
		})
	}
}

func TestAServerThatHasEverythingEndsTheSearch(t *testing.T) {
	u := newUpstream(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "FLATCAR_VERSION=9999.2.0") }))
	defer server.Close()
	u.rack.Upstreams.Flatcar = server.URL
	candidates, err := open(t, options(t)).flatcarCandidates(t.Context(), u.rack, new(Releases))
	if wantError(t, err, "gave up"); len(candidates) != maxTries+1 {
		t.Errorf("got %d candidates", len(candidates))
	}
}

func TestACheckTrustsTheRacksAuthorities(t *testing.T) {
	u := newUpstream(t)
	u.bake("1.34.4-x86-64")
	server := httptest.NewTLSServer(u)
	defer server.Close()
	u.rack.Kubernetes, u.rack.Upstreams.Sysexts = &inventory.Kubernetes{Version: "1.34.3"}, server.URL+"/extensions"
	_, err := open(t, options(t)).NewerReleases(t.Context(), u.rack, kubernetes)
	wantError(t, err, "cannot trust")
	u.rack.TrustedCAs = []string{string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))}
	wantNewer(t, u, kubernetes, "1.34.4")
}

func TestOfflineTheNewerReleasesAreThoseOfBundles(t *testing.T) {
	u, online, offline := newUpstream(t), open(t, options(t)), airGapped(t)
	u.release(t, inventory.AMD64, "4593.2.6", "4757.1.0")
	for _, version := range []string{"4593.2.6", "4757.1.0"} { // The second is a beta.
		later := *u.rack
		later.OS.Version = version
		online.Sync(t.Context(), &later)
		_, err := offline.Import(bytes.NewReader(bundleOf(t, online, &later)), "")
		must(t, err)
	}
	u.rack.Kubernetes = &inventory.Kubernetes{Version: "1.34.3"}
	online.Sync(t.Context(), u.rack)
	u.rack.Kubernetes, u.requests = &inventory.Kubernetes{Version: "1.34.2"}, 0

	_, err := offline.NewerReleases(t.Context(), u.rack, flatcar)
	wantError(t, err, "--offline")
	stored := func() string {
		return fmt.Sprint(offline.StoredReleases(u.rack, flatcar), online.StoredReleases(u.rack, kubernetes))
	}
	if got := stored(); got != "[4593.2.6] [1.34.3]" || u.requests > 0 {
		t.Errorf("got %s after %d requests", got, u.requests)
	}
	if u.addARM(inventory.Worker); stored() != "[] []" {
		t.Errorf("with another architecture: %s", stored())
	}
}

func TestAMissingVersionNamesTheNearest(t *testing.T) {
	u := newUpstream(t)
	u.release(t, inventory.AMD64, "4459.2.0", "4459.2.1", "4459.2.3", "4230.2.7", "4593.2.1", "4593.2.2", "4593.2.3", "4593.2.6")
	u.bake("1.32.9-x86-64", "1.34.1-x86-64", "1.34.2-x86-64", "1.34.4-arm64", "1.34.9-x86-64", "1.34.10-x86-64", "1.35.0-x86-64")
	delete(u.files, "/extensions/kubernetes-v1.34.9-x86-64.raw")
	for _, c := range []struct{ os, kubernetes, want string }{
		{"4593.2.4", "1.34.3", "4593.2.2, 4593.2.3, 4593.2.5, 4593.2.6"},
		{"4593.2.99", "1.34.3", "4593.2.5, 4593.2.6"},
		{"4459.2.99", "1.34.3", "4459.2.1, 4459.2.3, 4593.2.6"},
		{"4230.2.8", "1.34.3", "4230.2.7, 4593.2.6"},
		{"4953.2.6", "1.34.3", "4593.2.6"},
		{"4593.2.5", "1.34.4", "1.34.2, 1.34.3, 1.34.10, 1.35.0"},
		{"4593.2.5", "1.34.9", "1.34.2, 1.34.3, 1.34.10, 1.35.0"},
		{"4593.2.5", "1.33.0", "1.34.1, 1.34.2"},
	} {
		m := open(t, options(t))
		u.rack.OS.Version, u.rack.Kubernetes = c.os, &inventory.Kubernetes{Version: c.kubernetes}
		want := "the nearest versions that the upstream has: " + c.want + "\n"
		shown := []string{inventory.Problems(m.Preflight(t.Context(), u.rack)).Error()}
		m.Sync(t.Context(), u.rack)
		if _, err := m.Payload(u.rack, inventory.AMD64); err != nil {
			_, updateErr := m.Update(u.rack, inventory.AMD64)
			shown = append(shown, err.Error(), fmt.Sprint(updateErr))
		} else {
			_, err := m.Sysexts(u.rack, u.rack.Machines[0])
			shown = append(shown, fmt.Sprint(err))
		}
		shown = append(shown, fmt.Sprint(m.WriteBundle(t.Context(), u.rack, new(bytes.Buffer), func(_, _ int64) {})))
		for _, text := range shown {
			if !strings.Contains(text+"\n", want) {
				t.Errorf("%+v: got %s", c, text)
			}
		}
	}
}

func TestARetryDoesNotSearchForTheNearestAgain(t *testing.T) {
	u, m := newUpstream(t), open(t, options(t))
	u.rack.OS.Version = "4593.2.9"
	requests := func() int {
		u.requests = 0
		m.Sync(t.Context(), u.rack)
		return u.requests
	}
	// A retry asks for the key, three signatures and the update's checksum.
	if first, second := requests(), requests(); second != 5 || first <= second {
		t.Errorf("made %d requests, and then %d", first, second)
	}
	u.release(t, inventory.AMD64, "4593.2.6")
	m.Requeue()
	requests()
	_, err := m.Payload(u.rack, inventory.AMD64)
	wantError(t, err, "has: 4593.2.5, 4593.2.6")
}
