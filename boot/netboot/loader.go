package netboot

import (
	"fmt"
	"net/http"
	"net/netip"
	"path"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/pilotlight/pilotlight/boot/ipxe"
	"github.com/pilotlight/pilotlight/inventory"
)

// loopingLoads is more fetches of a loader than a retry explains.
const loopingLoads = 3

// loader serves iPXE to UEFI HTTP Boot.
func (s *Server) loader(w http.ResponseWriter, r *http.Request) {
	loader := ipxe.Loader(chi.URLParam(r, "name"))
	file, err := s.Mirror.OpenLoader(loader)
	if err != nil {
		http.NotFound(w, r) // Not counted: iPXE asks for autoexec.ipxe at every boot.
		return
	}
	defer file.Close()
	w.Header().Set("Content-Type", "application/efi")
	http.ServeContent(w, r, "", time.Time{}, file)
	if peer, err := netip.ParseAddrPort(r.RemoteAddr); err == nil && r.Method == http.MethodGet {
		s.LoaderSent(peer.Addr(), loader, "HTTP")
	}
}

// LoaderSent records that a client has fetched a loader, and notices one that
// does so again and again without ever asking for its script.
func (s *Server) LoaderSent(client netip.Addr, loader ipxe.Loader, protocol string) {
	m, listed := s.Store.MachineByAddress(client)
	if !listed {
		return
	}
	event := inventory.EventLoader
	if loader == ipxe.BIOS {
		event = inventory.EventBIOSLoader
	}
	s.Store.Trace(m.Name, event, fmt.Sprintf("sent %s by %s", loader, protocol))
	earlier, _ := s.loads.Load(m.Name)
	loads, _ := earlier.(int)
	if s.loads.Store(m.Name, loads+1); loads+1 >= loopingLoads {
		s.Store.TraceStall(m.Name, inventory.CauseLoaderLoop.Errorf("the machine keeps fetching %s, and never asks for its script", loader))
	}
}

// ScriptNamed records that a machine's iPXE was not sent to a loader. If it comes for one again, it has started over.
func (s *Server) ScriptNamed(machine string) { s.loads.Delete(machine) }

// noticeKernel records that a machine has asked for the kernel, which is the last that iPXE is heard of.
func (s *Server) noticeKernel(files http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if peer, err := netip.ParseAddrPort(r.RemoteAddr); err == nil && path.Ext(r.URL.Path) == ".vmlinuz" {
			if m, listed := s.Store.MachineByAddress(peer.Addr()); listed {
				s.Store.Trace(m.Name, inventory.EventKernel, "sent the kernel")
			}
		}
		files.ServeHTTP(w, r)
	})
}
