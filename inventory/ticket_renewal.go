package inventory

import (
	"crypto/rand"
	"strings"
	"time"
)

// renewed returns the ticket for another script. Anyone can ask for a script, so a
// ticket that a machine may still be booting with keeps its value, and only lives longer.
func (t ticket) renewed(now time.Time) ticket {
	if t.SpentBy != "" || now.After(t.Expires) {
		t = ticket{Value: rand.Text()}
	}
	t.Expires = now.Add(ticketLifetime)
	return t
}

// BootMAC returns the NIC that a live system has booted by, which its ticket names.
func (c AgentConfig) BootMAC() MAC {
	_, text, _ := strings.Cut(c.Ticket, ".")
	mac, _ := ParseMAC(text)
	return mac
}
