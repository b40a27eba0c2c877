package server

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/server/client"
)

// supportBundle returns the files by name, and the index's parts.
func (r *testRack) supportBundle(machines ...string) (files map[string]string, parts map[string]inventory.SupportPart) {
	r.t.Helper()
	var bundle bytes.Buffer
	index, err := r.SupportBundle(r.t.Context(), &bundle, inventory.SupportRequest{Machines: machines})
	must(r.t, err)
	unzipped, err := gzip.NewReader(&bundle)
	must(r.t, err)
	files, parts = map[string]string{}, map[string]inventory.SupportPart{}
	for _, part := range index.Parts {
		parts[part.Name] = part
	}
	for archive := tar.NewReader(unzipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files, parts
		}
		must(r.t, err)
		content, err := io.ReadAll(archive)
		must(r.t, err)
		_, name, _ := strings.Cut(header.Name, "/")
		if files[name] = string(content); strings.HasSuffix(name, ".json") && !json.Valid(content) {
			r.t.Errorf("%s is not JSON: %s", name, content)
		}
	}
}

// answerLogs sends each text in turn as a log, in chunks of a size, and ends the last with the failure.
func (m *testMachine) answerLogs(size int, failure string, texts ...string) {
	go func() {
		for i, text := range texts {
			var chunks []protocol.LogChunk
			for piece := range slices.Chunk([]byte(text), size) {
				chunks = append(chunks, protocol.LogChunk{Text: piece})
			}
			last := protocol.LogChunk{Last: true}
			if i == len(texts)-1 {
				last.Error = failure
			}
			<-m.answerLog(m.rack.t.Context(), slices.Values(append(chunks, last)))
		}
	}()
}

// serveEvent stands in for a Kubernetes API that has one Event, and nothing else.
func serveEvent(t *testing.T, caCert, caKey, message string) {
	ca, err := tls.X509KeyPair([]byte(caCert), []byte(caKey))
	must(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.ParseIP("192.0.2.10")}, NotAfter: ca.Leaf.NotAfter}
	cert, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, ca.Leaf.PublicKey, ca.PrivateKey)
	must(t, err)
	addAddress(t, "rack0", "192.0.2.10/32")
	listener, err := tls.Listen("tcp", "192.0.2.10:6443",
		&tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{cert}, PrivateKey: ca.PrivateKey}}})
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	quoted, _ := json.Marshal(message)
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			switch r.URL.Path {
			case "/api/v1/namespaces":
				fmt.Fprint(w, `{"apiVersion": "v1", "kind": "NamespaceList"}`)
			case "/api/v1/events":
				fmt.Fprintf(w, `{"items": [{"lastTimestamp": "2999-01-01T00:00:00Z", "message": %s}]}`, quoted)
			default:
				http.NotFound(w, r)
			}
		}))
	}()
}

func TestASupportBundleHasNoPlantedSecret(t *testing.T) {
	if !isolated(t) {
		return
	}
	const bmcPassword, proxyPassword = `bmc "pw" <1>`, "proxy/pw 2"
	r, ctx := newRack(t, "machines:\n", `proxy: {http: "http://alice:proxy%2Fpw%202@192.0.2.1:3128"}
containerd: {registries: {registry.example.com: {username: robot, password: registry-pw}}}
install: {after: ["register --token hook-secret-3"]}
butane:
  - |
    variant: flatcar
    version: 1.0.0
    storage: {files: [{path: /etc/licence, contents: {inline: "words of a snippet"}}]}
machines:
`, "  - name: w2\n", "  - name: w2\n    bmc: {address: \"https://192.0.2.1:1\", username: ops, password: '"+bmcPassword+"'}\n").start(), t.Context()
	cp1 := r.bootLive("cp1", blank(pinnedSerial)).install()
	cp1.expect(protocol.Init)
	cp1.report.InCluster = true
	cp1.expectWait(inventory.PhaseJoining, "kubeadm has finished")
	eventually(t, func() error {
		_, err := r.Kubeconfig(ctx, client.KubeconfigOptions{Lifetime: time.Hour})
		return err
	})
	w1 := r.bootLive("w1", blank("REPORTED-SERIAL"))
	w1.report.ServesLogs = true
	w1.expect(protocol.Fetch)

	// One control plane shares its address with nobody, so the daemon has not made this.
	must(t, os.WriteFile(filepath.Join(r.opts.DataDir, "keys", "vrrp.secret"), []byte("VRRP2345"), 0o600))
	key := func(name string) []byte {
		content, err := os.ReadFile(filepath.Join(r.opts.DataDir, "keys", name))
		must(t, err)
		return content
	}
	var cluster struct {
		Files         map[string]string
		EncryptionKey string
	}
	must(t, json.Unmarshal(key("cluster.json"), &cluster))
	authority, err := tls.X509KeyPair(key("appliance.pem"), key("appliance.pem"))
	must(t, err)
	der, _ := x509.MarshalPKCS8PrivateKey(authority.PrivateKey)
	chartToken, _ := hkdf.Key(sha256.New, der, nil, "pilotlight chart token", sha256.Size)
	reader, err := r.MakeToken(ctx, "reader", inventory.ReadOnly)
	must(t, err)
	ticket, _, _ := strings.Cut(w1.config.Ticket, ".")
	inBase64 := func(text string) string { return base64.RawStdEncoding.EncodeToString([]byte(text)) }

	secrets := []string{
		bmcPassword, `bmc \"pw\" \u003c1\u003e`, inBase64("ops:" + bmcPassword), proxyPassword, url.QueryEscape(proxyPassword),
		"registry-pw", inBase64("robot:registry-pw"), "hook-secret-3", "words of a snippet", r.token, reader, ticket,
		hex.EncodeToString(chartToken), string(key("vrrp.secret")), cluster.EncryptionKey, pinnedSerial, "REPORTED-SERIAL",
		"abcdef.0123456789abcdef", "$6$rounds=4096$salt$hashhashhash", "certificateKey: " + strings.Repeat("5e", 32),
	}
	quoting := "BEFORE\n" + strings.Join(secrets, " and\n") + "\nAFTER\n"
	journal := quoting + strings.ReplaceAll(cluster.Files["sa.key"], "\n", "\nunit[1]: ") + inBase64(cluster.Files["ca.key"]) + "\n"
	keyLines := strings.Split(cluster.Files["sa.key"], "\n")
	secrets = append(secrets, keyLines[1], keyLines[len(keyLines)-3], inBase64(cluster.Files["ca.key"])[100:140], "proxy%2Fpw%202")
	wantMasked := func(files map[string]string, quoted ...string) {
		t.Helper()
		for _, name := range quoted {
			if !strings.Contains(files[name], "BEFORE") || !strings.Contains(files[name], "AFTER") {
				t.Errorf("%s lacks the text that quotes the secrets:\n%s", name, files[name])
			}
		}
		for name, content := range files {
			for _, secret := range secrets {
				if asJSON, _ := json.Marshal(secret); strings.Contains(content, secret) || strings.Contains(content, strings.Trim(string(asJSON), `"`)) {
					t.Errorf("%s holds %s", name, secret)
				}
			}
		}
	}

	w1.report.Result.Error = quoting
	go func() { _, _ = w1.next(ctx) }()
	eventually(t, func() error {
		if timeline := r.api("GET", "/machines/w1/timeline", "").body; !strings.Contains(timeline, "registry-pw") {
			return errors.New("the timeline does not quote the secrets: " + timeline)
		}
		return nil
	})
	r.api("GET", "/machines/absent/logs?unit=registry-pw", "").want(t, 404) // This puts one into the daemon's log.

	// Kubernetes is down, w2 has no agent, and w1's second log ends within a secret.
	w1.answerLogs(61, quoting, journal, "whole\nhalf of registry-p")
	files, parts := r.supportBundle("w1", "w2")
	wantMasked(files, "machines/w1/journal.log", "machines/w1/timeline.json", "index.json")
	for name, want := range map[string]string{
		"cluster": "does not answer", "cluster/etcd.json": "does not list", "machines/w2/journal.log": "none is enrolled",
	} {
		if !strings.Contains(parts[name].Error, want) {
			t.Errorf("the index has %+v for %s", parts[name], name)
		}
	}
	if files["machines/w1/kernel.log"] != "whole\n" {
		t.Errorf("the log that failed is %q", files["machines/w1/kernel.log"])
	}
	for name, want := range map[string]string{
		"rack.json": "registry.example.com", "status.json": "demo", "versions.json": "w1", "certificates.json": "etcd authority",
		"upgrade.json": "{", "reboot.json": "{", "machines/w2/machine.json": "52:54:00:00:00:03", "daemon.log": "unit=xxxxx",
	} {
		if !strings.Contains(files[name], want) {
			t.Errorf("%s lacks %s: %s", name, want, files[name])
		}
	}
	if !strings.Contains(files["daemon.log"], `"a support bundle is being sent" component=audit token=admin`) {
		t.Errorf("the bundle was not audited:\n%s", files["daemon.log"])
	}

	serveEvent(t, cluster.Files["ca.crt"], cluster.Files["ca.key"], journal)
	w1.answerLogs(protocol.MaxLogChunkBytes, "", strings.Repeat(strings.Repeat("long ", 200)+"\n", 5000)+journal, "")
	files, parts = r.supportBundle("w1")
	wantMasked(files, "cluster/events.json", "machines/w1/journal.log")
	if log := parts["machines/w1/journal.log"]; !log.Truncated || log.Bytes > 4<<20 || parts["cluster/pods.json"].Error == "" {
		t.Errorf("the index has %+v", parts)
	}

	readOnly, err := client.New(client.Options{DataDir: r.opts.DataDir, Token: reader})
	must(t, err)
	_, err = readOnly.SupportBundle(ctx, io.Discard, inventory.SupportRequest{})
	wantError(t, err, "needs an admin's token")
}

func TestASupportBundleRefusesBadRequestsAndASecondOne(t *testing.T) {
	if !isolated(t) {
		return
	}
	r, ctx := newRack(t).start(), t.Context()
	r.api("POST", "/support-bundle", `{"since": "yesterday"}`).want(t, 422, "neither a duration")
	r.api("POST", "/support-bundle", `{"machines": ["../w1"]}`).want(t, 404)
	w1 := r.bootLive("w1", blank("A"))
	w1.expect(protocol.Fetch)
	if _, parts := r.supportBundle("w1"); !strings.Contains(parts["machines/w1/journal.log"].Error, "earlier release") ||
		!strings.Contains(parts["cluster"].Error, "no cluster") {
		t.Errorf("the index has %+v", parts)
	}

	w1.report.ServesLogs, w1.report.Result = true, nil
	w1.expect(protocol.Install)
	// An old journalctl fills the limit with the oldest entries, and is asked again.
	w1.answerLogs(protocol.MaxLogChunkBytes, "", strings.Repeat("oldest\n", 50_000), "newest\n", "kernel\n")
	if files, parts := r.supportBundle("w1"); files["machines/w1/journal.log"] != "newest\n" || !parts["machines/w1/journal.log"].Truncated {
		t.Errorf("the journal is %.20q, and the index has %+v", files["machines/w1/journal.log"], parts)
	}

	asked, release := make(chan struct{}), make(chan struct{})
	w1.answerLog(ctx, func(yield func(protocol.LogChunk) bool) {
		close(asked)
		<-release
		yield(protocol.LogChunk{Last: true, Error: "failed"})
	})
	first := make(chan error)
	go func() {
		_, err := r.SupportBundle(ctx, io.Discard, inventory.SupportRequest{Machines: []string{"w1"}})
		first <- err
	}()
	<-asked
	r.api("POST", "/support-bundle", "{}").want(t, 429, "another support bundle")
	close(release)
	must(t, <-first)
}
