package mirror

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"github.com/pilotlight/pilotlight/inventory"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func at(when time.Time) *packet.Config {
	return &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA, Time: func() time.Time { return when }}
}

// newKey makes a key that signs with a subkey, as Flatcar's does.
func newKey(t *testing.T, created time.Time, subkeyLifetime time.Duration) *openpgp.Entity {
	key, err := openpgp.NewEntity("Test", "", "", at(created))
	must(t, err)
	config := at(created)
	config.KeyLifetimeSecs = uint32(subkeyLifetime.Seconds())
	must(t, key.AddSigningSubkey(config))
	return key
}

func sign(t *testing.T, key *openpgp.Entity, content string, when time.Time) []byte {
	var signature bytes.Buffer
	must(t, openpgp.DetachSign(&signature, key, strings.NewReader(content), at(when)))
	return signature.Bytes()
}

func armored(t *testing.T, key *openpgp.Entity) []byte {
	var text bytes.Buffer
	w, err := armor.Encode(&text, openpgp.PublicKeyType, nil)
	must(t, err)
	must(t, key.Serialize(w))
	must(t, w.Close())
	return text.Bytes()
}

const (
	releaseDir = "/release/amd64-usr/4593.2.5/"
	sysextPath = "/extensions/kubernetes-v1.34.3-x86-64.raw"
)

// upstream is a release server and a bakery. Each file's content is its own path.
type upstream struct {
	rack *inventory.Rack
	key  *openpgp.Entity

	mu       sync.Mutex
	files    map[string][]byte
	cutShort string
	requests int
}

func newUpstream(t *testing.T) *upstream {
	key := newKey(t, time.Now().Add(-time.Hour), 0)
	u := &upstream{key: key, files: map[string][]byte{"/key.asc": armored(t, key), sysextPath: []byte(sysextPath)}}
	for _, file := range []string{kernelFile, initrdFile, imageFile} {
		u.files[releaseDir+file], u.files[releaseDir+file+".sig"] = []byte(releaseDir+file), sign(t, key, releaseDir+file, time.Now())
	}
	u.files["/extensions/kubernetes/SHA256SUMS"] = fmt.Appendf(nil, "%x  %s\n",
		sha256.Sum256([]byte(sysextPath)), filepath.Base(sysextPath))
	u.files[releaseDir+updateFile] = []byte(updateFile)
	u.files[releaseDir+updateFile+".sha256"] = fmt.Appendf(nil, "%x  %s\n", sha256.Sum256([]byte(updateFile)), updateFile)
	u.files["/release/amd64-usr/current/version.txt"] =
		[]byte("FLATCAR_BUILD=4593\nFLATCAR_VERSION=4593.2.5\nFLATCAR_VERSION_ID=4593.2.5\n")

	server := httptest.NewServer(u)
	t.Cleanup(server.Close)
	u.rack = &inventory.Rack{
		OS:       inventory.OS{Channel: "stable", Version: "4593.2.5"},
		Machines: []inventory.Machine{{Roles: []inventory.Role{inventory.Worker}, Settings: inventory.Settings{Arch: inventory.AMD64}}},
		Upstreams: inventory.Upstreams{
			Flatcar:            server.URL + "/release/",
			FlatcarKey:         server.URL + "/key.asc",
			FlatcarFingerprint: fmt.Sprintf("%X", key.PrimaryKey.Fingerprint),
			Sysexts:            server.URL + "/extensions",
			IPXE:               server.URL + "/ipxeboot.tar.gz",
			Registries:         map[string]string{"registry.k8s.io": server.URL, "docker.io": server.URL},
		},
	}
	return u
}

func (u *upstream) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.requests++
	content, found := u.files[r.URL.Path]
	if !found {
		http.NotFound(w, r)
		return
	}
	if r.URL.Path == u.cutShort {
		w.Header().Set("Content-Length", "1000")
	}
	_, _ = w.Write(content)
}

// options makes a directory with a binary for each architecture, and an iPXE.
func options(t *testing.T) Options {
	dir := t.TempDir()
	for _, name := range []string{"pilotlight", "pilotlight-linux-amd64", "pilotlight-linux-arm64", "snponly.efi", "ipxe-arm64.efi"} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(name), 0o600))
	}
	noCharts := inventory.ChartReader{Needed: func(*inventory.Rack) []inventory.Chart { return nil }}
	return Options{
		Charts:     noCharts,
		Dir:        filepath.Join(dir, "assets"),
		Executable: filepath.Join(dir, "pilotlight"),
		IPXEDir:    dir,
		Log:        slog.New(slog.DiscardHandler),
	}
}

func open(t *testing.T, opts Options) *Mirror {
	m, err := Open(opts)
	must(t, err)
	return m
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error that says %q", err, text)
	}
}
