package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"time"
)

func TestAnImportThatStopsSaysWhy(t *testing.T) {
	stalled, feed := io.Pipe()
	defer feed.Close()
	for _, test := range []struct {
		stdin     io.Reader
		sum       []string
		interrupt bool
		want      string
	}{
		{stdin: stalled, interrupt: true, want: "interrupted; nothing was imported"},
		{stdin: iotest.ErrReader(errors.New("the stick is gone")), want: "nothing was imported: the stick is gone"},
		{stdin: stalled, sum: []string{"--sha256="}, want: "64 hex digits"},
	} {
		t.Run(test.want, func(t *testing.T) {
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			daemon := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				if test.interrupt {
					interrupt()
				}
				_, _ = io.Copy(io.Discard, r.Body)
			}))
			defer daemon.Close()
			defer daemon.CloseClientConnections()
			t.Setenv("PILOTLIGHT_URL", daemon.URL)
			t.Setenv("PILOTLIGHT_TOKEN", "token")

			var stderr bytes.Buffer
			ended := make(chan int, 1)
			go func() {
				ended <- run(ctx, append([]string{"bundle", "import", "-"}, test.sum...), test.stdin, io.Discard, &stderr)
			}()
			select {
			case code := <-ended:
				if code != exitFailed || !strings.Contains(stderr.String(), test.want) {
					t.Errorf("got %d and %q", code, &stderr)
				}
			case <-time.After(time.Minute):
				t.Error("it still waits for its input")
			}
		})
	}
}

func TestABundleReplacesOnlyAPlainFile(t *testing.T) {
	dir := t.TempDir()
	pipe := filepath.Join(dir, "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	// No such directory can be made, so a path that is wrongly accepted leads to no download.
	cache := filepath.Join(pipe, "cache")
	for path, want := range map[string]string{dir: "not a plain file", pipe: "not a plain file", "-": "standard output"} {
		var stderr bytes.Buffer
		args := []string{"bundle", "create", "-f", "testdata/racks/flatcar.yaml", "--cache-dir", cache, path}
		code := run(t.Context(), args, nil, io.Discard, &stderr)
		if code != exitFailed || !strings.Contains(stderr.String(), want) {
			t.Errorf("%s: got %d and %q", path, code, &stderr)
		}
	}
}
