package lifecycle

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

// TicketLifetime covers a slow download of the live image and a slow boot.
const TicketLifetime = 30 * time.Minute

// ErrBadTicket is returned for a ticket that is unknown, expired or spent.
var ErrBadTicket = errors.New("the ticket is not valid")

// ErrImpostor is an [ErrBadTicket] that no honest boot explains.
var ErrImpostor = fmt.Errorf("%w", ErrBadTicket)

// Ticket lets one live boot fetch its Ignition config and enrol. It stands on
// a kernel command line, so it is no secret: it only ties those steps together.
type Ticket struct {
	Value   string    `json:"value"`
	Expires time.Time `json:"expires"`
	// SpentBy is the key that enrolled with it.
	SpentBy string `json:"spentBy,omitempty"`
}

// Fresh reports whether the ticket is unspent and has more than half of its lifetime left.
func (t Ticket) Fresh(now time.Time) bool {
	return t.SpentBy == "" && t.Expires.Sub(now) > TicketLifetime/2
}

// Through returns the ticket as it is handed out: its value, and the MAC address of the NIC that boots.
func (t Ticket) Through(mac inventory.MAC) string { return t.Value + "." + hex.EncodeToString(mac[:]) }

// Admit returns nil if the agent with this key may use the ticket value, and otherwise an [ErrBadTicket].
func (s State) Admit(value, key string, now time.Time) error {
	value, _, _ = strings.Cut(value, ".")
	t := s.Ticket
	latest := t.Value != "" && subtle.ConstantTimeCompare([]byte(t.Value), []byte(value)) == 1
	switch {
	case s.BootsFromDisk(now) && latest && t.SpentBy == "":
		return fmt.Errorf("%w: the permit to erase the machine has ended", ErrBadTicket)
	case s.BootsFromDisk(now):
		return fmt.Errorf("%w: the machine is installed", ErrImpostor)
	case !latest:
		return fmt.Errorf("%w: it is not the machine's latest", ErrBadTicket)
	case t.SpentBy != "" && (t.SpentBy != key || s.Installed() && !s.Wiping(now)):
		return fmt.Errorf("%w: another agent has used it", ErrImpostor)
	case t.SpentBy == "" && now.After(t.Expires):
		return fmt.Errorf("%w: it has expired", ErrBadTicket)
	}
	return nil
}

// Renewed returns the ticket for another script. Anyone can ask for a script, so a
// ticket that a machine may still be booting with keeps its value, and only lives longer.
func (t Ticket) Renewed(now time.Time) Ticket {
	if t.SpentBy != "" || now.After(t.Expires) {
		t = Ticket{Value: rand.Text()}
	}
	t.Expires = now.Add(TicketLifetime)
	return t
}
