package store

import (
	"fmt"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// IssueTicket records that the machine asked, through mac, to boot live, and
// returns its ticket. A fresh unspent one is handed out again, so that a retry
// or a curious operator's request does not strand a machine that is booting.
// The MAC travels in the ticket, and counts only when that is spent.
func (s *Store) IssueTicket(name string, mac inventory.MAC) (string, error) {
	message, now := "sent the live boot script to "+mac.String(), s.now().UTC()
	if state := s.State(name); !state.BootsFromDisk(now) && state.Ticket.Fresh(now) {
		s.Trace(name, inventory.EventScript, message)
		return state.Ticket.Through(mac), nil
	}
	var issued lifecycle.Ticket
	err := s.Record(name, inventory.EventScript, message, func(state *lifecycle.State) error {
		if state.BootsFromDisk(now) {
			return fmt.Errorf("a live boot is %w: the machine is installed", lifecycle.ErrWrongPhase)
		}
		if !state.Ticket.Fresh(now) {
			state.Ticket = state.Ticket.Renewed(now)
		}
		issued = state.Ticket
		return nil
	})
	return issued.Through(mac), err
}

// CheckTicket returns nil if the ticket could still be spent, and else a [lifecycle.ErrBadTicket].
func (s *Store) CheckTicket(name, value string) error {
	return s.State(name).Admit(value, "", s.now())
}

// Enrol spends a ticket, which makes key the only one that speaks for the
// machine. Repeating that with the same key changes nothing. During a wipe, the key is good for that alone.
func (s *Store) Enrol(name, value, key string) error {
	message := fmt.Sprintf("the agent enrolled with key %.16s", key)
	event, now := inventory.EventEnrolled, s.now()
	forWipe := s.State(name).Wiping(now)
	if forWipe {
		event = inventory.EventWipe
	}
	return s.Record(name, event, message, func(state *lifecycle.State) error {
		if state.Wiping(now) != forWipe {
			return fmt.Errorf("%w: a wipe has just been armed or withdrawn", lifecycle.ErrBadTicket)
		}
		if err := state.Admit(value, key, now); err != nil {
			return err
		}
		if state.Ticket.SpentBy == key {
			return errUnchanged
		}
		_, macText, _ := strings.Cut(value, ".")
		mac, _ := inventory.ParseMAC(macText)
		if m, _ := s.MachineByMAC(mac); m.Name != name {
			return fmt.Errorf("%w: the ticket is for a NIC that %s does not have", lifecycle.ErrBadTicket, name)
		}
		if forWipe {
			state.EnrolForWipe(key)
			return nil
		}
		if state.Installed() {
			state.SetAside()
		}
		state.Ticket.SpentBy, state.AgentKey, state.BootMAC = key, key, mac
		// What an earlier key reported, or was trusted with, says nothing about this one.
		state.Approved, state.Hardware, state.Installation, state.Failures = false, nil, nil, 0
		return nil
	})
}
