package lifecycle

import (
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

const (
	// permitLifetime keeps a permit in a restored backup, or one that was given and
	// forgotten, from erasing what has been put on the disk since.
	permitLifetime = time.Hour
	// resumeLifetime is how long an install that was cut short may start over.
	resumeLifetime = 7 * 24 * time.Hour
)

// Erase is what an operator has agreed to lose.
type Erase struct {
	Disk inventory.Disk `json:"disk"`
	// Others are the disks that the machine's snippets wipe, as the prompt named them.
	Others []inventory.Disk `json:"others,omitempty"`
	// By is the operator's token. It is empty in a permit that lets the install of a blank disk start over.
	By string `json:"by,omitempty"`
}

// Permit allows an install over a disk that holds something.
type Permit struct {
	Erase
	// MAC is that of the machine that reported the disk.
	MAC     inventory.MAC `json:"mac"`
	Expires time.Time     `json:"expires"`
	// Began is when writing first did.
	Began time.Time `json:"began,omitzero"`
}

// Grant permits an erase until an install succeeds, for an hour at most.
func (s *State) Grant(erase Erase, now time.Time) {
	s.Permit = &Permit{Erase: erase, MAC: s.BootMAC, Expires: now.Add(permitLifetime).UTC()}
}

// end is the last moment at which the permit could be used.
func (p Permit) end() time.Time {
	if p.Began.IsZero() {
		return p.Expires
	}
	return p.Began.Add(resumeLifetime)
}

// EraseArmed reports whether the machine has a permit that could still be used.
func (s State) EraseArmed(now time.Time) bool { return s.Permit != nil && now.Before(s.Permit.end()) }

// ArmedErase is nil while the disk is being written, since the erase has then happened.
func (s State) ArmedErase(now time.Time) *inventory.ArmedErase {
	switch {
	case s.Chore.Disk != nil:
		return &inventory.ArmedErase{Disk: s.Chore.Disk.String(), By: s.Chore.By}
	case !s.EraseArmed(now) || s.Phase == inventory.PhaseInstalling && !s.Permit.Began.IsZero():
		return nil
	}
	return &inventory.ArmedErase{Disk: s.Permit.Disk.String(), By: s.Permit.By, Expires: s.Permit.end()}
}

// BootsFromDisk is true of an installed machine, unless it is to be erased or wiped. No permit
// covers one that has joined the cluster, which would then not have been drained.
func (s State) BootsFromDisk(now time.Time) bool {
	return s.Installed() && (!s.EraseArmed(now) || s.HasJoined()) && !s.Wiping(now)
}

// SetAside makes an installed machine new, as its live system enrols, and keeps what it was for [State.Reinstate].
func (s *State) SetAside() {
	former := *s
	*s = former.Revoked()
	s.Phase, s.Permit, s.Ticket, s.Alarm = inventory.PhaseNew, former.Permit, former.Ticket, former.Alarm
	former.Permit, former.Ticket = nil, Ticket{}
	s.Former = &former
}

// Reinstate goes back to the installed system that was set aside, if there is one, and so revokes the live agent.
func (s *State) Reinstate() {
	if live := *s; live.Former != nil {
		*s = *live.Former
		s.Permit, s.Alarm = live.Permit, live.Alarm
	}
}

// PermitLapsed reports whether the permit has lapsed with the installed system still on a disk.
func (s State) PermitLapsed(now time.Time) bool {
	holdsIt := func(disk inventory.Disk) bool { return disk.System.Key == s.RetiredKey }
	return s.Former != nil && !s.EraseArmed(now) && s.Hardware != nil && slices.ContainsFunc(s.Hardware.Disks, holdsIt)
}

// BeginInstall notes that m's disk is about to be written. From then on it holds
// something, so the install needs a permit to start over. No retry extends that.
func (s *State) BeginInstall(m inventory.Machine, on *Installation, now time.Time) {
	if !s.Permits(m, on.Disk, now) {
		s.Grant(Erase{Disk: on.Disk}, now)
	}
	if permit := *s.Permit; permit.Began.IsZero() {
		permit.Began = now.UTC()
		s.Permit = &permit
	}
	s.Installation, s.Former = on, nil
	s.Installs++
}

// FinishInstall uses the permit up, and corrects the report of the disk, which dates from before.
func (s *State) FinishInstall(now time.Time) {
	s.InstalledAt, s.Permit, s.Failures = now.UTC(), nil, 0
	if s.Hardware == nil || s.Installation == nil {
		return
	}
	s.Hardware = new(*s.Hardware)
	s.Hardware.Disks = slices.Clone(s.Hardware.Disks)
	for i := range s.Hardware.Disks {
		if disk := &s.Hardware.Disks[i]; disk.SameAs(s.Installation.Disk) {
			disk.Blank, disk.Flatcar, disk.System = false, true, inventory.System{}
			disk.Contents = "the system installed at " + s.InstalledAt.Format(time.RFC3339) + ", and whatever that has stored"
		}
	}
}

// Permits reports whether m's disk may be written although it holds something.
func (s State) Permits(m inventory.Machine, disk inventory.Disk, now time.Time) bool {
	p := s.Permit
	switch {
	case p == nil || !p.Disk.SameAs(disk):
		return false
	case disk.Serial == "" && disk.WWN == "" && !slices.Contains(m.MACs, p.MAC):
		return false // Such a disk looks like its twin in any other machine.
	case disk.System != inventory.System{} && !s.condemns(disk.System):
		return false // It has been installed since, as a restored database cannot know.
	}
	halfWritten := !disk.Formatted || disk.Unbooted
	return now.Before(p.Expires) || halfWritten && now.Before(p.Began.Add(resumeLifetime))
}

// Unpermitted returns those of some other disks that no permit lets a snippet wipe.
func (s State) Unpermitted(others []inventory.Disk) []inventory.Disk {
	return inventory.FilterDisks(others, func(disk inventory.Disk) bool {
		return s.Permit == nil || !slices.ContainsFunc(s.Permit.Others, disk.SameAs)
	})
}

// condemns reports whether the operator has agreed to lose this very system.
func (s State) condemns(system inventory.System) bool {
	return system.Key == s.RetiredKey || s.Permit != nil && s.Permit.Disk.System == system
}

// Forgotten returns the disk that holds an install of m which this database has no record of.
func (s State) Forgotten(m inventory.Machine) (inventory.Disk, bool) {
	if s.Hardware != nil {
		for _, disk := range s.Hardware.Disks {
			if disk.System.Machine == m.Name && !s.condemns(disk.System) {
				return disk, true
			}
		}
	}
	return inventory.Disk{}, false
}
