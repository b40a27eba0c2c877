package main

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestImportFromNetBox(t *testing.T) {
	const token = "0123456789abcdef0123456789abcdef01234567"
	results := map[string]string{
		"/api/dcim/sites/": `{"id": 1, "slug": "ams1"}`,
		"/api/dcim/devices/": `{"id": 1, "name": "w1", "status": {"value": "active"}, "role": {"slug": "server"}, "serial": "SN1",
			"primary_ip4": {"id": 1, "address": "192.0.2.11/24"}, "oob_ip": {"id": 2, "address": "198.51.100.11/24"}},
			{"id": 2, "name": "tor1", "status": {"value": "active"}, "role": {"slug": "tor-switch"}}`,
		"/api/dcim/interfaces/": `{"id": 1, "device": {"id": 1}, "enabled": true, "name": "bond0", "type": {"value": "lag"}},
			{"id": 2, "device": {"id": 1}, "enabled": true, "name": "eno1", "lag": {"id": 1}, "mac_address": "52:54:00:00:00:01"},
			{"id": 3, "device": {"id": 1}, "enabled": true, "name": "eno2", "lag": {"id": 1}, "mac_address": "52:54:00:00:00:02"},
			{"id": 4, "device": {"id": 2}, "enabled": true, "name": "swp1", "mac_address": "52:54:00:00:00:03"}`,
		"/api/ipam/ip-addresses/": `{"id": 1, "address": "192.0.2.11/24", "status": {"value": "active"}, "assigned_object_id": 1}`,
	}
	netbox := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Token "+token {
			http.Error(w, `{"detail": "Invalid v1 token"}`, http.StatusForbidden)
			return
		}
		fmt.Fprintf(w, `{"results": [%s]}`, results[r.URL.Path])
	}))
	defer netbox.Close()
	t.Chdir(t.TempDir())
	for name, content := range map[string][]byte{
		"token": []byte("\ufeff" + token + "\r\n"), "ca.pem": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: netbox.Certificate().Raw}),
	} {
		if err := os.WriteFile(name, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}

	site := "--netbox " + netbox.URL + " --site ams1 --ca-file ca.pem"
	for _, tc := range []struct {
		environment, args string
		code              int
		output            string
	}{
		{token, site, 0, `(?s)name: w1.*Not carried over:.*device tor1`},
		{token, site, 0, `serial: SN1`},
		{token, site, 0, `bond:`},
		{token, site, 0, `198\.51\.100\.11`},
		{"stale", site + " --token-file token", 0, `name: w1`},
		{"stale", site, 1, `403 Forbidden \("Invalid v1 token"\)`},
		{"", site, 1, `set NETBOX_TOKEN`},
		{"", site + " --token-file " + token, 1, `--token-file names: no such file`},
		{token, site + " --ca-file token", 1, `not a file of certificates`},
		{token, "--netbox " + netbox.URL, 1, `--site, --rack or --tag`},
		{token, site + " machines.csv", 1, `takes no FILE`},
		{token, "machines.csv --tag gpu", 1, `--tag needs --netbox`},
	} {
		t.Setenv("NETBOX_TOKEN", tc.environment)
		var output bytes.Buffer
		code := run(t.Context(), strings.Fields("import "+tc.args), nil, &output, &output)
		if got := output.String(); code != tc.code || !regexp.MustCompile(tc.output).MatchString(got) || strings.Contains(got, token) {
			t.Errorf("import %s: got %d and:\n%s\nwant %d and %s", tc.args, code, got, tc.code, tc.output)
		}
	}
}
