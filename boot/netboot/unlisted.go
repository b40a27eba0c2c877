package netboot

import (
	"net/http"
	"slices"

	"github.com/go-chi/chi/v5"

	"github.com/pilotlight/pilotlight/boot/ipxe"
	"github.com/pilotlight/pilotlight/inventory"
)

// unlisted boots a machine for discovery or, without that, lets go of one that someone
// else's DHCP server has sent here. iPXE cannot tell a 404 from a lost packet, so it would ask for ever.
func (s *Server) unlisted(w http.ResponseWriter, r *http.Request) {
	mac, err := inventory.ParseMAC(chi.URLParam(r, "mac"))
	if _, listed := s.Store.MachineByMAC(mac); listed || err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	rack, m := s.Store.Rack(), unlistedMachine(r, mac)
	if !s.Store.Discovers(mac) || !slices.Contains(rack.Arches(), m.Arch) {
		writeScript(w, ipxe.Unlisted(mac))
		return
	}
	payload, err := s.payload(rack, m.Arch)
	if err != nil {
		writeScript(w, ipxe.Wait(s.BaseURL, waitingForAssets))
		return
	}
	writeScript(w, ipxe.Live(s.BaseURL, m, rack.BootOf(m), payload, s.BaseURL+"/discovery/"+mac.String()+"?arch="+string(m.Arch)))
}

// discoveryIgnition starts an agent with no ticket, which can only report.
func (s *Server) discoveryIgnition(w http.ResponseWriter, r *http.Request) {
	mac, err := inventory.ParseMAC(chi.URLParam(r, "mac"))
	// One that has been listed while it booted is still served: its agent is then told to restart.
	if err != nil || !s.Store.Rack().Discovery {
		s.refuse(w, http.StatusNotFound, "not found")
		return
	}
	config, err := s.render(s.Store.Rack(), unlistedMachine(r, mac), "")
	if err != nil {
		http.Error(w, "not ready; see `pilotlight status`", http.StatusServiceUnavailable)
		return
	}
	writeIgnition(w, config)
}

// unlistedMachine goes by the architecture that iPXE was built for, which on a BIOS is i386.
func unlistedMachine(r *http.Request, mac inventory.MAC) inventory.Machine {
	m := inventory.Machine{Name: "unlisted", MACs: []inventory.MAC{mac}, Settings: inventory.Settings{Arch: inventory.AMD64}}
	if r.URL.Query().Get("arch") == string(inventory.ARM64) {
		m.Arch = inventory.ARM64
	}
	return m
}
