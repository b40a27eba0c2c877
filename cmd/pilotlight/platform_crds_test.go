package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestKeptCRDsAreListedUnderItems(t *testing.T) {
	daemon := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"items": [{"name": "bgppeers.metallb.io"}]}`)
	}))
	defer daemon.Close()
	t.Setenv("PILOTLIGHT_URL", daemon.URL)
	t.Setenv("PILOTLIGHT_TOKEN", "any")
	expect(t, 0, `\A\{\s+"items": \[\s+\{[^}]*bgppeers`, "platform", "crds", "-o", "json", "--data-dir", t.TempDir())
}
