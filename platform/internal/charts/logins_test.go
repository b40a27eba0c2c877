package charts

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/platform/internal/apitest"
)

func TestADownloadSaysWhetherItUsedALogin(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	t.Setenv("DOCKER_CONFIG", dir)
	tgz := apitest.Archive(t, "app", nil)
	_, private := registryWith(t, "app", tgz)
	_, public := registryWith(t, "app", tgz)
	config := fmt.Appendf(nil, `{"auths": {%q: {"username": "robot", "password": "hunter2"}}}`, private)
	if err := os.WriteFile(filepath.Join(dir, "config.json"), config, 0o600); err != nil {
		t.Fatal(err)
	}
	for host, want := range map[string]bool{private: true, public: false} {
		if _, got, err := Download(t.Context(), inventory.Chart{Repository: "oci://" + host, Name: "app", Version: "1.0.0"}); err != nil || got != want {
			t.Errorf("got %t and %v, want %t", got, err, want)
		}
	}
}

func TestTheLibraryShowsTheMirrorItsToken(t *testing.T) {
	chart := inventory.Chart{Repository: "oci://127.0.0.1:1", Name: "app", Version: "1.0.0"}
	registry, _ := registryWith(t, chart.MirrorPath(), apitest.Archive(t, "app", nil))
	mirror := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, token, _ := r.BasicAuth(); token != "token" && r.URL.Path != "/v2/" {
			http.NotFound(w, r)
			return
		}
		registry.ServeHTTP(w, r)
	}))
	defer mirror.Close()
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: mirror.Certificate().Raw})
	library := NewLibrary(nil, Cluster{Mirror: mirror.Listener.Addr().String(), MirrorCA: string(ca)})
	library.MirrorToken = "token"
	if _, err := library.fromMirror(t.Context(), chart); err != nil {
		t.Error(err)
	}
}
