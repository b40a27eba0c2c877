package machineapi

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/netip"

	"github.com/pilotlight/pilotlight/boot/neighbor"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/server/reconcile"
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
func (a *API) noteAddress(agent reconcile.Agent, addr netip.Addr, report protocol.Report) {
	m, _ := a.Store.Machine(agent.Name)
	switch state := a.Store.State(agent.Name); {
	case state.AgentKey != agent.Key:
	case report.Live && m.HasPins() && lifecycle.CheckPins(m, state) == nil:
		a.Store.NoteProvenAddress(agent.Name, addr)
	default:
		a.Store.NoteAddress(agent.Name, addr)
	}
}

func (a *API) enrol(r *http.Request, request protocol.EnrolRequest) (none protocol.Enrolled, err error) {
	csr, err := x509.ParseCertificateRequest(request.CSR)
	if err != nil {
		return none, fmt.Errorf("%w: %w", protocol.ErrBadRequest, err)
	}
	key, err := protocol.KeyID(csr.PublicKey)
	if err := cmp.Or(csr.CheckSignature(), err); err != nil {
		return none, fmt.Errorf("%w: %w", protocol.ErrBadRequest, err)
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
