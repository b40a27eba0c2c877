package inventory

import (
	"slices"
	"strings"
)

// Redacted returns the machine as a read-only caller sees it. That leaves out all that
// proves its identity, and every setting in which an operator might have put a secret.
func (v MachineView) Redacted() MachineView {
	v.Machine = Machine{
		Name: v.Name, MACs: v.MACs, Roles: v.Roles, Address: v.Address, Groups: v.Groups,
		Settings: Settings{Arch: v.Arch, Hostname: v.Hostname, Labels: v.Labels, Taints: v.Taints},
	}
	v.Status.Unconfigured, _, _ = strings.Cut(v.Status.Unconfigured, "\n")
	v.Status.Wipe = v.Status.Wipe.Redacted()
	if v.Status.Disk != nil {
		v.Status.Disk = new(v.Status.Disk.redacted())
	}
	if v.Status.Hardware != nil {
		h := *v.Status.Hardware
		h.Serial, h.UUID, h.Disks = "", "", slices.Clone(h.Disks)
		for i, disk := range h.Disks {
			h.Disks[i] = disk.redacted()
		}
		v.Status.Hardware = &h
	}
	return v
}

func (d Disk) redacted() Disk {
	d.Serial, d.WWN, d.Links = "", "", nil // The links are named after the other two.
	return d
}

// Redacted returns the entry without a program's output, which may quote anything.
func (e Entry) Redacted() Entry {
	e.Message = e.Summary()
	return e
}

// StoredFaultNotice begins the notice of each fault in the stored rack.
const StoredFaultNotice = "the stored rack is served, but would be refused as a new one"

// Redacted returns the status without the stored rack's faults, which may quote any setting.
func (s RackStatus) Redacted() RackStatus {
	s.Notices = slices.Clone(s.Notices)
	for i, notice := range s.Notices {
		if strings.HasPrefix(notice, StoredFaultNotice) {
			s.Notices[i] = StoredFaultNotice + "; an admin's `pilotlight status` says why"
		}
	}
	s.Notices = slices.Compact(s.Notices)
	return s
}
