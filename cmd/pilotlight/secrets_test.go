package main

import (
	"bytes"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// withLogins has passwords at every level. Each begins with "s3cret".
const withLogins = `apiVersion: pilotlight/v1
kind: Rack
name: demo
network: {dhcp: server, subnets: [{cidr: 192.0.2.0/24, pool: 192.0.2.100-192.0.2.199}]}
os: {version: 4593.2.5}
proxy: {http: "http://alice:s3cret-proxy@proxy.example.com:3128"}
containerd: {registries: {registry.example.com: {username: robot, password: s3cret-rack}}}
groups:
  edge:
    proxy: {https: "http://s3cret-token@proxy.example.com:3128"}
    containerd: {registries: {registry.example.com: {username: robot, password: s3cret-group}}}
machines:
  - name: w1
    macs: ["52:54:00:00:01:01"]
    groups: [edge]
    bmc: {address: "https://192.0.2.211", username: admin, password: s3cret-bmc}
    proxy: {http: "http://alice:s3cret-own@proxy.example.com:3128"}
    containerd: {registries: {quay.example.com: {username: robot, password: s3cret-machine}}}
`

var anySecret = regexp.MustCompile(`s3cret-\w+`)

func rackFileOf(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "rack.yaml")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// exchange returns the body and the ETag of an answer that must be a success.
func (d runningDaemon) exchange(method, route, body, ifMatch string) (answer, tag string) {
	d.t.Helper()
	request, err := http.NewRequestWithContext(d.t.Context(), method, d.url+"/api/v1/"+route, strings.NewReader(body))
	check(d.t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + d.token}, "Content-Type": {"application/json"}, "If-Match": {ifMatch}}
	response, err := http.DefaultClient.Do(request)
	check(d.t, err)
	defer response.Body.Close()
	var text []byte
	// The stream of events does not end, but begins with every machine.
	for chunk := make([]byte, 4096); err == nil && !regexp.MustCompile(`event: machines\n.*\n`).Match(text); {
		var n int
		n, err = response.Body.Read(chunk)
		text = append(text, chunk[:n]...)
	}
	if response.StatusCode != http.StatusOK {
		d.t.Fatalf("%s %s: %s: %s", method, route, response.Status, text)
	}
	return string(text), response.Header.Get("ETag")
}

// expectNoFileHolds searches every file of a data directory, free pages and all.
func expectNoFileHolds(t *testing.T, dataDir string, secret *regexp.Regexp) {
	t.Helper()
	check(t, filepath.WalkDir(dataDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.Contains(path, "/assets/") {
			return err
		}
		content, err := os.ReadFile(path)
		if found := secret.Find(content); found != nil {
			t.Errorf("%s holds %s", path, found)
		}
		return err
	}))
}

func TestNoViewGivesAPasswordBack(t *testing.T) {
	if !cutOff(t) {
		return
	}
	dataDir, original := t.TempDir(), rackFileOf(t, withLogins)
	daemon, dir := startDaemon(t, dataDir), "--data-dir="+dataDir
	expect(t, 0, `applied`, "apply", "-f", original, dir)

	for _, route := range []string{"machines", "groups", "events", "status", "machines/w1/timeline"} {
		if answer, _ := daemon.exchange(http.MethodGet, route, "", ""); anySecret.MatchString(answer) {
			t.Errorf("GET %s gives back %s", route, anySecret.FindString(answer))
		}
	}
	tags := map[string]string{}
	for _, route := range []string{"rack", "machines/w1", "groups/edge"} {
		got, tag := daemon.exchange(http.MethodGet, route, "", "")
		put, _ := daemon.exchange(http.MethodPut, route, got, tag)
		if tags[route] = tag; anySecret.MatchString(got + put) {
			t.Errorf("%s gives back %s", route, anySecret.FindString(got+put))
		}
	}
	for _, format := range []string{"yaml", "json"} {
		var exported bytes.Buffer
		if run(t.Context(), []string{"export", "-o", format, dir}, nil, &exported, io.Discard) != 0 || anySecret.Match(exported.Bytes()) {
			t.Errorf("the export in %s is:\n%s", format, &exported)
		}
		expect(t, 0, `no changes\n$`, "apply", "-f", rackFileOf(t, exported.String()), dir)
		moved := strings.NewReplacer("proxy.example.com", "proxy.example.net", "quay.example.com", "quay.example.net").
			Replace(exported.String())
		expect(t, 1, `proxy.http: needs its password`, "apply", "-f", rackFileOf(t, moved), dir)
	}
	// All that was read has been written back, and has cost no password.
	expect(t, 0, `no changes\n$`, "apply", "-f", original, dir)

	expect(t, 0, `change\(s\) applied`, "apply", "-f", rackFileOf(t, strings.ReplaceAll(withLogins, "s3cret-", "s3cret-new")), dir)
	for route, before := range tags {
		if _, after := daemon.exchange(http.MethodGet, route, "", ""); after != before {
			t.Errorf("the ETag of %s depends on a password, so guesses can be tested against it", route)
		}
	}
}

func TestNoFileInTheDataDirectoryHoldsAPassword(t *testing.T) {
	if !cutOff(t) {
		return
	}
	dataDir := t.TempDir()
	stop := serveRackFile(t, dataDir, rackFileOf(t, withLogins))
	expect(t, 0, `applied`, "apply", "-f", rackFileOf(t, withLogins+"discovery: true\n"), "--data-dir", dataDir)
	log := stop()
	stop = serveRackFile(t, dataDir, rackFileOf(t, withLogins+"labels: {a: b}\n"))
	replaced, _ := filepath.Glob(filepath.Join(dataDir, "replaced-*.yaml"))
	if len(replaced) != 1 {
		t.Fatalf("the replaced racks are %v", replaced)
	}
	expect(t, 0, `applied`, "apply", "-f", replaced[0], "--data-dir", dataDir)
	if log += stop(); anySecret.MatchString(log) {
		t.Errorf("the log has a password:\n%s", log)
	}
	expectNoFileHolds(t, dataDir, anySecret)
}

func TestFormatOneIsSealedByAStartAndByARestore(t *testing.T) {
	if !cutOff(t) {
		return
	}
	password, err := os.ReadFile(formatOne + "/bmc.password")
	check(t, err)
	started, restored, again := copyOfFormatOne(t), t.TempDir(), t.TempDir()
	passphrase, backup := "--passphrase-file="+formatOne+"/passphrase", filepath.Join(t.TempDir(), "backup")
	startDaemon(t, started)
	expect(t, 0, "restored the rack", "restore", formatOne+"/rack.backup", passphrase, "--data-dir", restored)
	for _, dataDir := range []string{started, restored} {
		expectNoFileHolds(t, dataDir, regexp.MustCompile(regexp.QuoteMeta(string(bytes.TrimSpace(password)))+"|LAB-DISK-001"))
	}

	expect(t, 0, "", "backup", "-o", backup, passphrase, "--data-dir", started)
	expect(t, 0, "restored the rack", "restore", backup, passphrase, "--data-dir", again)
	startDaemon(t, again)
	expect(t, 0, "no changes", "apply", "--dry-run", "-f", formatOne+"/rack.yaml", "--data-dir", again)
}
