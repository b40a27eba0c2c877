package download

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/boot/blobs"
)

func TestAStalledDownloadEnds(t *testing.T) {
	silent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/body" {
			_ = http.NewResponseController(w).Flush()
		}
		<-r.Context().Done()
	}))
	defer silent.Close()
	store, err := blobs.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	client := &http.Client{Transport: stallTransport{http.DefaultTransport, 50 * time.Millisecond}}
	for _, path := range []string{"/header", "/body"} {
		_, err := NewClient(store).ToStore(t.Context(), client, Source{URL: silent.URL + path}, blobs.Trusted)
		if err == nil || !strings.Contains(err.Error(), "nothing has come for") {
			t.Errorf("%s: got %v", path, err)
		}
	}
}
