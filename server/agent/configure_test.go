package agent

import (
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/pilotlight/pilotlight/ignition"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/platform/node"
	"github.com/pilotlight/pilotlight/server/agent/converge"
)

func newKey(t *testing.T) string {
	public, _, _ := ed25519.GenerateKey(nil)
	key, err := ssh.NewPublicKey(public)
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

func TestConfigure(t *testing.T) {
	var ran []string
	s := system{node.Host{Root: t.TempDir(), Run: func(_ context.Context, program string, _ ...string) ([]byte, error) {
		ran = append(ran, program)
		return nil, nil
	}}}
	const vlanSetting = "proc/sys/net/ipv4/conf/bond0.100/rp_filter"
	for _, name := range []string{"home/core/" + converge.IgnitionKeys, "etc/sysctl.d/other", earlierSysctlsPath, vlanSetting} {
		name = s.Path(name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, nil, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	read := func(name string) string {
		content, err := os.ReadFile(s.Path(name))
		if err != nil {
			return "absent"
		}
		return string(content)
	}

	// The fragment is as update-ssh-keys leaves it: a space for no comment, and one word of a longer one.
	snippet, bare, worded, added := newKey(t)+" snippet\n", newKey(t), newKey(t), newKey(t)
	installed, rewritten := []string{bare, worded + " my old laptop"}, snippet+bare+" \n"+worded+" my\n"
	if err := os.WriteFile(s.Path("home/core/"+converge.IgnitionKeys), []byte(rewritten), 0o600); err != nil {
		t.Fatal(err)
	}
	for runs, tc := range []struct {
		keys []string
		want string
	}{
		{installed, rewritten + "|absent"},
		{[]string{bare, added}, snippet + "|" + bare + "\n" + added + "\n"},
		{nil, snippet + "|"},
		{installed, snippet + "|" + strings.Join(installed, "\n") + "\n"},
	} {
		_, err := s.applySettings(t.Context(), protocol.ConfigureStep{SSHKeys: tc.keys}, installed)
		if got := read("home/core/"+converge.IgnitionKeys) + "|" + read("home/core/"+rackKeys); err != nil || got != tc.want || len(ran) != runs {
			t.Errorf("%q: got %q and %v, having run %q", tc.keys, got, err, ran)
		}
	}

	_, err := s.applySettings(t.Context(), protocol.ConfigureStep{Sysctls: map[string]string{
		"a.typo": "1", "net.ipv4.conf.bond0/100.rp_filter": "2",
	}}, nil)
	if err == nil || !strings.Contains(err.Error(), "sysctl a.typo") || read(vlanSetting) != "2\n" ||
		!strings.Contains(read(inventory.SysctlPath), "rp_filter = 2\n") {
		t.Errorf("got %v, %q and %q", err, read(vlanSetting), read(inventory.SysctlPath))
	}
}

func TestOneLineOfHostsIsOurs(t *testing.T) {
	s := system{node.Host{Root: t.TempDir()}}
	name := s.Path("etc/hosts")
	if err := errors.Join(os.Mkdir(filepath.Dir(name), 0o700), os.WriteFile(name, []byte("::1 localhost"), 0o600)); err != nil {
		t.Fatal(err)
	}
	for _, tc := range [][2]string{{"192.0.2.9 a", "192.0.2.9 a # Pilotlight\n"}, {"192.0.2.10 b", "192.0.2.10 b # Pilotlight\n"},
		{"", ""}} {
		err := s.setHosts(tc[0])
		if got, _ := os.ReadFile(name); err != nil || string(got) != tc[1]+"::1 localhost" {
			t.Errorf("got %q and %v", got, err)
		}
	}
}

func TestDownloadTrustsTheSnippetsCAAndKeepsItsHeadersHome(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/", http.StatusFound)
		case "/":
			_, _ = io.WriteString(w, "token:"+r.Header.Get("Token"))
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	ca := [][]byte{pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})}
	for _, tc := range []struct {
		path, want, fault string
		cas               [][]byte
	}{
		{path: "/", want: "token:t", cas: ca},
		{path: "/moved", want: "token:", cas: ca},
		{path: "/absent", fault: "404", cas: ca},
		{path: "/", fault: "unknown authority"},
	} {
		got, err := fetchResource(t.Context(), ignition.Download{
			URL: server.URL + tc.path, Header: http.Header{"Token": {"t"}}, CAs: tc.cas, MaxBytes: 100,
		})
		if string(got) != tc.want || (err == nil) != (tc.fault == "") || err != nil && !strings.Contains(err.Error(), tc.fault) {
			t.Errorf("%s: got %q and %v", tc.path, got, err)
		}
	}
}
