package lifecycle

import (
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

// Wipe permits erasing some disks of a retired machine, and is the record of that afterwards. The machine
// stays retired and counts as installed throughout, so no boot of it installs on the disks that are then blank.
type Wipe struct {
	By      string    `json:"by"`
	ArmedAt time.Time `json:"armedAt"`
	// Expires is an hour after ArmedAt and, once the wipe has Begun, a week after its last progress.
	Expires time.Time `json:"expires"`
	Begun   bool      `json:"begun,omitempty"`
	// AgentKey is that of the live agent. It is never the machine's AgentKey, so it gets no other step.
	AgentKey string               `json:"agentKey,omitempty"`
	Disks    []inventory.DiskWipe `json:"disks"`
}

// ArmWipe takes the place of any earlier wipe, and so revokes that one's agent.
func (s *State) ArmWipe(disks []inventory.Disk, by string, now time.Time) {
	s.Netboot, s.Ticket, s.Permit = netboot{}, Ticket{}, nil
	s.Wipe = &Wipe{
		By: by, ArmedAt: now.UTC(), Expires: now.Add(permitLifetime).UTC(),
		Disks: collect.Map(disks, func(disk inventory.Disk) inventory.DiskWipe { return inventory.DiskWipe{Disk: disk} }),
	}
}

// Wiping reports whether the machine has a wipe that could still erase something.
func (s State) Wiping(now time.Time) bool {
	return s.Phase == inventory.PhaseRetired && s.Wipe.Unfinished() && now.Before(s.Wipe.Expires)
}

// EnrolForWipe spends the ticket on the agent that is to wipe.
func (s *State) EnrolForWipe(key string) {
	s.Wipe = new(*s.Wipe)
	s.Wipe.AgentKey, s.Ticket.SpentBy, s.Netboot = key, key, netboot{}
}

// Unfinished reports whether a disk has no outcome yet. w may be nil.
func (w *Wipe) Unfinished() bool {
	return w != nil && slices.ContainsFunc(w.Disks, inventory.DiskWipe.Pending)
}

// Named returns the disks as the operator was shown them.
func (w *Wipe) Named() []inventory.Disk {
	return collect.Map(w.Disks, func(d inventory.DiskWipe) inventory.Disk { return d.Disk })
}

// Progressed returns the wipe as begun, and with news of the disk at an index.
func (w *Wipe) Progressed(i int, disk inventory.DiskWipe, now time.Time) *Wipe {
	next := *w
	next.Disks = slices.Clone(w.Disks)
	next.Disks[i], next.Begun, next.Expires = disk, true, now.Add(resumeLifetime).UTC()
	return &next
}

// Ended returns the wipe with each disk that had no outcome failed for a reason. w may be nil.
func (w *Wipe) Ended(reason string, now time.Time) *Wipe {
	if !w.Unfinished() {
		return w
	}
	if w.Begun {
		reason += "; any part of it may have been erased"
	}
	ended := *w
	ended.Disks = collect.Map(w.Disks, func(d inventory.DiskWipe) inventory.DiskWipe {
		if d.Pending() {
			d = d.Failed(reason)
			d.EndedAt = now.UTC()
		}
		return d
	})
	return &ended
}

// WipeStatus returns nil if the machine has no wipe.
func (s State) WipeStatus(now time.Time) *inventory.Wipe {
	w := s.Wipe
	if w == nil {
		return nil
	}
	if !s.Wiping(now) {
		w = w.Ended("the wipe has expired", w.Expires)
	}
	status := &inventory.Wipe{State: inventory.WipeFailed, By: w.By, ArmedAt: w.ArmedAt, Disks: w.Disks}
	switch {
	case w.Unfinished() && w.Begun:
		status.State, status.Expires = inventory.WipeRunning, w.Expires
	case w.Unfinished():
		status.State, status.Expires = inventory.WipeArmed, w.Expires
	case status.Erased() == len(w.Disks):
		status.State = inventory.WipeSucceeded
	}
	return status
}

// ObserveWipe adds the wipe to a status and, if the machine does not come or has stopped calling, says so.
func ObserveWipe(status *inventory.MachineStatus, r *inventory.Rack, name string, s State, o Observation, now time.Time) {
	if status.Wipe = s.WipeStatus(now); !status.Wipe.UnderWay() {
		return
	}
	if s.Wipe.AgentKey == "" {
		limit := r.Deadlines.Of(inventory.PhaseNew)
		if step, obstacle := s.Netboot.missingStep(r.Network.DHCP, limit > 0 && now.Sub(s.Wipe.ArmedAt) > limit); obstacle.Cause != "" {
			status.Diagnosis = diagnosis(obstacle, name, step)
		}
		return
	}
	// The agent calls while it erases, so it is judged like an idle one.
	Observe(status, name, State{Phase: s.Phase, AgentKey: s.Wipe.AgentKey}, o, now)
	if status.Diagnosis != nil {
		status.Diagnosis.Next = "boot " + name + " from the network, and its wipe carries on"
	}
}
