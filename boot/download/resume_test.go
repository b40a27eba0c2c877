package download

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func newFile(t *testing.T) *os.File {
	file, err := os.CreateTemp(t.TempDir(), "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return file
}

func TestToFile(t *testing.T) {
	content := strings.Repeat("x", 2*chunkBytes)
	whole := func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, content) }
	hangUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	cut := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(len(content)))
		_, _ = io.WriteString(w, content[:chunkBytes])
	}
	noChunkFits := func(bytes int64) error {
		if bytes == chunkBytes {
			return errors.New("no room")
		}
		return nil
	}
	for name, tc := range map[string]struct {
		client  Client
		answers []http.HandlerFunc
		excess  int
		fault   string
	}{
		"a restart is waited for":  {client: Client{RetryFor: time.Minute}, answers: []http.HandlerFunc{hangUp, whole}},
		"no wait without RetryFor": {answers: []http.HandlerFunc{hangUp}, fault: "EOF"},
		"a refusal is final":       {client: Client{RetryFor: time.Minute}, answers: []http.HandlerFunc{http.NotFound}, fault: "404"},
		"a server ignores Range":   {answers: []http.HandlerFunc{cut, whole}},
		"too large":                {answers: []http.HandlerFunc{whole}, excess: 1, fault: "over the limit"},
		"the disk fills meanwhile": {client: Client{RequireSpace: noChunkFits}, answers: []http.HandlerFunc{whole}, fault: "no room"},
	} {
		t.Run(name, func(t *testing.T) {
			var requests atomic.Int64
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				tc.answers[min(int(requests.Add(1)), len(tc.answers))-1](w, r)
			}))
			defer server.Close()
			tc.client.HTTP = server.Client()
			file, from := newFile(t), Source{URL: server.URL + "/secret"}
			err := tc.client.ToFile(t.Context(), from, file, int64(len(content)-tc.excess), func() error { return nil })
			if got, _ := os.ReadFile(file.Name()); tc.fault == "" && (err != nil || string(got) != content) {
				t.Errorf("got %d bytes and %v", len(got), err)
			}
			if text := fmt.Sprint(err); !strings.Contains(text, tc.fault) || strings.Contains(text, "secret") {
				t.Errorf("got %v", err)
			}
			if int(requests.Load()) != len(tc.answers) {
				t.Errorf("got %d requests", requests.Load())
			}
		})
	}
}
