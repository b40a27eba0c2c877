package agent

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

func TestAStepForAnotherSystemIsRefused(t *testing.T) {
	for live, kinds := range map[bool][]protocol.StepKind{
		true:  {protocol.Init, protocol.Join, "from-a-later-release"},
		false: {protocol.Fetch, protocol.Install, protocol.Reboot},
	} {
		a := agent{report: protocol.Report{Version: "v1", Live: live}}
		for _, kind := range kinds {
			if err := a.dispatch(t.Context(), protocol.Step{Kind: kind}); err == nil || !strings.Contains(err.Error(), "v1 knows no step") {
				t.Errorf("%s, live %v: got %v", kind, live, err)
			}
		}
	}
}

func TestOnlyAVerifiedDownloadIsStaged(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "image") }))
	defer server.Close()
	appliance := &client{server.URL, server.Client()}
	assetOf := func(content string) inventory.Asset {
		return inventory.Asset{Name: "image.bin.bz2", SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(content))), Size: int64(len(content))}
	}

	s, good, bad := staging{dir: t.TempDir()}, assetOf("image"), assetOf("other")
	err := s.fetch(t.Context(), appliance, []inventory.Asset{good, bad})
	if err == nil || len(s.verified) != 1 || s.verified[0] != good.SHA256 {
		t.Errorf("got %v, having verified %v", err, s.verified)
	}
	if files, _ := os.ReadDir(s.dir); len(files) != 1 || !strings.HasSuffix(files[0].Name(), ".bz2") {
		t.Errorf("staged %v", files)
	}
}

func TestADownloadThatIsCutOffGoesOnFromWhereItWas(t *testing.T) {
	const content = "the whole image"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Range") == "" {
			w.Header().Set("Content-Length", fmt.Sprint(len(content)))
			_, _ = io.WriteString(w, content[:4])
			return
		}
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
	}))
	defer server.Close()
	asset, to := inventory.Asset{SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(content))), Size: int64(len(content))}, t.TempDir()+"/image"
	err := (&client{server.URL, server.Client()}).download(t.Context(), asset, to)
	if got, _ := os.ReadFile(to); err != nil || string(got) != content {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAFailureLeadsWithItsCause(t *testing.T) {
	_, err := runProgram(t.Context(), "sh", "-c", `echo starting; echo "error: no such disk" >&2; echo "see the manual" >&2; exit 3`)
	if want := "sh: exit status 3: error: no such disk\nstarting\nerror: no such disk\nsee the manual"; err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
}

func TestAFailedPreflightIsSummedUpByItsCheck(t *testing.T) {
	output := "[preflight] Some fatal errors occurred:\n\t[ERROR Port-10259]: Port 10259 is in use\nerror: preflight checks failed"
	if got := digest("", output); !strings.HasPrefix(got, ": [ERROR Port-10259]: Port 10259 is in use\n") {
		t.Errorf("got %q", got)
	}
}

func TestAFailedMountIsSummedUpByItsFirstLine(t *testing.T) {
	const cause = "mount: /mnt: unknown filesystem type 'vfat'."
	if got := digest("", cause+"\n       dmesg(1) may have more information.\n"); !strings.HasPrefix(got, ": "+cause+"\n") {
		t.Errorf("got %q", got)
	}
}

func TestProgramsHaveAHome(t *testing.T) {
	t.Setenv("HOME", "")
	if home, err := runProgram(t.Context(), "printenv", "HOME"); err != nil || string(home) != "/root\n" {
		t.Errorf("got %q, %v", home, err)
	}
}
