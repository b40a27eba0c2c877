package machineapi

import (
	"net/netip"

	"github.com/pilotlight/pilotlight/boot/neighbor"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// admit makes key the one that speaks for m, if the request comes from m and has its ticket.
func (a *API) admit(m inventory.Machine, from netip.Addr, ticket, key string) error {
	peer, err := neighbor.Locate(from)
	if err != nil {
		return err
	}
	if err := a.Store.CheckPeer(m, peer); err != nil {
		return err
	}
	// An agent repeats an enrolment whose answer was lost, and anyone may have had the next ticket issued meanwhile.
	if state := a.Store.State(m.Name); state.AgentKey == key && !state.Installed() {
		return nil
	}
	return a.Store.Enrol(m.Name, ticket, key)
}

// noteAddress records the agent's address. Once a live agent has shown a pinned serial, no other address may enrol in its place.
func (s session) noteAddress(addr netip.Addr, report protocol.Report) {
	if m, state, err := s.load(); err == nil && report.Live && m.HasPins() && lifecycle.CheckPins(m, state) == nil {
		s.Store.NoteProvenAddress(s.name, addr)
	} else {
		s.Store.NoteAddress(s.name, addr)
	}
}
