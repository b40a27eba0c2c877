package server

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/client"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error that says %q", err, text)
	}
}

// eventually waits for check to pass. The limit only turns a hang into a failure.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// isolated runs the calling test again in network and mount namespaces of its own, where
// the daemon can have its real ports, and returns true only there.
func isolated(t *testing.T) bool {
	const marker = "PILOTLIGHT_TEST_ISOLATED"
	if os.Getenv(marker) != "" {
		if links, _ := net.Interfaces(); slices.ContainsFunc(links, func(l net.Interface) bool { return l.Flags&net.FlagUp != 0 }) {
			t.Fatal("this is not a new network namespace")
		}
		return true
	}
	t.Parallel()
	child := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.timeout=4m", "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), marker+"=1")
	child.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	child.WaitDelay = 10 * time.Second // A process that it leaves behind may hold its output open.
	if os.Getuid() != 0 {
		child.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		child.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
		child.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	}
	switch output, err := child.CombinedOutput(); {
	case child.ProcessState == nil && os.Getenv("CI") == "":
		t.Skipf("needs root or unprivileged user namespaces: %v", err)
	case err != nil:
		t.Fatalf("%v\n%s", err, output)
	}
	return false
}

// testRack is the daemon at 192.0.2.1, with the example rack file and an upstream.
type testRack struct {
	*client.Client
	t    *testing.T
	opts Options
	stop func()
	// url, token and http are for requests that the client would not make.
	url, token string
	http       *http.Client
}

// builtInPlatform calls for no chart that the upstream would have to have.
const builtInPlatform = `
platform:
  values:
    networking: {variant: bridge}
    bundles: {disabledPackages: [cozystack.metallb, cozystack.cert-manager]}
`

// newRack sets the network up, and writes the example rack file with each old
// text replaced by the new one after it.
func newRack(t *testing.T, oldNew ...string) *testRack {
	loopback := &netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo"}}
	must(t, netlink.LinkSetUp(loopback))
	link := &netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: "rack0"}}
	must(t, netlink.LinkAdd(link))
	// A link-local address would come a second or two later, and at any new
	// address Chromium drops its requests. A kernel without IPv6 makes none.
	if err := netlink.LinkSetIP6AddrGenMode(link, nl.IN6_ADDR_GEN_MODE_NONE); !errors.Is(err, syscall.EAFNOSUPPORT) {
		must(t, err)
	}
	must(t, netlink.LinkSetUp(link))
	addAddress(t, "rack0", "192.0.2.1/24")

	dir := t.TempDir()
	example, err := os.ReadFile("../deploy/examples/rack.yaml")
	must(t, err)
	// The version is fixed, so that no test moves with the suggestion.
	text := strings.NewReplacer(oldNew...).Replace(strings.Replace(string(example), inventory.SuggestedKubernetes, "1.34.3", 1)) + serveUpstream(t) + builtInPlatform
	must(t, os.WriteFile(filepath.Join(dir, "rack.yaml"), []byte(text), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "snponly.efi"), []byte("iPXE"), 0o600))
	return &testRack{t: t, opts: Options{
		DataDir:   filepath.Join(dir, "data"),
		Interface: "rack0",
		RackFile:  filepath.Join(dir, "rack.yaml"),
		Listen:    inventory.DefaultListen,
		IPXEDir:   dir,
		Log:       slog.New(slog.NewTextHandler(t.Output(), nil)),
	}}
}

func addAddress(t *testing.T, name, cidr string) {
	link, err := netlink.LinkByName(name)
	must(t, err)
	addr, err := netlink.ParseAddr(cidr)
	must(t, err)
	must(t, netlink.AddrAdd(link, addr))
}

// start runs the daemon, after stopping any that runs, and waits for its assets.
func (r *testRack) start() *testRack {
	if r.stop != nil {
		r.stop()
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- Run(ctx, r.opts) }()
	r.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			r.t.Error(err)
		}
		http.DefaultClient.CloseIdleConnections()
	})
	r.t.Cleanup(r.stop)

	eventually(r.t, func() (err error) {
		if len(done) > 0 {
			r.t.FailNow()
		}
		if r.Client, err = client.New(client.Options{DataDir: r.opts.DataDir}); err != nil {
			return err
		}
		status, err := r.Status(ctx)
		if i := slices.IndexFunc(status.Assets, func(a inventory.AssetStatus) bool { return !a.Ready }); i >= 0 && !r.opts.Offline {
			return fmt.Errorf("%+v", status.Assets[i])
		}
		return err
	})

	read := func(name string) string {
		content, err := os.ReadFile(filepath.Join(r.opts.DataDir, name))
		must(r.t, err)
		return strings.TrimSpace(string(content))
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(read(wire.CAFile)))
	r.url, r.token = read(wire.URLFile), read(wire.TokenFile)
	r.http = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}, Timeout: 2 * time.Minute}
	return r
}

func (r *testRack) status(name string) inventory.MachineStatus {
	r.t.Helper()
	m, err := r.Machine(r.t.Context(), name)
	must(r.t, err)
	return m.Status
}

func (r *testRack) await(name string, phase inventory.Phase, message string) {
	r.t.Helper()
	eventually(r.t, func() error {
		if got := r.status(name); got.Phase != phase || !strings.Contains(got.Message, message) {
			return fmt.Errorf("%s is %s (%s), not %s (%s)", name, got.Phase, got.Message, phase, message)
		}
		return nil
	})
}

func (r *testRack) awaitCause(name string, cause inventory.Cause) {
	r.t.Helper()
	eventually(r.t, func() error {
		if got := r.status(name); got.Diagnosis == nil || got.Diagnosis.Cause != cause {
			return fmt.Errorf("%s (%s) has the diagnosis %+v, not %s", name, got.Message, got.Diagnosis, cause)
		}
		return nil
	})
}

func (r *testRack) wantAlarm(name, message string) {
	r.t.Helper()
	entries, err := r.Timeline(r.t.Context(), name)
	must(r.t, err)
	onTimeline := slices.ContainsFunc(entries, func(e inventory.Entry) bool {
		return e.Event == "alarm" && strings.Contains(e.Message, message)
	})
	if status := r.status(name); !onTimeline || !strings.Contains(status.Summary(), message) {
		r.t.Errorf("no alarm says %q: %s, %+v", message, status.Summary(), entries)
	}
}

func get(t *testing.T, url string) (int, string) {
	t.Helper()
	response, err := http.Get(url)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(body)
}

// serveUpstream publishes a release, a sysext and images that are signed and
// summed properly but hold nothing. It returns the rack file's lines for them.
func serveUpstream(t *testing.T) string {
	// This is "an image" in bzip2, since the daemon unpacks one of the files.
	const content = "BZh91AY&SY\x02@\x94\n\x00\x00\x01\x11\x00@\x00\"\xa3 \x001\x0c\x01\x01\xb2\x8b\x00w\xc5\xdc\x91N\x14$\x00\x90%\x02\x80"
	key, err := openpgp.NewEntity("Test", "", "", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	must(t, err)
	var public, signature bytes.Buffer
	w, err := armor.Encode(&public, openpgp.PublicKeyType, nil)
	must(t, errors.Join(err, key.Serialize(w), w.Close(), openpgp.DetachSign(&signature, key, strings.NewReader(content), nil)))

	routes := http.NewServeMux()
	routes.Handle("/v2/", registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	routes.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, cmp.Or(map[string]string{
			".asc":    public.String(),
			".sig":    signature.String(),
			".txt":    "FLATCAR_VERSION=4593.2.5\n",
			".sha256": fmt.Sprintf("%x", sha256.Sum256([]byte(content))),
			"": fmt.Sprintf("%x  kubernetes-v1.34.3-x86-64.raw\n%[1]x  keepalived-v2.3.1-x86-64.raw\n%[1]x  haproxy-3.4.2-x86-64.raw\n",
				sha256.Sum256([]byte(content))),
		}[path.Ext(r.URL.Path)], content))
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)

	if runtime.GOARCH != "amd64" {
		t.Skip("the example rack is amd64, and the test binary stands in for its agent")
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: "amd64"})
	must(t, err)
	k := &inventory.Kubernetes{Version: "1.34.3"}
	for _, ref := range append(k.Images(), k.EtcdImage(k.EtcdVersions()[0])) {
		tag, err := name.NewTag(strings.Replace(ref, "registry.k8s.io", server.Listener.Addr().String(), 1))
		must(t, errors.Join(err, remote.Write(tag, image)))
	}
	return fmt.Sprintf("upstreams: {flatcar: %[1]q, sysexts: %[1]q, registries: {registry.k8s.io: %[1]q}, flatcarKey: %q, flatcarFingerprint: %X}\n",
		server.URL, server.URL+"/key.asc", key.PrimaryKey.Fingerprint)
}
