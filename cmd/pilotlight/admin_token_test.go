package main

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
)

const formatOne = "testdata/released/format-1"

func copyOfFormatOne(t *testing.T) string {
	dataDir := t.TempDir()
	check(t, os.CopyFS(dataDir, os.DirFS(formatOne+"/data")))
	return dataDir
}

func TestNoTokenGoesToAnotherProgramOnTheDaemonsPort(t *testing.T) {
	if !cutOff(t) {
		return
	}
	for _, c := range []struct {
		name, url, token, removed string
		withTLS                   bool
	}{
		{name: "by a stale operator.url"},
		{name: "by the default address", removed: "operator.url"},
		{name: "with no ca.crt", removed: "ca.crt"},
		{name: "by PILOTLIGHT_URL", url: "http://localhost:7070"},
		{name: "with PILOTLIGHT_TOKEN", token: "another-admin-token"},
		{name: "with a certificate of its own", withTLS: true},
	} {
		t.Setenv("PILOTLIGHT_URL", c.url)
		t.Setenv("PILOTLIGHT_TOKEN", c.token)
		dataDir := copyOfFormatOne(t)
		if c.removed != "" {
			check(t, os.Remove(filepath.Join(dataDir, c.removed)))
		}
		var requests atomic.Int32
		listener, err := net.Listen("tcp", inventory.DefaultListen)
		check(t, err)
		other := &httptest.Server{Listener: listener, Config: &http.Server{
			Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }),
		}}
		if c.withTLS {
			other.StartTLS()
		} else {
			other.Start()
		}

		dir := "--data-dir=" + dataDir
		expect(t, 1, `ca\.crt.*token was not sent`, "machines", dir)
		for _, args := range [][]string{
			{"export", dir},
			{"__complete", "explain", dir, ""},
			{"doctor", "--offline", dir},
			{"backup", "-o", filepath.Join(t.TempDir(), "backup"), "--passphrase-file", formatOne + "/passphrase", dir},
		} {
			run(t.Context(), args, strings.NewReader(""), io.Discard, io.Discard)
		}
		if other.Close(); requests.Load() > 0 {
			t.Errorf("%s: the other program got %d requests", c.name, requests.Load())
		}
	}
}

func TestLoopbackAnswersWithAndWithoutTLS(t *testing.T) {
	if !cutOff(t) {
		return
	}
	dataDir := copyOfFormatOne(t)
	daemon := startDaemon(t, dataDir)
	address, plain := strings.CutPrefix(daemon.url, "http://")
	if !plain {
		t.Fatalf("operator.url is %s", daemon.url)
	}
	// A client that says nothing holds up no other.
	silent, err := net.Dial("tcp", address)
	check(t, err)
	defer silent.Close()

	authority, err := os.ReadFile(filepath.Join(dataDir, "ca.crt"))
	check(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	curl := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	for _, url := range []string{daemon.url + "/metrics", daemon.url + "/page-token", "https://" + address + "/metrics"} {
		response, err := curl.Get(url)
		check(t, err)
		if response.Body.Close(); response.StatusCode != http.StatusOK {
			t.Errorf("%s: %s", url, response.Status)
		}
	}

	t.Setenv("PILOTLIGHT_URL", strings.Replace(daemon.url, "127.0.0.1", "localhost", 1))
	expect(t, 0, `cp1`, "machines", "--data-dir", dataDir)
	t.Setenv("PILOTLIGHT_TOKEN", daemon.token)
	expect(t, 0, `cp1`, "machines", "--data-dir", t.TempDir())
}
