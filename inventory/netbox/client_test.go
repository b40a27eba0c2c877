package netbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
)

func wantError(t *testing.T, server Server, pattern string) {
	t.Helper()
	_, _, err := Read(t.Context(), server, amsterdamA1)
	if err == nil || !regexp.MustCompile(pattern).MatchString(err.Error()) {
		t.Errorf("got %v, want %s", err, pattern)
	} else if strings.Contains(err.Error(), v1Token) || strings.Contains(err.Error(), "exampleSecret") {
		t.Errorf("the token is in %q", err)
	}
}

func TestTokensAndBasePaths(t *testing.T) {
	for _, tc := range []struct{ token, given, basePath, path string }{
		{v1Token, v1Token + "\r\n", "", "/"},
		{v1Token, "Token " + v1Token, "", "/api"},
		{v2Token, v2Token, "/netbox", "/netbox"},
		{v2Token, "Bearer " + v2Token, "/netbox", "/netbox/api/"},
	} {
		m := newMock("4.6")
		m.token, m.basePath = tc.token, tc.basePath
		m.withRacks()
		server := serve(t, m)
		server.URL, server.Token = server.URL+tc.path, tc.given
		if got := describe(t, server, amsterdamA1); !strings.Contains(got, "cp1") {
			t.Errorf("%+v: got %s", tc, got)
		}
	}
}

func TestWhereTheTokenMayGo(t *testing.T) {
	for _, tc := range []struct {
		server Server
		want   string
	}{
		{Server{URL: "http://netbox.example.com", Token: v1Token}, "--allow-http"},
		{Server{URL: "http://localhost.example.com", Token: v1Token}, "--allow-http"},
		{Server{URL: "http://netbox.example.com", Token: v1Token, AllowHTTP: true}, "<nil>"},
		{Server{URL: "http://[::1]:8000", Token: v1Token}, "<nil>"},
		{Server{URL: v1Token, Token: v1Token}, "needs a URL"},
		{Server{URL: "https://me:" + v1Token + "@netbox.example.com", Token: v1Token}, "no login"},
		{Server{URL: "https://netbox.example.com/?token=" + v1Token, Token: v1Token}, "no query"},
		{Server{URL: "https://netbox.example.com", Token: v1Token + "\nmore"}, "one word"},
	} {
		c, err := newClient(tc.server)
		if got := fmt.Sprint(err); !strings.Contains(got, tc.want) || strings.Contains(got, v1Token) {
			t.Errorf("%+v: got %s, want %s", tc.server, got, tc.want)
		} else if err == nil && c.transport.Proxy != nil {
			t.Errorf("%s would go through a proxy", tc.server.URL)
		}
	}
}

func TestNothingLeadsTheTokenElsewhere(t *testing.T) {
	forbidden := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s%s was called", r.Host, r.URL) })
	plain := httptest.NewServer(forbidden)
	defer plain.Close()
	other := serve(t, forbidden)
	for _, target := range []string{plain.URL, other.URL} {
		wantError(t, serve(t, http.RedirectHandler(target+"/login?next="+v1Token, http.StatusFound)), `302 Found to ".*/login", which is not followed`)

		m := newMock("4.6")
		m.maxPageSize = 2
		m.withRacks()
		describe(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			answer := httptest.NewRecorder()
			m.ServeHTTP(answer, r)
			_, _ = io.WriteString(w, strings.ReplaceAll(answer.Body.String(), "http://netbox.invalid", target))
		})), amsterdamA1)
	}
	other.Roots = nil
	wantError(t, other, `unknown authority.*--ca-file`)
}

func TestBadAnswers(t *testing.T) {
	for _, tc := range []struct {
		status     int
		body, want string
	}{
		{401, `{"detail": "Token expired"}`, `^https://.*/api/dcim/sites/: 401 Unauthorized \("Token expired"\); the token must be valid`},
		{403, `{"detail": "Refused ` + v2Token + `"}`, `403 Forbidden \("Refused nbt_examplekey12.\[token\]"\)`},
		{403, `{"detail": "` + strings.Repeat("x", 160) + v2Token + `"}`, `\[token\]`},
		{403, `<html>Sign in`, `403 Forbidden; .*login page`},
		{200, `<!DOCTYPE html><title>Sign in</title>`, `not JSON; .*login page`},
		{404, `<html>`, `404 Not Found; .*base path`},
		{400, `{"id": ["Enter a number."]}`, `400 Bad Request .*Enter a number`},
		{429, ``, `429 Too Many Requests; try again in 30s`},
		{502, `<html>`, `502 Bad Gateway; NetBox or its proxy has failed`},
		{200, `{"status": "ok"}`, `not one of NetBox's lists`},
		{200, `{"count": 1, "results": [{"id": "one"}]}`, `not as NetBox's API describes`},
		{200, `{"count": 200001, "results": []}`, `more than 200000`},
		{200, `{"count": 2, "results": [{"id": 1}]}`, `changed while`},
		{200, `{"count": null, "next": "again", "results": [{"id": 1}]}`, `changed while`},
		{200, `{"count": null, "next": "again", "results": []}`, `changed while`},
		{200, strings.Repeat(" ", maxAnswerBytes+1), `larger than 16 MiB`},
	} {
		server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "30")
			w.WriteHeader(tc.status)
			_, _ = io.WriteString(w, tc.body)
		}))
		server.Token = v2Token
		wantError(t, server, tc.want)
	}
}

func TestAnEditBetweenOffsetsIsNoticed(t *testing.T) {
	m := newMock("4.2")
	m.maxPageSize = 2
	m.withRacks()
	wantError(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("offset") == "2" {
			m.tables["dcim/devices/"] = m.tables["dcim/devices/"][1:]
		}
		m.ServeHTTP(w, r)
	})), `devices/: the list changed while`)
}

func TestAStalledAnswerEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		cancel(errors.New("time is up"))
		<-r.Context().Done()
		panic(http.ErrAbortHandler) // Returning would complete the answer.
	}))
	if _, _, err := Read(ctx, server, amsterdamA1); !strings.Contains(fmt.Sprint(err), "time is up") {
		t.Errorf("got %v", err)
	}
}
