package server

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/pilotlight/pilotlight/server/internal/wire"
)

// answer is a response, read to its end.
type answer struct {
	status int
	header http.Header
	body   string
}

// fetch makes a request with the given pairs of header names and values, and no other.
func (r *testRack) fetch(method, url, body string, headers ...string) answer {
	r.t.Helper()
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	must(r.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	response, err := r.http.Do(request)
	must(r.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(r.t, err)
	return answer{response.StatusCode, response.Header, string(text)}
}

// api is fetch as the admin, unless the headers say otherwise.
func (r *testRack) api(method, path, body string, headers ...string) answer {
	r.t.Helper()
	return r.fetch(method, r.url+wire.Prefix+path, body,
		append([]string{"Authorization", "Bearer " + r.token, "Content-Type", "application/json"}, headers...)...)
}

func (a answer) want(t *testing.T, status int, texts ...string) answer {
	t.Helper()
	for _, text := range append(texts, "") {
		if a.status != status || !strings.Contains(a.body, text) {
			t.Errorf("got %d, %.600s; want %d, with %q", a.status, a.body, status, texts)
			break
		}
	}
	return a
}

// contract is the daemon's own OpenAPI document.
type contract struct {
	OpenAPI string
	Paths   map[string]map[string]struct{ Tags []string }
	schemas *jsonschema.Compiler
}

func (r *testRack) contract() contract {
	text, c := r.api("GET", "/openapi.json", "").body, contract{schemas: jsonschema.NewCompiler()}
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	must(r.t, cmp.Or(err, json.Unmarshal([]byte(text), &c), c.schemas.AddResource("api.json", document)))
	return c
}

// route returns the documented path that a real one falls under.
func (c contract) route(path string) string {
	path, _, _ = strings.Cut(path, "?")
	for route := range c.Paths {
		if regexp.MustCompile("^" + strings.ReplaceAll(route, "{name}", "[^/]+") + "$").MatchString(path) {
			return route
		}
	}
	return ""
}

// check validates a body against the schema at the end of the given keys.
func (c contract) check(body []byte, keys ...string) error {
	pointer := "api.json#"
	for _, key := range keys {
		pointer += "/" + strings.NewReplacer("/", "~1", "{", "%7B", "}", "%7D").Replace(key)
	}
	schema, err := c.schemas.Compile(pointer)
	if err != nil {
		return err
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(body))
	return cmp.Or(err, schema.Validate(value))
}

func TestEveryAnswerIsAsTheOpenAPIDocumentSays(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	c := r.contract()
	if !strings.HasPrefix(c.OpenAPI, "3.1") {
		t.Errorf("it is OpenAPI %s", c.OpenAPI)
	}
	r.bootLive("w1", used("A")).expectWait("waiting", "--erase")
	r.bootLive("cp1", blank(pinnedSerial)).install()

	tried := map[string]bool{"get /events": true} // Its three kinds of data follow below.
	tried["post /support-bundle"] = r.api("POST", "/support-bundle", "{}").want(t, 200).header.Get("Content-Type") == "application/gzip"
	tried["post /backup"] = r.api("POST", "/backup", "").want(t, 200).header.Get("Content-Type") == "application/gzip"
	for _, call := range []struct {
		method, path, body string
		status             int
	}{
		{"GET", "/rack", "", 200},
		{"PUT", "/rack", r.api("GET", "/rack", "").body, 200},
		{"PUT", "/rack", "name: 7up!", 422},
		{"PUT", "/groups/fast", `{"labels": {"tier": "fast"}}`, 200},
		{"GET", "/groups", "", 200},
		{"GET", "/groups/fast", "", 200},
		{"PUT", "/machines/w9", `{"macs": ["02:00:00:00:00:09"], "groups": ["fast"]}`, 200},
		{"DELETE", "/groups/fast", "", 422},
		{"GET", "/machines", "", 200},
		{"GET", "/machines?limit=1&stuck=true", "", 200},
		{"GET", "/machines?phase=asleep", "", 422},
		{"GET", "/machines/cp1", "", 200},
		{"GET", "/machines/absent", "", 404},
		{"GET", "/machines/w1/timeline", "", 200},
		{"GET", "/machines/w1/logs", "", 409},
		{"POST", "/machines/w1/install", `{"erase": true}`, 200},
		{"DELETE", "/machines/w1/install", "", 200},
		{"GET", "/machines/w1/impact", "", 200},
		{"POST", "/machines/cp1/approve", "", 200},
		{"GET", "/machines/w1/power", "", 409},
		{"POST", "/machines/w1/power", `{"action": "on"}`, 409},
		{"GET", "/machines/w1/bmc", "", 409},
		{"POST", "/machines/w1/locate", `{"on": true}`, 409},
		{"GET", "/machines/w1/console", "", 426},
		{"DELETE", "/machines/w9", "", 200},
		{"DELETE", "/groups/fast", "", 200},
		{"GET", "/status", "", 200},
		{"GET", "/assets", "", 200},
		{"POST", "/assets/verify", "", 200},
		{"POST", "/assets/prune?dryRun=true", "", 200},
		{"POST", "/assets/bundle", "no bundle", 422},
		{"POST", "/assets/sync", "", 200},
		{"GET", "/leases", "", 200},
		{"DELETE", "/discovered", "", 200},
		{"DELETE", "/discovered/absent", "", 404},
		{"GET", "/cluster", "", 200},
		{"GET", "/platform", "", 200},
		{"DELETE", "/packages/any", "", 409},
		{"GET", "/crds", "", 409},
		{"DELETE", "/crds/any?objects=1", "", 409},
		{"POST", "/kubeconfig", `{"lifetimeSeconds": 60}`, 409},
		{"GET", "/upgrade", "", 200},
		{"GET", "/upgrade/plan", "", 200},
		{"POST", "/upgrade", `{"batch": 2}`, 409},
		{"POST", "/upgrade", `{"batch": -1}`, 422},
		{"POST", "/upgrade/pause", "", 409},
		{"POST", "/machines/w1/wipe", `{"disks": [{"path": "/dev/sda", "sizeBytes": 1, "blank": false}]}`, 409},
		{"DELETE", "/machines/w1/wipe", "", 409},
		{"GET", "/reboot", "", 200},
		{"POST", "/reboot/plan", `{"machines": ["cp1", "absent"]}`, 200},
		{"POST", "/reboot", `{"machines": ["w1"]}`, 409},
		{"POST", "/reboot", `{"machines": []}`, 422},
		{"POST", "/reboot/pause", "", 409},
		{"POST", "/reboot/resume", "", 409},
		{"POST", "/machines/w1/maintenance", `{"reason": "a fan"}`, 409},
		{"POST", "/machines/w1/maintenance", `{"reason": "two\nlines"}`, 422},
		{"DELETE", "/machines/w1/maintenance", "", 409},
		{"GET", "/certificates", "", 200},
		{"POST", "/certificates/renew", `{}`, 409},
		{"GET", "/updates", "", 200},
		{"GET", "/snapshots", "", 200},
		{"POST", "/snapshots", "", 409},
		{"POST", "/snapshots/any/restore", `{}`, 409},
		{"POST", "/machines/w1/remove", `{}`, 409},
		{"POST", "/machines/cp1/replace", `{"force": true}`, 200},
		{"GET", "/whoami", "", 200},
		{"POST", "/tokens", `{"name": "wall", "role": "read-only"}`, 200},
		{"POST", "/tokens", `{"name": "` + strings.Repeat("x", 1<<20) + `"}`, 413},
		{"GET", "/tokens", "", 200},
		{"POST", "/tokens/wall/resume", "", 200},
		{"DELETE", "/tokens/wall", "", 200},
	} {
		var got answer
		eventually(t, func() error { // Each edit of the rack starts a fetch, during which nothing is pruned.
			if got = r.api(call.method, call.path, call.body); strings.Contains(got.body, "assets are being fetched") {
				return errors.New(got.body)
			}
			return nil
		})
		got.want(t, call.status)
		method, route := strings.ToLower(call.method), c.route(call.path)
		response := map[bool]string{true: "200", false: "default"}[got.status == http.StatusOK]
		if err := c.check([]byte(got.body), "paths", route, method, "responses", response, "content", got.header.Get("Content-Type"), "schema"); err != nil {
			t.Errorf("%s %s: %v", call.method, call.path, err)
		}
		tried[method+" "+route] = true
	}
	for route, methods := range c.Paths {
		for method := range methods {
			if !tried[method+" "+route] {
				t.Errorf("%s %s is not tried", method, route)
			}
		}
	}

	event := []string{"paths", "/events", "get", "responses", "200", "content", "text/event-stream", "schema", "items"}
	for kind, data := range map[string]string{
		"status": r.api("GET", "/status", "").body, "machines": `{"items": [` + r.api("GET", "/machines/w1", "").body + `]}`,
		"removed": `{"names": ["w9"]}`,
	} {
		must(t, c.check(fmt.Appendf(nil, `{"event": %q, "data": %s}`, kind, data), event...))
	}
	if c.check([]byte(`{"event": "status", "data": {"name": 1}}`), event...) == nil {
		t.Error("the document allows anything")
	}
}
