package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestACredentialIsWrittenOnlyToAPrivateFile(t *testing.T) {
	daemon := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"kubeconfig": "s3cret", "token": "s3cret"}`)
	}))
	defer daemon.Close()
	t.Setenv("PILOTLIGHT_URL", daemon.URL)
	t.Setenv("PILOTLIGHT_TOKEN", "any")
	for _, command := range []string{"kubeconfig", "token create ci", "token create ci -o json"} {
		file, err := os.Create(filepath.Join(t.TempDir(), "out"))
		check(t, err)
		check(t, file.Chmod(0o664))
		code := run(t.Context(), append(strings.Fields(command), "--data-dir", t.TempDir()), nil, file, t.Output())
		info, err := file.Stat()
		check(t, err)
		check(t, file.Close())
		if text, _ := os.ReadFile(file.Name()); code != 0 || info.Mode() != 0o600 || !strings.Contains(string(text), "s3cret") {
			t.Errorf("%s: exit %d, mode %v, text %q", command, code, info.Mode(), text)
		}
	}
}
