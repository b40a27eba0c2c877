// Package machineapi is the daemon's side of the machine API: it enrols and authenticates agents,
// decodes their reports, and asks the planner for their next steps.
package machineapi

import (
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"time"

	"github.com/go-chi/chi/v5"
	"golang.org/x/time/rate"

	"github.com/pilotlight/pilotlight/boot/mirror"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/server/logs"
	"github.com/pilotlight/pilotlight/server/reconcile"
	"github.com/pilotlight/pilotlight/server/trust"
)

// API serves agents, and the assets and images that their machines pull.
type API struct {
	Store     *store.Store
	Assets    *mirror.Mirror
	Authority *trust.Authority
	Planner   *reconcile.Planner
	Logs      *logs.Relay
	Log       *slog.Logger

	discoveries *rate.Limiter
}

// Handler returns the routes, to be served with the authority's TLS settings.
func (a *API) Handler() http.Handler {
	a.discoveries = rate.NewLimiter(discoveriesPerSecond, discoveryBurst)
	routes := chi.NewRouter()
	routes.Get(protocol.TimePath, func(w http.ResponseWriter, _ *http.Request) {
		a.reply(w, protocol.Clock{Now: time.Now()}, nil)
	})
	routes.Post(protocol.EnrolPath, handle(a, a.enrol))
	routes.Post(protocol.NextPath, handle(a, a.next))
	routes.Get(protocol.SnapshotPath, a.serveSnapshot)
	routes.Get(protocol.LogRequestPath, a.logRequest)
	routes.Post(protocol.LogChunkPath, handle(a, a.logChunk))
	routes.Method(http.MethodPost, protocol.DiscoverPath, http.MaxBytesHandler(handle(a, a.discover), maxDiscoveryBytes))
	routes.Get("/assets/{sha256}/{name}", a.Assets.Files().ServeHTTP)
	routes.Handle("/v2/*", a.Assets.Registry(a.Store.Rack, a.registryClient))
	return a.reclaiming(routes)
}

var errTooMany = errors.New("too many reports")

func handle[In, Out any](a *API, serve func(*http.Request, In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var in In
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, protocol.MaxRequestBytes)).Decode(&in); err != nil {
			a.reply(w, nil, fmt.Errorf("%w: %w", protocol.ErrBadRequest, err))
			return
		}
		out, err := serve(r, in)
		a.reply(w, out, err)
	}
}

func (a *API) reply(w http.ResponseWriter, body any, err error) {
	switch {
	case err == nil:
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(body)
	case errors.Is(err, protocol.ErrBadRequest):
		http.Error(w, err.Error(), http.StatusBadRequest)
	case errors.Is(err, reconcile.ErrNotAgent), errors.Is(err, reconcile.ErrNotRestoring), errors.Is(err, lifecycle.ErrBadTicket),
		errors.Is(err, logs.ErrNotEnrolled):
		http.Error(w, err.Error(), http.StatusForbidden)
	case errors.Is(err, errTooMany):
		http.Error(w, err.Error(), http.StatusTooManyRequests)
	default:
		a.Log.Error("cannot answer an agent", "error", err)
		http.Error(w, "the appliance had an internal error; see its log", http.StatusInternalServerError)
	}
}

func peerOf(r *http.Request) netip.Addr {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	return peer.Addr()
}

// agentOf returns the caller whose certificate the TLS handshake has verified.
func agentOf(r *http.Request) (reconcile.Agent, error) {
	if r.TLS == nil || len(r.TLS.VerifiedChains) == 0 {
		return reconcile.Agent{}, reconcile.ErrNotAgent
	}
	certificate := r.TLS.VerifiedChains[0][0]
	key, err := protocol.KeyID(certificate.PublicKey)
	return reconcile.Agent{Name: certificate.Subject.CommonName, Key: key, Certificate: certificate}, err
}

func (a *API) next(r *http.Request, report protocol.Report) (*protocol.Step, error) {
	agent, err := agentOf(r)
	if err != nil {
		return nil, err
	}
	call, err := a.Planner.Receive(agent, report)
	if err != nil {
		return nil, err
	}
	a.noteAddress(agent, peerOf(r), report)
	a.Logs.NoteReport(agent.Name, agent.Key, report.ServesLogs)
	return call.Await(r.Context())
}

func (a *API) serveSnapshot(w http.ResponseWriter, r *http.Request) {
	agent, _ := agentOf(r) // A caller with no certificate is no machine, and is refused as such.
	file, err := a.Planner.Snapshot(agent)
	if err != nil {
		a.reply(w, nil, err)
		return
	}
	defer file.Close()
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Hour))
	http.ServeContent(w, r, "", time.Time{}, file)
}

// reclaiming has a restored daemon learn the addresses of machines that were installed after the
// backup. It does not know their agents' keys, but their certificates are of its own authority.
// A daemon that has lost its lease journal does the same for machines that are being installed.
func (a *API) reclaiming(next http.Handler) http.Handler {
	if _, restored := a.Store.Restored(); !restored && a.Store.LeaseNotice() == "" {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if agent, err := agentOf(r); err == nil {
			if err := a.Store.Reclaim(agent.Name, peerOf(r)); err != nil {
				a.Log.Error("cannot record the machine's address", "machine", agent.Name, "error", err)
			}
		}
		next.ServeHTTP(w, r)
	})
}

// registryClient says who is asking. A node's containerd shows the agent's certificate,
// which is held to the inventory at each request, so a revoked key is refused at once.
func (a *API) registryClient(r *http.Request) mirror.Client {
	client := mirror.Client{AtMachine: a.Store.IsMachine(peerOf(r))}
	if _, token, given := r.BasicAuth(); given {
		client.PackageOperator = subtle.ConstantTimeCompare([]byte(token), []byte(a.Authority.ChartToken())) == 1
	}
	if agent, err := agentOf(r); err == nil {
		m, listed := a.Store.Machine(agent.Name)
		state := a.Store.State(agent.Name)
		client.Enrolled = listed && state.AgentKey == agent.Key && (state.Installed() || lifecycle.CheckPins(m, state) == nil)
	}
	return client
}
