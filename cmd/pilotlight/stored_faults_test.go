package main

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/server/client"
)

// serveRackFile runs `serve --rack` until the returned function is called, which returns the log.
func serveRackFile(t *testing.T, dataDir, rackFile string) (stop func() string) {
	t.Helper()
	urlFile, log := filepath.Join(dataDir, "operator.url"), new(strings.Builder)
	_ = os.Remove(urlFile)
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		run(ctx, []string{"serve", "--data-dir", dataDir, "--rack", rackFile, "--offline", "--listen", "127.0.0.1:0"}, nil, io.Discard, log)
	}()
	stop = func() string { cancel(); <-ended; return log.String() }
	t.Cleanup(func() { stop() })
	for _, err := os.Stat(urlFile); err != nil; _, err = os.Stat(urlFile) {
		select {
		case <-ended:
			t.Fatal(log)
		case <-time.After(20 * time.Millisecond):
		}
	}
	// The port is open before the file is applied, and answers only afterwards.
	run(ctx, []string{"status", "--data-dir", dataDir}, nil, io.Discard, io.Discard)
	return stop
}

// storedByAnOlderRelease returns a data directory, and the rack file that a
// release with fewer checks has applied to it. The file has three faults.
func storedByAnOlderRelease(t *testing.T) (dataDir, rackFile, text string) {
	dataDir, rackFile = t.TempDir(), filepath.Join(t.TempDir(), "rack.yaml")
	example, err := os.ReadFile(exampleRack)
	check(t, err)
	text = string(example) + "    butane: hosts.bu\n"
	const snippet = "variant: flatcar\nversion: 1.1.0\nstorage: {files: [{path: /etc/hosts, contents: {inline: nas}}]}"
	check(t, os.WriteFile(filepath.Join(filepath.Dir(rackFile), "hosts.bu"), []byte(snippet), 0o600))
	check(t, os.WriteFile(rackFile, []byte(text), 0o600))
	file, err := rackfile.Read(rackFile, func(rack *inventory.Rack) []inventory.Problem {
		_, _, err := rack.Open("hosts.bu")
		check(t, err)
		return nil
	})
	check(t, err)

	file.Rack.Kubernetes.Kubelet = map[string]any{"maxPodz": 200}
	file.Rack.Machines[1].Kubelet = map[string]any{"podsPerCor": 10}
	text = strings.NewReplacer("\nkubernetes:\n", "\nkubernetes:\n  kubelet: {maxPodz: 200}\n",
		"name: w1", "name: w1\n    kubelet: {podsPerCor: 10}").Replace(text)
	check(t, os.WriteFile(rackFile, []byte(text), 0o600))

	db, err := store.Open(filepath.Join(dataDir, "inventory.db"), slog.New(slog.DiscardHandler))
	check(t, err)
	_, err = db.Apply(file)
	check(t, err)
	check(t, db.Close())
	return dataDir, rackFile, text
}

// expectReadOnlyStatus wants a read-only caller told that there are faults, and not of the settings that they quote.
func expectReadOnlyStatus(t *testing.T, dataDir string) {
	admin, err := client.New(client.Options{DataDir: dataDir})
	check(t, err)
	secret, err := admin.MakeToken(t.Context(), "wall", inventory.ReadOnly)
	check(t, err)
	reader, err := client.New(client.Options{DataDir: dataDir, Token: secret})
	check(t, err)
	status, err := reader.Status(t.Context())
	if got := strings.Join(status.Notices, "\n"); strings.Count(got, inventory.StoredFaultNotice) != 1 || strings.Contains(got, "maxPodz") {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAStoredRackThatANewCheckRefusesIsStillServed(t *testing.T) {
	if !cutOff(t) {
		return
	}
	dataDir, rackFile, text := storedByAnOlderRelease(t)
	dir := "--data-dir=" + dataDir
	edited := func(oldNew ...string) string {
		path := filepath.Join(filepath.Dir(rackFile), "edited.yaml")
		check(t, os.WriteFile(path, []byte(strings.NewReplacer(oldNew...).Replace(text)), 0o600))
		return path
	}
	const allFaults = `(?s)Notice: .*podsPerCor.*Notice: .*maxPodz.*Notice: .*overwrite: true`
	expect(t, 1, `3 problem`, "validate", "-f", rackFile)

	stop := serveRackFile(t, dataDir, rackFile)
	expect(t, 0, allFaults, "status", dir)
	expectReadOnlyStatus(t, dataDir)
	expect(t, 0, `(?s)rack.yaml:\d+: warning: kubernetes.kubelet.maxPodz.*no changes`, "apply", "-f", rackFile, dir)

	// Other fields can be edited, even so that the machine with a fault moves down the list.
	const w0 = "  - {name: w0, macs: ['02:00:00:00:00:09']}\n  - name: w1"
	expect(t, 0, `1 change\(s\) applied`, "apply", "-f", edited("  - name: w1", w0), dir)
	expect(t, 1, `machine w2: kubelet.podsPerCor.*\n(?s:.*)1 problem`,
		"apply", "-f", edited("name: w2", "name: w2\n    kubelet: {podsPerCor: 10}"), dir)
	putMachine(t, dataDir, "w9", `{"macs": ["02:00:00:00:00:0a"]}`)

	backup, passphrase, restored := filepath.Join(t.TempDir(), "rack.backup"), "testdata/released/format-1/passphrase", t.TempDir()
	expect(t, 0, ``, "backup", "-o", backup, "--passphrase-file", passphrase, dir)
	expect(t, 0, `restored the rack`, "restore", backup, "--passphrase-file", passphrase, "--data-dir", restored)
	startDaemon(t, restored)
	expect(t, 0, allFaults, "status", "--data-dir", restored)

	// A fault that has been mended cannot come back, and the old file still stops no start.
	mended := edited("  kubelet: {maxPodz: 200}\n", "", "    kubelet: {podsPerCor: 10}\n", "", "    butane: hosts.bu\n", "")
	expect(t, 0, `applied`, "apply", "-f", mended, dir)
	expect(t, 0, `^Rack demo\nNotice: no machine is answered`, "status", dir)
	expect(t, 1, `3 problem`, "apply", "-f", rackFile, dir)
	if log := stop(); !regexp.MustCompile(`WARN.*the stored rack.*maxPodz`).MatchString(log) {
		t.Errorf("the log has no warning:\n%s", log)
	}
	serveRackFile(t, dataDir, rackFile)
	expect(t, 0, `^Rack demo\nNotice: .*and is kept.*\nNotice: no machine is answered`, "status", dir)
}

func TestAnEditedRackFileMayKeepItsFaultsButAddNone(t *testing.T) {
	if !cutOff(t) {
		return
	}
	dataDir, rackFile, text := storedByAnOlderRelease(t)
	check(t, os.WriteFile(rackFile, []byte(text+"kubelet: {maxPodz: 1}\n"), 0o600))
	expect(t, 1, `\d: kubelet.maxPodz(?s:.*)1 problem`,
		"serve", "--rack", rackFile, "--data-dir", dataDir, "--offline", "--listen", "127.0.0.1:0")
	check(t, os.WriteFile(rackFile, []byte(text+"discovery: true\n"), 0o600))
	serveRackFile(t, dataDir, rackFile)
	expect(t, 0, `discovery: true`, "export", "--data-dir", dataDir)
}

func putMachine(t *testing.T, dataDir, name, body string) {
	t.Helper()
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(dataDir, name))
		check(t, err)
		return strings.TrimSpace(string(text))
	}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPut,
		read("operator.url")+"/api/v1/machines/"+name, strings.NewReader(body))
	check(t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + read("admin.token")}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	if answer, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		t.Errorf("%s: %s", response.Status, answer)
	}
}
