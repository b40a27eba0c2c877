package inventory

import (
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"
)

// ticketLifetime covers a slow download of the live image and a slow boot.
const ticketLifetime = 30 * time.Minute

// ErrBadTicket is returned for a ticket that is unknown, expired or spent.
var ErrBadTicket = errors.New("the ticket is not valid")

// ErrImpostor is an [ErrBadTicket] that no honest boot explains.
var ErrImpostor = fmt.Errorf("%w", ErrBadTicket)

// ticket lets one live boot fetch its Ignition config and enrol. It stands on
// a kernel command line, so it is no secret: it only ties those steps together.
type ticket struct {
	Value   string    `json:"value"`
	Expires time.Time `json:"expires"`
	// SpentBy is the key that enrolled with it.
	SpentBy string `json:"spentBy,omitempty"`
}

// IssueTicket records that the machine asked, through mac, to boot live, and
// returns its ticket. A fresh unspent one is handed out again, so that a retry
// or a curious operator's request does not strand a machine that is booting.
// The MAC travels in the ticket, and counts only when that is spent.
func (s *Store) IssueTicket(name string, mac MAC) (string, error) {
	message, now := "sent the live boot script to "+mac.String(), s.now().UTC()
	if state := s.State(name); !state.bootsFromDisk(now) && state.Ticket.fresh(now) {
		s.Trace(name, EventScript, message)
		return state.Ticket.through(mac), nil
	}
	var issued ticket
	err := s.Record(name, EventScript, message, func(state *State) error {
		if state.bootsFromDisk(now) {
			return fmt.Errorf("a live boot is %w: the machine is installed", errWrongPhase)
		}
		if !state.Ticket.fresh(now) {
			state.Ticket = state.Ticket.renewed(now)
		}
		issued = state.Ticket
		return nil
	})
	return issued.through(mac), err
}

func (t ticket) fresh(now time.Time) bool {
	return t.SpentBy == "" && t.Expires.Sub(now) > ticketLifetime/2
}

func (t ticket) through(mac MAC) string { return t.Value + "." + hex.EncodeToString(mac[:]) }

// CheckTicket returns nil if the ticket could still be spent, and else an [ErrBadTicket].
func (s *Store) CheckTicket(name, value string) error {
	return s.State(name).admit(value, "", s.now())
}

// Enrol spends a ticket, which makes key the only one that speaks for the
// machine. Repeating that with the same key changes nothing.
func (s *Store) Enrol(name, value, key string) error {
	return s.Record(name, EventEnrolled, fmt.Sprintf("the agent enrolled with key %.16s", key), func(state *State) error {
		if err := state.admit(value, key, s.now()); err != nil {
			return err
		}
		if state.Ticket.SpentBy == key {
			return errUnchanged
		}
		_, macText, _ := strings.Cut(value, ".")
		mac, _ := ParseMAC(macText)
		if m, _ := s.MachineByMAC(mac); m.Name != name {
			return fmt.Errorf("%w: it is for a NIC that the machine does not have", ErrBadTicket)
		}
		if state.Installed() {
			state.setAside()
		}
		state.Ticket.SpentBy, state.AgentKey, state.BootMAC = key, key, mac
		// What an earlier key reported, or was trusted with, says nothing about this one.
		state.Approved, state.Hardware, state.Installation, state.Failures = false, nil, nil, 0
		return nil
	})
}

func (s State) admit(value, key string, now time.Time) error {
	value, _, _ = strings.Cut(value, ".")
	t := s.Ticket
	latest := t.Value != "" && subtle.ConstantTimeCompare([]byte(t.Value), []byte(value)) == 1
	switch {
	case s.bootsFromDisk(now) && latest && t.SpentBy == "":
		return fmt.Errorf("%w: the permit to erase the machine has ended", ErrBadTicket)
	case s.bootsFromDisk(now):
		return fmt.Errorf("%w: the machine is installed", ErrImpostor)
	case !latest:
		return fmt.Errorf("%w: it is not the machine's latest", ErrBadTicket)
	case t.SpentBy != "" && (t.SpentBy != key || s.Installed()):
		return fmt.Errorf("%w: another agent has used it", ErrImpostor)
	case t.SpentBy == "" && now.After(t.Expires):
		return fmt.Errorf("%w: it has expired", ErrBadTicket)
	}
	return nil
}
