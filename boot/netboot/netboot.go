// Package netboot serves, over plain HTTP, what a machine asks for before its
// agent runs: loaders, scripts, images and the live Ignition config. All of it
// is public.
package netboot

import (
	"net/http"
	"net/netip"
	"sync"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"github.com/pilotlight/pilotlight/boot/ipxe"
	"github.com/pilotlight/pilotlight/boot/mirror"
	"github.com/pilotlight/pilotlight/inventory"
)

// Inventory decides what each machine boots, and records how far it gets.
type Inventory interface {
	Rack() *inventory.Rack
	MachineByMAC(inventory.MAC) (inventory.Machine, bool)
	MachineByAddress(netip.Addr) (inventory.Machine, bool)
	Discovers(inventory.MAC) bool
	BootsFromDisk(name string) bool

	IssueTicket(name string, mac inventory.MAC) (string, error)
	CheckTicket(name, ticket string) error

	NoteBootAddress(inventory.Machine, inventory.Peer)
	Trace(name string, event inventory.Event, message string)
	TraceStall(name string, err error)
}

// Server answers from the inventory.
type Server struct {
	Store  Inventory
	Mirror *mirror.Mirror
	// BaseURL is where machines reach the handler, without a final slash.
	BaseURL string
	// LiveIgnition is given no ticket for a machine that is only being discovered.
	LiveIgnition func(m inventory.Machine, ticket, agentURL string, agent inventory.Asset) ([]byte, error)
	// Dropped is told of each request that names nothing that we serve.
	Dropped func()

	// These have at most an entry for each architecture or listed machine.
	payloads sync.Map // inventory.Arch: *checkedPayload
	configs  sync.Map // machine name: *renderedConfig
	loads    sync.Map // machine name: loaders fetched since its last script
}

// Handler returns the routes.
func (s *Server) Handler() http.Handler {
	routes := chi.NewRouter()
	routes.Use(middleware.GetHead)
	routes.NotFound(func(w http.ResponseWriter, _ *http.Request) { s.refuse(w, http.StatusNotFound, "not found") })
	routes.Get(ipxe.Loader("{name}").URLPath(), s.loader)
	routes.Get(ipxe.EntryPath, func(w http.ResponseWriter, _ *http.Request) { writeScript(w, ipxe.Entry(s.BaseURL)) })
	routes.Get("/ipxe/{mac}", s.withMachine(s.script))
	routes.Get("/unlisted/{mac}", s.unlisted)
	routes.Get("/ignition/{mac}", s.withMachine(s.ignition))
	routes.Get("/discovery/{mac}", s.discoveryIgnition)
	routes.With(s.noticeKernel).Get("/assets/{sha256}/{name}", s.Mirror.Files().ServeHTTP)
	return routes
}

type machineHandler func(http.ResponseWriter, *http.Request, inventory.Machine, inventory.MAC)

func (s *Server) withMachine(handle machineHandler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		mac, err := inventory.ParseMAC(chi.URLParam(r, "mac"))
		if err != nil {
			s.refuse(w, http.StatusBadRequest, err.Error())
			return
		}
		m, listed := s.Store.MachineByMAC(mac)
		if !listed {
			s.refuse(w, http.StatusNotFound, mac.String()+" is not in the rack file")
			return
		}
		w.Header().Set("Cache-Control", "no-store")
		handle(w, r, m, mac)
	}
}

func (s *Server) refuse(w http.ResponseWriter, status int, reason string) {
	s.Dropped()
	http.Error(w, reason, status)
}

// fail answers with a status that iPXE's scripts and Ignition both retry.
func (s *Server) fail(w http.ResponseWriter, m inventory.Machine, err error) {
	s.Store.TraceStall(m.Name, err)
	http.Error(w, "not ready; see the machine's timeline", http.StatusServiceUnavailable)
}
