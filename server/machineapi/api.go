// Package machineapi is the daemon's side of the machine API: it enrols agents,
// records their reports and tells them what to do next.
package machineapi

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"os"
	"time"

	"github.com/go-chi/chi/v5"
	"golang.org/x/time/rate"

	"github.com/pilotlight/pilotlight/boot/mirror"
	"github.com/pilotlight/pilotlight/ignition"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/server/trust"
)

const maxRequestBytes = 256 << 10

// API serves agents, and the assets and images that their machines pull.
type API struct {
	Store     *store.Store
	Assets    *mirror.Mirror
	Authority *trust.Authority
	// Version is the daemon's.
	Version string
	// Address is where machines reach the handler.
	Address netip.AddrPort
	// Await blocks until an installed machine has a step.
	Await func(ctx context.Context, machine, key string, report protocol.Report) protocol.Step
	// Configuration returns what an installed machine should be running with.
	Configuration func(inventory.Machine) (protocol.ConfigureStep, error)
	// Snapshot opens a snapshot of etcd.
	Snapshot   func(name string) (*os.File, error)
	StatusPage func() string
	Log        *slog.Logger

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
	routes.Method(http.MethodPost, protocol.DiscoverPath, http.MaxBytesHandler(handle(a, a.discover), maxDiscoveryBytes))
	routes.Get("/assets/{sha256}/{name}", a.Assets.Files().ServeHTTP)
	routes.Handle("/v2/*", a.Assets.Registry(a.Store.Rack, a.registryClient))
	return routes
}

// LiveIgnition returns the config that starts a machine's agent with a ticket or, with none, for discovery.
func (a *API) LiveIgnition(m inventory.Machine, ticket, agentURL string, agent inventory.Asset) ([]byte, error) {
	node := a.node(a.Store.Rack(), m)
	if node.Agent.Ticket = ticket; ticket == "" {
		node.Agent.Unlisted = m.MACs[0]
	}
	return ignition.Live(node, agentURL, agent)
}

func (a *API) node(rack *inventory.Rack, m inventory.Machine) ignition.Node {
	agent := protocol.AgentConfig{Machine: m.Name, Appliance: a.Address, CA: string(a.Authority.PEM()), StatusPage: a.StatusPage()}
	return ignition.Node{Rack: rack, Machine: m, Agent: agent}
}

var (
	errBadRequest = errors.New("bad request")
	errTooMany    = errors.New("too many reports")
	errNotAgent   = errors.New("not the enrolled agent of any machine")
)

func handle[In, Out any](a *API, serve func(*http.Request, In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var in In
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes)).Decode(&in); err != nil {
			a.reply(w, nil, fmt.Errorf("%w: %w", errBadRequest, err))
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
	case errors.Is(err, errBadRequest):
		http.Error(w, err.Error(), http.StatusBadRequest)
	case errors.Is(err, errNotAgent), errors.Is(err, lifecycle.ErrBadTicket):
		http.Error(w, err.Error(), http.StatusForbidden)
	case errors.Is(err, errTooMany):
		http.Error(w, err.Error(), http.StatusTooManyRequests)
	default:
		a.Log.Error("cannot answer an agent", "error", err)
		http.Error(w, "the appliance failed; see its log", http.StatusInternalServerError)
	}
}

func (a *API) enrol(r *http.Request, request protocol.EnrolRequest) (none protocol.Enrolled, err error) {
	csr, err := x509.ParseCertificateRequest(request.CSR)
	if err == nil {
		err = csr.CheckSignature()
	}
	if err != nil {
		return none, fmt.Errorf("%w: %w", errBadRequest, err)
	}
	key, err := protocol.KeyID(csr.PublicKey)
	if err != nil {
		return none, fmt.Errorf("%w: %w", errBadRequest, err)
	}
	m, listed := a.Store.Machine(request.Machine)
	if !listed {
		return none, fmt.Errorf("%w: the machine is not in the rack file", lifecycle.ErrBadTicket)
	}
	if err := a.admit(m, peerOf(r), request.Ticket, key); err != nil {
		if message := fmt.Sprintf("refused an enrolment from %s: %v", peerOf(r), err); errors.Is(err, lifecycle.ErrImpostor) {
			a.Store.RaiseAlarm(request.Machine, message)
		} else {
			a.Store.Trace(request.Machine, inventory.EventRefused, message)
		}
		return none, err
	}
	a.Store.NoteCall(request.Machine)
	certificate, err := a.Authority.SignAgent(request.Machine, csr.PublicKey)
	return protocol.Enrolled{Certificate: certificate}, err
}

func peerOf(r *http.Request) netip.Addr {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	return peer.Addr()
}

func (a *API) next(r *http.Request, report protocol.Report) (protocol.Step, error) {
	s, err := a.session(r)
	if err != nil {
		return protocol.Step{}, err
	}
	if step, dismissed := s.dismissal(report); dismissed {
		return step, nil
	}
	if _, _, err := s.load(); err == nil {
		a.Store.NoteCall(s.name)
	}
	if err := s.record(report); err != nil {
		return protocol.Step{}, err
	}
	s.noteAddress(peerOf(r), report)
	step, err := s.await(r.Context(), report)
	step.Status = s.status()
	return step, err
}

// await blocks until there is a step or anything else to tell the agent, for a while at most.
func (s session) await(ctx context.Context, report protocol.Report) (protocol.Step, error) {
	if step, due := s.reconfiguration(report); due {
		return step, nil
	}
	if step, due := s.reissue(report); due {
		return step, nil
	}
	ctx, cancel := s.untilStale(ctx, report)
	defer cancel()
	if report.Live {
		return s.awaitInstall(ctx, report.Staged)
	}
	return s.Await(ctx, s.name, s.key, report), nil
}
