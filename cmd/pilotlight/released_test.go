package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
)

// A runningDaemon is `pilotlight serve`, in this process, until the test ends.
type runningDaemon struct {
	t          *testing.T
	url, token string
}

func startDaemon(t *testing.T, dataDir string) runningDaemon {
	read := func(name string) string {
		text, _ := os.ReadFile(filepath.Join(dataDir, name))
		return strings.TrimSpace(string(text))
	}
	check(t, os.RemoveAll(filepath.Join(dataDir, "operator.url")))
	log := new(strings.Builder)
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		run(ctx, []string{"serve", "--data-dir", dataDir, "--offline", "--listen", "127.0.0.1:0"}, nil, io.Discard, log)
	}()
	t.Cleanup(func() { stop(); <-ended })
	for read("operator.url") == "" {
		select {
		case <-ended:
			t.Fatal(log)
		case <-time.After(20 * time.Millisecond):
		}
	}
	return runningDaemon{t, read("operator.url"), read("admin.token")}
}

func (d runningDaemon) get(route string) []byte { return d.getPath("/api/v1/" + route) }

func (d runningDaemon) getPath(route string) []byte {
	request, err := http.NewRequest(http.MethodGet, d.url+route, nil)
	check(d.t, err)
	request.Header.Set("Authorization", "Bearer "+d.token)
	response, err := http.DefaultClient.Do(request)
	check(d.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		d.t.Fatalf("%s: %s: %s: %v", route, response.Status, answer, err)
	}
	return answer
}

// TestWhatReleasesStoredStillOpens holds this build to testdata/released, whose files never change.
func TestWhatReleasesStoredStillOpens(t *testing.T) {
	if !cutOff(t) {
		return
	}
	releases, _ := filepath.Glob("testdata/released/format-*")
	if len(releases) == 0 {
		t.Fatal("there are no fixtures")
	}
	for _, release := range releases {
		in := func(name string) string { return filepath.Join(release, name) }
		var recorded map[string]any // by route: the part of each answer that time does not change
		text, err := os.ReadFile(in("answers.json"))
		check(t, err)
		check(t, json.Unmarshal(text, &recorded))

		copied, restored := t.TempDir(), t.TempDir()
		check(t, os.CopyFS(copied, os.DirFS(in("data"))))
		expect(t, 0, "restored the rack", "restore", in("rack.backup"), "--passphrase-file", in("passphrase"), "--data-dir", restored)
		for origin, dataDir := range map[string]string{in("data"): copied, in("rack.backup"): restored} {
			daemon := startDaemon(t, dataDir)
			for route, want := range recorded {
				var got any
				check(t, json.Unmarshal(daemon.get(route), &got))
				if difference := lacks(got, want); difference != "" {
					t.Errorf("%s: %s%s", origin, route, difference)
				}
			}
			expect(t, 0, "certificate-authority-data", "kubeconfig", "--data-dir", dataDir)
			expect(t, 0, "no changes", "apply", "--dry-run", "-f", in("rack.yaml"), "--data-dir", dataDir)
		}
	}
}

// lacks says where got differs from want, if it does. It may have more fields, and longer lists.
func lacks(got, want any) string {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for name := range want {
			if difference := lacks(fields[name], want[name]); difference != "" {
				return "." + name + difference
			}
		}
	case []any:
		items, _ := got.([]any)
		if len(items) < len(want) {
			return fmt.Sprintf(" has %d items, and had %d", len(items), len(want))
		}
		for i := range want {
			if difference := lacks(items[i], want[i]); difference != "" {
				return fmt.Sprintf("[%d]%s", i, difference)
			}
		}
	default:
		if got != want {
			return fmt.Sprintf(" is %v, and was %v", got, want)
		}
	}
	return ""
}

// cutOff runs the test again with no network but loopback, since a daemon calls the
// cluster that it remembers. It returns true in there.
func cutOff(t *testing.T) bool {
	const marker = "PILOTLIGHT_TEST_CUT_OFF"
	if os.Getenv(marker) != "" {
		loopback, err := netlink.LinkByName("lo")
		check(t, err)
		check(t, netlink.LinkSetUp(loopback))
		return true
	}
	again := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	again.Env = append(os.Environ(), marker+"=1")
	again.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	output, err := again.CombinedOutput()
	if again.ProcessState == nil && os.Getenv("CI") == "" {
		t.Skip("no user namespaces:", err)
	} else if err != nil {
		t.Errorf("%v\n%s", err, output)
	}
	return false
}
