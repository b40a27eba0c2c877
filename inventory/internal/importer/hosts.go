package importer

import (
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/hosts"
)

// FromHosts is [Read] for hosts that the caller has read. So far it takes their names, roles, MACs and primary addresses.
func FromHosts(found []hosts.Host, skipped inventory.Problems) (*Draft, inventory.Problems) {
	r := &rack{report: report{dropped: skipped}}
	for _, h := range found {
		at := Place{h.At.Line, h.At.Path}
		m := &machine{at: at, name: word(h.Name.Text, at)}
		for _, role := range h.Roles {
			(&sheet{rack: r}).role(m, role.Text, at)
		}
		for _, p := range h.Ports {
			for _, mac := range p.MACs {
				if !p.ManagementOnly {
					r.addMAC(m, mac.Text, at)
				}
			}
		}
		if h.Address.Text != "" {
			m.address = r.ip(h.Address.Text, at)
		}
		r.machines = append(r.machines, m)
	}
	if len(r.machines) == 0 {
		r.faultf(Place{}, "lists no machine")
	}
	if len(r.machines) == 0 || !r.planNetwork() {
		return nil, r.faults
	}
	return newDraft(r.tree(), &r.report), r.faults
}
