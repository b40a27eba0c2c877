package download

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestAStalledDownloadEnds(t *testing.T) {
	silent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/body" {
			_ = http.NewResponseController(w).Flush()
		}
		<-r.Context().Done()
	}))
	defer silent.Close()
	client := Client{HTTP: &http.Client{Transport: stallTransport{http.DefaultTransport, 50 * time.Millisecond}}}
	for _, path := range []string{"/header", "/body"} {
		err := client.ToFile(t.Context(), Source{URL: silent.URL + path}, newFile(t), 100, func() error { return nil })
		if err == nil || !strings.Contains(err.Error(), "nothing has come for") {
			t.Errorf("%s: got %v", path, err)
		}
	}
}
