package inventory

import (
	"cmp"
	"iter"
	"slices"

	"github.com/pilotlight/pilotlight/inventory/collect"
)

// Shared is what the rack or a group says once for its machines. Unlike [Settings], it is filled
// into each [Machine] as the file is read, so a machine's Disk and BMC are the ones in force.
type Shared struct {
	Disk DiskSelector `json:"disk,omitzero" doc:"The disk of each machine that names none, by path, size or kind."`
	BMC  *BMC         `json:"bmc,omitempty" doc:"The username, password and CA for each machine that has a bmc."`
}

// SharedLevels yields what the rack and each group share, with its path as [Rack.Levels] has it.
func (r *Rack) SharedLevels() iter.Seq2[string, Shared] {
	return func(yield func(string, Shared) bool) {
		more := yield("", r.Shared)
		for name, group := range collect.InOrder(r.Groups) {
			more = more && yield("groups."+name+".", group.Shared)
		}
	}
}

// Inheritance is what a machine gets unless it has its own.
type Inheritance struct {
	Disk         DiskSelector
	Username, CA string
	// UserAt is the path of the level that has the username, or else of the nearest with a bmc.
	UserAt string
	// Logins has the paths of the levels whose password may go with Username, nearest last.
	Logins []string
}

// InheritanceOf lays m's groups over the rack, in order.
func (r *Rack) InheritanceOf(m Machine) (in Inheritance) {
	add := func(at string, s Shared) {
		// Two selectors are never mixed, since the mixture could match a disk that neither does.
		if s.Disk != (DiskSelector{}) {
			in.Disk = s.Disk
		}
		if s.BMC == nil {
			return
		}
		if in.isOtherUser(s.BMC.Username) {
			in.Logins = nil
		}
		if s.BMC.Username != "" || in.Username == "" {
			in.Username, in.UserAt = s.BMC.Username, at
		}
		in.CA, in.Logins = cmp.Or(s.BMC.CA, in.CA), append(in.Logins, at)
	}
	add("", r.Shared)
	for _, name := range m.Groups {
		add("groups."+name+".", r.Groups[name].Shared)
	}
	return in
}

// isOtherUser keeps one user's password from being tried for another.
func (in Inheritance) isOtherUser(name string) bool {
	return name != "" && in.Username != "" && name != in.Username
}

// fillIn gives m what it leaves out. A pinned certificate stands in place of a CA, and IPMI has neither.
func (in Inheritance) fillIn(m *Machine) {
	m.Disk = cmp.Or(m.Disk, in.Disk)
	if b := m.BMC; b != nil {
		b.Username = cmp.Or(b.Username, in.Username)
		if b.Fingerprint == "" && !b.IPMI() {
			b.CA = cmp.Or(b.CA, in.CA)
		}
	}
}

// WithoutInherited returns a copy whose machines leave out the disk, username and CA that
// they would inherit, so that they follow an edit of their groups. Each has its own copy of its BMC.
func (r *Rack) WithoutInherited() *Rack {
	rack := *r
	rack.Machines = slices.Clone(r.Machines)
	for i := range rack.Machines {
		m := &rack.Machines[i]
		in := r.InheritanceOf(*m)
		m.Disk = unless(m.Disk, in.Disk)
		if m.BMC != nil {
			m.BMC = new(*m.BMC)
			m.BMC.Username, m.BMC.CA = unless(m.BMC.Username, in.Username), unless(m.BMC.CA, in.CA)
		}
	}
	return &rack
}

func unless[T comparable](value, inherited T) (own T) {
	if value != inherited {
		return value
	}
	return own
}
