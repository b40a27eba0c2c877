package operatorapi

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/fleet"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

// A token travels only in the Authorization header. Unlike a cookie, a browser never
// adds that by itself, so cross-site request forgery is not possible.

// caller is who made a request.
type caller struct {
	inventory.Token
	secret string
}

type callerKey struct{}

func callerOf(ctx context.Context) caller { return ctx.Value(callerKey{}).(caller) }

// sees returns as much of a machine as the caller may see.
func (c caller) sees(m inventory.MachineView) inventory.MachineView {
	if c.Role != inventory.Admin {
		return m.Redacted()
	}
	m.Settings = m.WithoutPasswords()
	return m
}

// seesStatus is like sees, for the rack's status.
func (c caller) seesStatus(status inventory.RackStatus) inventory.RackStatus {
	if c.Role != inventory.Admin {
		return status.Redacted()
	}
	return status
}

func (a *API) authenticate(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		token, valid := a.Tokens.Identify(secret)
		if !strings.EqualFold(scheme, "Bearer") || !valid {
			a.metrics.unauthenticated.Inc()
			w.Header().Set("WWW-Authenticate", "Bearer")
			detail := "the bearer token is missing, wrong or revoked; the first token is in admin.token, in the daemon's data directory"
			if token.Suspended {
				detail = "the token is suspended, since the appliance was restored from a backup; " +
					"an admin can run `pilotlight token resume " + token.Name + "`"
			}
			problem(http.StatusUnauthorized, detail)(w, r)
			return
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, caller{token, secret})))
	})
}

const readersTag = "read-only"

// forReaders opens a route to read-only tokens.
func forReaders(o *huma.Operation) { o.Tags = []string{readersTag} }

func authorise(api huma.API) func(huma.Context, func(huma.Context)) {
	return func(ctx huma.Context, next func(huma.Context)) {
		if c := callerOf(ctx.Context()); c.Role != inventory.Admin && !slices.Contains(ctx.Operation().Tags, readersTag) {
			_ = huma.WriteErr(api, ctx, http.StatusForbidden, "this request needs an admin's token, and "+c.Name+" is read-only")
			return
		}
		next(ctx)
	}
}

var errRevoked = errors.New("the token has been revoked")

// whileAuthorised returns a context that ends within a second of the revocation of the caller's token. If stop
// has not been called a second later, the handler is taken to be blocked in a write, and interrupt is called to end that.
func (a *API) whileAuthorised(ctx context.Context, interrupt func()) (_ context.Context, stop func()) {
	authorised, revoke := context.WithCancelCause(ctx)
	watching, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for fleet.Await(watching, nil, time.After(time.Second)) {
			if authorised.Err() != nil {
				interrupt()
			} else if _, valid := a.Tokens.Identify(callerOf(ctx).secret); !valid {
				revoke(errRevoked)
			}
		}
	})
	return authorised, func() {
		cancel()
		watcher.Wait()
		revoke(nil)
	}
}

const auditedKey = "audited"

// audited has a GET logged as a change is, for what it reveals.
func audited(o *huma.Operation) { o.Metadata = map[string]any{auditedKey: true} }

// account counts every request, and logs each that is audited or may change something with the token that made it.
func (a *API) account(ctx huma.Context, next func(huma.Context)) {
	next(ctx)
	a.metrics.requests.WithLabelValues(ctx.Operation().OperationID, strconv.Itoa(ctx.Status())).Inc()
	if ctx.Method() != http.MethodGet || ctx.Operation().Metadata[auditedKey] != nil {
		requested := ctx.URL()
		a.audit(ctx.Context(), ctx.Operation().Summary,
			"from", ctx.RemoteAddr(), "method", ctx.Method(), "path", requested.RequestURI(), "status", ctx.Status())
	}
}

// audit goes straight to the handler, so that no log level hides who changed what.
func (a *API) audit(ctx context.Context, message string, args ...any) {
	record := slog.NewRecord(time.Now(), slog.LevelInfo, message, 0)
	record.Add("component", "audit", "token", callerOf(ctx).Name)
	record.Add(args...)
	_ = a.Log.Handler().Handle(ctx, record)
}

// isLocal reports whether a request is from this host, and from no other site's page. Only loopback
// requests have no TLS state, even where the client chose TLS. The Host check prevents DNS rebinding.
func isLocal(r *http.Request) bool {
	name := (&url.URL{Host: r.Host}).Hostname()
	addr, _ := netip.ParseAddr(name)
	site := r.Header.Get("Sec-Fetch-Site")
	proxied := r.Header.Get("Forwarded")+r.Header.Get("X-Forwarded-For") != ""
	return r.TLS == nil && (name == "localhost" || addr.IsLoopback()) && !proxied && (site == "" || site == "none" || site == "same-origin")
}

// openLocally requires a token unless the request is from this host.
func (a *API) openLocally(next http.Handler) http.Handler {
	guarded := a.authenticate(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isLocal(r) {
			next.ServeHTTP(w, r)
		} else {
			guarded.ServeHTTP(w, r)
		}
	})
}

// pageToken lets the status page be read on the appliance without a login.
func (a *API) pageToken(w http.ResponseWriter, r *http.Request) {
	if !isLocal(r) {
		problem(http.StatusUnauthorized, "log in with a token")(w, r)
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Content-Type", "application/json")
	secret := a.Tokens.Page()
	token, _ := a.Tokens.Identify(secret)
	_ = json.NewEncoder(w).Encode(wire.NewToken{Token: token, Secret: secret})
}

// problem answers with an RFC 9457 document, as the handlers' errors do.
func problem(status int, detail string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/problem+json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(huma.NewError(status, detail))
	}
}
