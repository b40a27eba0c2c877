package mirror

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/boot/blobs"
	"github.com/pilotlight/pilotlight/boot/download"
	"github.com/pilotlight/pilotlight/inventory"
)

// flaky serves one file, with ranges, and hangs up after so many bytes of each answer.
type flaky struct {
	content     []byte
	allow, sent atomic.Int64
}

func newFlaky() *flaky {
	f := &flaky{content: make([]byte, 100_000)}
	_, _ = rand.Read(f.content)
	return f
}

func (f *flaky) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	whole := httptest.NewRecorder()
	http.ServeContent(whole, r, "", time.Time{}, bytes.NewReader(f.content))
	w.Header().Set("Content-Range", whole.Header().Get("Content-Range"))
	w.Header().Set("Content-Length", strconv.Itoa(whole.Body.Len()))
	w.WriteHeader(whole.Code)
	f.sent.Add(min(f.allow.Load(), int64(whole.Body.Len())))
	_, _ = io.CopyN(w, whole.Body, f.allow.Load())
}

func (f *flaky) fetch(t *testing.T, m *Mirror, url string) error {
	return m.download(t.Context(), "test/file", download.Source{URL: url, Setting: "a setting"},
		blobs.HasSHA256(fmt.Sprintf("%x", sha256.Sum256(f.content))))
}

func TestADownloadResumesThroughCutsRedirectsAndRestarts(t *testing.T) {
	f, opts := newFlaky(), options(t)
	var failing atomic.Bool
	target := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if failing.Load() && r.Header.Get("Range") != "" {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		f.ServeHTTP(w, r)
	}))
	url := serve(t, http.RedirectHandler(target.URL, http.StatusFound)).URL

	f.allow.Store(30_000)
	failing.Store(true)
	m := open(t, opts)
	if wantError(t, f.fetch(t, m, url), "502"); m.has("test/file") {
		t.Error("a part counts as the whole")
	}
	failing.Store(false)
	m = open(t, opts)
	if must(t, f.fetch(t, m, url)); f.sent.Load() != int64(len(f.content)) || !m.has("test/file") {
		t.Errorf("%d bytes were sent", f.sent.Load())
	}
}

func TestAPartOfAnotherFileIsNotBuiltOn(t *testing.T) {
	for _, left := range []int{10, 100_000, 200_000} {
		f, m := newFlaky(), open(t, options(t))
		f.allow.Store(1 << 20)
		url := serve(t, f).URL
		must(t, os.WriteFile(m.store.PartialPath(url), make([]byte, left), 0o600))
		must(t, f.fetch(t, m, url))
	}
}

func TestAFullDiskIsNamed(t *testing.T) {
	f, m := newFlaky(), open(t, options(t))
	f.allow.Store(1 << 20)
	url := serve(t, f).URL
	must(t, os.Symlink("/dev/full", m.store.PartialPath(url)))
	wantError(t, f.fetch(t, m, url), "the disk is full; free some space")

	huge := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(int64(1)<<60))
	}))
	wantError(t, f.fetch(t, m, huge.URL), "do not fit in")
	must(t, f.fetch(t, m, url))
}

func TestARateLimitIsHonoured(t *testing.T) {
	for after, wantRequests := range map[string]int64{"0": 3, "3600": 1, "": 1} {
		f, m := newFlaky(), open(t, options(t))
		f.allow.Store(1 << 20)
		var requests atomic.Int64
		url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if requests.Add(1) > 1 {
				f.ServeHTTP(w, r)
				return
			}
			w.Header().Set("Retry-After", after)
			w.WriteHeader(http.StatusTooManyRequests)
		})).URL
		if err := errors.Join(f.fetch(t, m, url), f.fetch(t, m, url)); after == "0" {
			must(t, err)
		} else {
			wantError(t, err, "limits its rate")
		}
		if requests.Load() != wantRequests {
			t.Errorf("Retry-After %q: got %d requests", after, requests.Load())
		}
	}
}

// A process reads its proxy and its authorities once, so the download runs in another.
func TestAProxyAndAPrivateAuthorityAreHonoured(t *testing.T) {
	const marker = "PILOTLIGHT_TEST_BEHIND_PROXY"
	if os.Getenv(marker) != "" {
		_, err := open(t, options(t)).client.GetSmall(t.Context(), download.Source{URL: "https://example.com/", Setting: "a setting"})
		must(t, err)
		return
	}
	site := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer site.Close()
	proxy := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		if server, err := net.Dial("tcp", site.Listener.Addr().String()); err == nil {
			defer server.Close()
			_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(client, server) }()
			_, _ = io.Copy(server, client)
		}
	}))
	authority := filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw}), 0o600))

	for file, want := range map[string]string{authority: "PASS", os.DevNull: "name a file with it in SSL_CERT_FILE"} {
		child := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.timeout=1m", "-test.run=^"+t.Name()+"$")
		child.Env = []string{marker + "=1", "HTTPS_PROXY=" + proxy.URL, "SSL_CERT_FILE=" + file}
		if output, _ := child.CombinedOutput(); !strings.Contains(string(output), want) {
			t.Errorf("%q is not in:\n%s", want, output)
		}
	}
}

func TestAHalfPublishedReleaseIsNeitherFetchedNorPinned(t *testing.T) {
	u, m := newUpstream(t), open(t, options(t))
	signature := u.files[releaseDir+kernelFile+".sig"]
	delete(u.files, releaseDir+kernelFile+".sig")
	for _, version := range []string{"4593.2.5", inventory.CurrentVersion} {
		rack := *u.rack
		rack.OS.Version = version
		m.Sync(t.Context(), &rack)
		_, err := m.Payload(&rack, inventory.AMD64)
		wantError(t, err, "4593.2.5 is only half published")
	}
	if _, pinned := m.current("stable"); pinned || m.has(releaseOf(u.rack, inventory.AMD64).key(imageFile)) {
		t.Error("it was pinned, or its image fetched")
	}

	u.files[releaseDir+kernelFile+".sig"], u.rack.OS.Version = signature, inventory.CurrentVersion
	for range 2 {
		if complete := m.Sync(t.Context(), u.rack); !complete {
			t.Fatal(m.Status(u.rack))
		}
		u.files["/release/amd64-usr/current/version.txt"] = []byte("FLATCAR_VERSION=9999.0.0\n")
	}
	if version, _ := m.current("stable"); version != "4593.2.5" {
		t.Errorf("current is %q", version)
	}
}

func TestASurveyFindsWhatIsWrongAndFetchesNothingLarge(t *testing.T) {
	u, m := newUpstream(t), open(t, options(t))
	failures := func() (messages string) {
		for _, status := range m.Survey(t.Context(), u.rack) {
			messages += status.Message
		}
		return messages
	}
	u.rack.OS.Version = inventory.CurrentVersion
	if got := failures(); got != "" || len(m.store.Names()) != 1 {
		t.Errorf("got %q, and stored %v", got, m.store.Names())
	}
	u.files[releaseDir+imageFile+".sig"] = sign(t, newKey(t, time.Now().Add(-time.Hour), 0), "", time.Now())
	u.files[releaseDir+updateFile+".sha256"] = []byte("<html>")
	if got := failures(); !strings.Contains(got, "not signed by the key") || !strings.Contains(got, "does not start with a SHA-256") {
		t.Errorf("got %q", got)
	}
}

func TestAnErrorLeavesOutAURLsQuery(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	_, err := open(t, options(t)).client.GetSmall(t.Context(), download.Source{URL: server.URL + "/x.raw?token=hunter2", Setting: "url"})
	wantError(t, err, "/x.raw answered 404")
}
