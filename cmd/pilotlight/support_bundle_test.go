package main

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/termtest"
)

func TestASupportBundleIsPrivateAndWholeAndReplacesNothingElse(t *testing.T) {
	if !cutOff(t) {
		return
	}
	dataDir, rack := t.TempDir(), rackFileOf(t, withLogins)
	startDaemon(t, dataDir)
	dir := "--data-dir=" + dataDir
	t.Chdir(t.TempDir())

	expect(t, 0, `there are none\nwarning: rack.json is missing: the daemon has no rack yet\n.*\nwrote pilotlight-support-\d{8}T\d{6}Z.tar.gz\n$`,
		"support-bundle", dir)
	written, _ := filepath.Glob("*")
	if info, err := os.Stat(written[0]); err != nil || info.Mode() != 0o600 || len(written) != 1 {
		t.Fatalf("it wrote %v: %v, %v", written, info, err)
	}
	expect(t, 0, `applied`, "apply", "-f", rack, dir)
	expect(t, 0, `^warning: machines/w1/journal.log is missing: no agent`, "support-bundle", "--group", "edge", "-o", written[0], dir)
	expect(t, 1, `is not a support bundle`, "support-bundle", "-o", rack, dir)
	expect(t, 1, `is not a plain file`, "support-bundle", "-o", ".", dir)
	expect(t, 1, `no machine named "w9"`, "support-bundle", "w9", dir)
	expect(t, 1, `neither a duration`, "support-bundle", "--since", "yesterday", dir)

	var piped, complaint bytes.Buffer
	toStdout := []string{"support-bundle", "-o", "-", dir}
	if run(t.Context(), toStdout, nil, &piped, io.Discard) != 0 || !bytes.HasPrefix(piped.Bytes(), []byte{0x1f, 0x8b}) {
		t.Fatalf("it printed %q", &piped)
	}
	master, terminal, err := termtest.Open(80, 24)
	check(t, err)
	defer master.Close()
	defer terminal.Close()
	if run(t.Context(), toStdout, nil, terminal, &complaint) != 1 || !strings.Contains(complaint.String(), "is a terminal") {
		t.Errorf("on a terminal it said %q", &complaint)
	}

	before, _ := os.ReadFile(written[0])
	cutShort := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(piped.Bytes()[:piped.Len()-4]) }))
	defer cutShort.Close()
	t.Setenv("PILOTLIGHT_URL", cutShort.URL)
	t.Setenv("PILOTLIGHT_TOKEN", "any")
	expect(t, 1, `no support bundle was written: .*cut short`, "support-bundle", "-o", written[0], dir)
	after, _ := os.ReadFile(written[0])
	if left, _ := os.ReadDir("."); !bytes.Equal(before, after) || len(left) != 1 {
		t.Errorf("a failure changed the earlier bundle, or left more than it: %v", left)
	}
}
