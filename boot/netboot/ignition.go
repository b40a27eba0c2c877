package netboot

import (
	"net/http"
	"strconv"

	"github.com/pilotlight/pilotlight/inventory"
)

func (s *Server) ignition(w http.ResponseWriter, r *http.Request, m inventory.Machine, _ inventory.MAC) {
	ticket := r.URL.Query().Get("ticket")
	if err := s.Store.CheckTicket(m.Name, ticket); err != nil {
		// A 4xx makes Ignition give up, and Flatcar then reboots for a new ticket.
		s.Store.Trace(m.Name, inventory.EventRefused, "no Ignition config: "+err.Error())
		s.refuse(w, http.StatusForbidden, err.Error())
		return
	}
	config, err := s.liveConfig(m, ticket)
	if err != nil {
		s.fail(w, m, err)
		return
	}
	s.Store.Trace(m.Name, inventory.EventIgnition, "sent the live Ignition config")
	writeIgnition(w, config)
}

func writeIgnition(w http.ResponseWriter, config []byte) {
	w.Header().Set("Content-Type", "application/vnd.coreos.ignition+json")
	w.Header().Set("Content-Length", strconv.Itoa(len(config)))
	_, _ = w.Write(config)
}

// renderedConfig is a machine's latest. Validating one costs far more than
// serving it, and anyone who has seen the script can ask again.
type renderedConfig struct {
	rack   *inventory.Rack
	ticket string
	text   []byte
}

func (s *Server) liveConfig(m inventory.Machine, ticket string) ([]byte, error) {
	rack := s.Store.Rack()
	cached, _ := s.configs.Load(m.Name)
	if config, ok := cached.(*renderedConfig); ok && config.rack == rack && config.ticket == ticket {
		return config.text, nil
	}
	text, err := s.render(rack, m, ticket)
	if err == nil {
		s.configs.Store(m.Name, &renderedConfig{rack, ticket, text})
	}
	return text, err
}

func (s *Server) render(rack *inventory.Rack, m inventory.Machine, ticket string) ([]byte, error) {
	payload, err := s.payload(rack, m.Arch)
	if err != nil {
		return nil, err
	}
	return s.LiveIgnition(m, ticket, s.BaseURL+payload.Agent.URLPath(), payload.Agent)
}
