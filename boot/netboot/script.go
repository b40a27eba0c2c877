package netboot

import (
	"io"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/boot/ipxe"
	"github.com/pilotlight/pilotlight/boot/neighbor"
	"github.com/pilotlight/pilotlight/inventory"
)

// waitingForAssets stands in for the cause, which may name a mirror, since a script is public.
const waitingForAssets = "waiting for the appliance to have the boot files; see pilotlight status"

func (s *Server) script(w http.ResponseWriter, r *http.Request, m inventory.Machine, mac inventory.MAC) {
	s.loads.Delete(m.Name)
	rack := s.Store.Rack()
	if rack.Network.DHCP != inventory.DHCPServer && strings.HasPrefix(r.UserAgent(), "iPXE/") {
		s.recordAddress(r, m)
	}
	if s.Store.BootsFromDisk(m.Name) {
		s.Store.Trace(m.Name, inventory.EventScript, "sent the disk boot script to "+mac.String())
		writeScript(w, ipxe.Disk(m.Name, rack.BootOf(m).FromDisk))
		return
	}
	payload, err := s.payload(rack, m.Arch)
	if err != nil {
		s.Store.TraceStall(m.Name, err)
		writeScript(w, ipxe.Wait(s.BaseURL, waitingForAssets))
		return
	}
	ticket, err := s.Store.IssueTicket(m.Name, mac)
	if err != nil {
		s.fail(w, m, err)
		return
	}
	writeScript(w, ipxe.Live(s.BaseURL, m, rack.BootOf(m), payload, s.BaseURL+"/ignition/"+mac.String()+"?ticket="+ticket))
}

// recordAddress notes the address that another DHCP server has given the machine's iPXE.
func (s *Server) recordAddress(r *http.Request, m inventory.Machine) {
	from, _ := netip.ParseAddrPort(r.RemoteAddr)
	if peer, err := neighbor.Locate(from.Addr()); err == nil {
		s.Store.NoteBootAddress(m, peer)
	}
}

func writeScript(w http.ResponseWriter, script string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(w, script)
}

// checkedPayload spares each request from looking for the files again.
type checkedPayload struct {
	inventory.Payload
	rack *inventory.Rack
	at   time.Time
}

func (s *Server) payload(rack *inventory.Rack, arch inventory.Arch) (inventory.Payload, error) {
	cached, _ := s.payloads.Load(arch)
	if checked, ok := cached.(*checkedPayload); ok && checked.rack == rack && time.Since(checked.at) < time.Second {
		return checked.Payload, nil
	}
	payload, err := s.Mirror.Payload(rack, arch)
	if err != nil {
		return payload, inventory.CauseAssetMissing.Errorf("%v", err)
	}
	s.payloads.Store(arch, &checkedPayload{payload, rack, time.Now()})
	return payload, nil
}
