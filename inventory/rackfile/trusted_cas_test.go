package rackfile

import (
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestTrustedCAsKeepOnlyCertificates(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	server.Close()
	block := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	certificate, key, dir := block("CERTIFICATE", server.Certificate().Raw), block("PRIVATE KEY", []byte("secret")), t.TempDir()
	text := []byte(example(t, "os:", "trustedCAs: [site.pem]\nos:"))
	for saved, problem := range map[string]string{
		key + "Our site\n" + certificate + certificate:           "",
		"\ufeff" + strings.ReplaceAll(certificate, "\n", "\r\n"): "",
		key:                                "holds no certificate",
		block("CERTIFICATE", []byte("no")): "cannot be read",
	} {
		must(t, os.WriteFile(filepath.Join(dir, "site.pem"), []byte(saved), 0o600))
		file, err := RulesWith(nil).Parse(filepath.Join(dir, "rack.yaml"), text)
		if problem != "" {
			wantError(t, err, problem)
		} else if must(t, err); !slices.Equal(file.Rack.TrustedCAs, []string{certificate}) {
			t.Errorf("got %q", file.Rack.TrustedCAs)
		}
	}
	// A request to the API must not make the daemon read its own files.
	if _, err := Parse([]byte(example(t, "os:", "trustedCAs: ["+filepath.Join(dir, "site.pem")+"]\nos:"))); err == nil {
		t.Error("a path was read for a rack that is no file")
	}
}
