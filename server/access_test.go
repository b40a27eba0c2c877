package server

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/server/client"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

func TestAReadOnlyTokenChangesNothingAndSeesNoSecret(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t, "name: w1", "name: w1\n    install: {before: [echo hunter2]}").start()
	disk := used(pinnedSerial)
	disk.Links = []string{"/dev/disk/by-id/" + pinnedSerial}
	cp1 := r.bootLive("cp1", disk)
	cp1.report.Hardware.Serial = pinnedSerial
	cp1.report.Result = &protocol.Result{Step: protocol.Inspect, Error: "it failed\nhunter2"}
	cp1.expectWait(inventory.PhaseFailed, "it failed")
	secret, err := r.MakeToken(t.Context(), "wall", inventory.ReadOnly)
	must(t, err)

	seen := 0
	for route, methods := range r.contract().Paths {
		for method, operation := range methods {
			if route == "/events" {
				continue
			}
			got := r.api(strings.ToUpper(method), strings.ReplaceAll(route, "{name}", "cp1"), "{}", "Authorization", "Bearer "+secret)
			if method != "get" || !slices.Contains(operation.Tags, "read-only") {
				got.want(t, 403, "wall is read-only")
			} else if seen++; got.status != 200 || strings.Contains(got.body, pinnedSerial) || strings.Contains(got.body, "hunter2") {
				t.Errorf("%s: %d, %s", route, got.status, got.body)
			}
		}
	}
	r.api("GET", "/machines", "").want(t, 200, pinnedSerial, "hunter2")
	r.api("GET", "/machines/cp1/timeline", "").want(t, 200, "hunter2")

	reader, err := client.New(client.Options{DataDir: r.opts.DataDir, Token: secret})
	must(t, err)
	for rack, err := range reader.Watch(t.Context()) {
		if err != nil {
			wantError(t, err, "has ended")
			break
		}
		if text, _ := json.Marshal(rack); seen == 0 || bytes.Contains(text, []byte(pinnedSerial)) || bytes.Contains(text, []byte("hunter2")) {
			t.Errorf("the stream has %s", text)
		}
		_ = r.RevokeToken(t.Context(), "wall")
	}
	_, err = reader.Status(t.Context())
	wantError(t, err, "revoked")
}

func TestTokensAreStoredHashedAndNamedInTheLog(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t)
	var log bytes.Buffer
	r.opts.Log = slog.New(slog.NewTextHandler(io.MultiWriter(&log, t.Output()), nil))
	secret, err := r.start().MakeToken(t.Context(), "ci", inventory.Admin)
	must(t, err)
	for _, name := range []string{"ci", "admin"} {
		r.api("POST", "/tokens", `{"name": "`+name+`", "role": "admin"}`).want(t, 409)
	}
	r.api("DELETE", "/tokens/admin", "").want(t, 409, "admin.token")
	r.start().api("DELETE", "/machines/w1", "", "Authorization", "Bearer "+secret).want(t, 200)
	r.stop()

	database, err := os.ReadFile(filepath.Join(r.opts.DataDir, "inventory.db"))
	must(t, err)
	if all := string(database) + log.String(); strings.Contains(all, secret) || strings.Contains(all, r.token) {
		t.Error("a secret is in the database or the log")
	}
	if !regexp.MustCompile(`token=ci .*method=DELETE path=/api/v1/machines/w1 status=200`).Match(log.Bytes()) {
		t.Errorf("the change is not in:\n%s", &log)
	}
}

func TestWhoMayUseTheOperatorListener(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	bearer := []string{"Authorization", "Bearer " + r.token}
	r.fetch("GET", r.url+"/api/v1/machines", "").want(t, 401)
	r.fetch("GET", r.url+"/api/v1/machines", "", "Authorization", "Bearer ").want(t, 401)
	for _, machinesPort := range []string{"http://192.0.2.1:8080", "https://192.0.2.1:8443"} {
		for _, path := range []string{"/", "/api/v1/machines", "/metrics", "/page-token"} {
			r.fetch("GET", machinesPort+path, "", bearer...).want(t, 404)
		}
	}

	var page wire.NewToken
	must(t, json.Unmarshal([]byte(r.fetch("GET", r.url+"/page-token", "").want(t, 200).body), &page))
	r.api("GET", "/whoami", "", "Authorization", "Bearer "+page.Secret).want(t, 200, "read-only")
	for _, foreign := range [][]string{{"Host", "rebound.example.com"}, {"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"X-Forwarded-For", "192.0.2.9"}} {
		r.fetch("GET", r.url+"/page-token", "", foreign...).want(t, 401)
		r.fetch("GET", r.url+"/metrics", "", foreign...).want(t, 401)
	}

	r.opts.Listen = "0.0.0.0:7071"
	const remote = "https://192.0.2.1:7071"
	r.start().fetch("GET", remote+"/page-token", "", "Host", "localhost").want(t, 401)
	r.fetch("GET", remote+"/metrics", "").want(t, 401)
	r.fetch("GET", remote+"/metrics", "", bearer...).want(t, 200)
	r.fetch("GET", remote+"/healthz", "").want(t, 200)
	r.api("GET", "/whoami", "", "Authorization", "Bearer "+page.Secret).want(t, 401)
}
