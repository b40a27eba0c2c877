package store

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/internal/boltfile"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

const contactsKey = "contacts" // in the meta bucket: a contact by each machine's name

// contacts are kept in memory, since every agent calls twice a minute.
type contacts struct {
	mu sync.Mutex
	// byName is nil, and started zero, until the first use.
	byName       map[string]lifecycle.Contact
	started      time.Time
	nodesChecked bool
	// news counts the changes that may make a machine stale, or end that.
	news atomic.Uint64
}

func (s *Store) withContacts(use func(*contacts)) {
	c := &s.contacts
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byName == nil {
		c.byName, c.started = map[string]lifecycle.Contact{}, s.now()
		stored, err := boltfile.Read[map[string]lifecycle.Contact](s.db, boltfile.Meta, contactsKey)
		if err != nil {
			s.log.Error("cannot read when the machines were last seen", "error", err)
		}
		for name, known := range stored {
			// If the clock has been set back, the call must not pass for one of this run's.
			if !known.LastSeen.Before(c.started) {
				known.LastSeen = c.started.Add(-time.Second)
			}
			c.byName[name] = known
		}
	}
	use(c)
}

// NoteCall records, in memory, that the machine's enrolled agent has called.
func (s *Store) NoteCall(name string) {
	s.withContacts(func(c *contacts) {
		was, now := c.byName[name], s.now()
		if was.Switched != "" || was.LastSeen.Before(c.started) || now.Sub(was.LastSeen) > lifecycle.SilenceLimit {
			c.news.Add(1)
		}
		c.byName[name] = lifecycle.Contact{LastSeen: now}
	})
}

// NoteSwitch records, in memory, that the machine's BMC has carried an action out.
func (s *Store) NoteSwitch(name string, action inventory.PowerAction) {
	s.withContacts(func(c *contacts) {
		known := c.byName[name]
		if action == inventory.PowerOn && known.Switched != inventory.PowerOff {
			return // It may have been on all along.
		}
		known.Switched, known.SwitchedAt = action, s.now()
		c.byName[name] = known
		c.news.Add(1)
	})
}

// NoteNodesChecked records whether the Nodes' phases have just been brought up to date.
func (s *Store) NoteNodesChecked(checked bool) {
	s.withContacts(func(c *contacts) {
		if c.nodesChecked != checked {
			c.nodesChecked = checked
			c.news.Add(1)
		}
	})
}

// SaveContacts writes what [Store.NoteCall] and [Store.NoteSwitch] have recorded, in one transaction.
func (s *Store) SaveContacts() error {
	current := map[string]lifecycle.Contact{}
	s.withContacts(func(c *contacts) {
		for name, known := range c.byName {
			known.LastSeen, known.SwitchedAt = known.LastSeen.UTC(), known.SwitchedAt.UTC()
			current[name] = known
		}
	})
	if len(current) == 0 {
		return nil
	}
	return setMeta(s, contactsKey, current)
}

func (s *Store) observation(name string) (o lifecycle.Observation) {
	s.withContacts(func(c *contacts) {
		o = lifecycle.Observation{Contact: c.byName[name], Started: c.started, NodesChecked: c.nodesChecked}
	})
	return o
}

// Silent lists the machines whose agents should be calling, and are not. Callers must not change the list.
func (s *Store) Silent() []string { return s.silent.Get(s, s.findSilent) }

func (s *Store) findSilent() (names []string) {
	rack, now := s.Rack(), s.now()
	for _, m := range s.Machines() {
		state, o := s.State(m.Name), s.observation(m.Name)
		o.NodesChecked = true // An API that does not answer is reported as that.
		if stale, _ := o.Staleness(state, lifecycle.Overdue(rack, state, now), now); stale != "" && state.Maintenance == nil {
			names = append(names, m.Name)
		}
	}
	return names
}
