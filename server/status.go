package server

import (
	"fmt"
	"slices"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

func (d *daemon) status() inventory.RackStatus {
	status := d.planner.Status()
	status.Assets = d.assets.Status(d.store.Rack())
	status.Dropped, status.FullPools = d.drops.counts(), d.store.FullPools()
	ofMachines := d.ofMachines.Get(d.store, func() inventory.RackStatus {
		return inventory.RackStatus{Certificates: notable(d.certificates()), Notices: d.machineNotices()}
	})
	status.Certificates = ofMachines.Certificates
	status.Notices = append(status.Notices, d.store.RollbackNotices()...)
	if d.notice.rack == d.store.Rack() {
		status.Notices = append(status.Notices, d.notice.text)
	}
	status.Notices = slices.Concat(status.Notices, d.faultNotices(), ofMachines.Notices)
	if d.Interface == "" && len(d.store.Rack().Machines) > 0 {
		status.Notices = append(status.Notices,
			"no machine is answered, since the daemon has no --interface; the service's flags are in /etc/default/pilotlight")
	}
	if d.ports != nil {
		status.Network = d.networkStatus()
		status.Notices = append(status.Notices, status.Network.Faults...)
	}
	status.Notices = append(status.Notices, d.diskFaults()...)
	if notice := d.store.LeaseNotice(); notice != "" {
		status.Notices = append(status.Notices, notice)
	}
	if notice := lifecycle.MACsNotice(d.store.Rack()); notice != "" {
		status.Notices = append(status.Notices, notice)
	}
	if d.store.DiscoveryFull() {
		status.Notices = append(status.Notices,
			"the discovery list is full, so no other machine can be discovered; empty it with `pilotlight discovered --forget`")
	}
	return status
}

// certificates lists all that expire, the authorities first.
func (d *daemon) certificates() []inventory.Certificate {
	own := d.authority.Certificate()
	all := append([]inventory.Certificate{own}, d.upkeep.Certificates.List()...)
	for i, c := range all {
		// An agent's is reissued once the authority that signed it has been extended.
		if c.Machine != "" && c.Name == inventory.AgentCertificate {
			all[i].RenewAt = own.RenewAt.Add(c.NotAfter.Sub(own.NotAfter))
		}
	}
	return all
}

// notable keeps the authorities, and whichever of the machines' certificates ends first.
func notable(all []inventory.Certificate) []inventory.Certificate {
	i := slices.IndexFunc(all, func(c inventory.Certificate) bool { return c.Machine != "" })
	if i < 0 {
		return all
	}
	return append(all[:i:i], slices.MinFunc(all[i:], func(a, b inventory.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }))
}

// machineNotices name each machine that is in maintenance, has an erase armed, or was dropped.
func (d *daemon) machineNotices() (notices []string) {
	for _, m := range d.store.Machines() {
		if maintenance := d.store.State(m.Name).Maintenance; maintenance != nil {
			notices = append(notices, fmt.Sprintf("%s is %s; to end that, run `pilotlight maintenance end %[1]s`", m.Name, maintenance))
		}
		if erase := d.store.ArmedErase(m.Name); erase != nil {
			notices = append(notices, fmt.Sprintf("%s: %s; to withdraw that, run `pilotlight install %[1]s --cancel`", m.Name, erase))
		}
		if wipe := d.store.Wipe(m.Name); wipe.UnderWay() {
			notices = append(notices, fmt.Sprintf("%s: %s; to withdraw that, run `pilotlight wipe %[1]s --cancel`", m.Name, wipe))
		}
	}
	for _, m := range d.store.Dropped() {
		notices = append(notices,
			fmt.Sprintf("%s was dropped from the rack file, and is still installed; list it again, or run `pilotlight remove %[1]s`",
				m.Name))
	}
	return notices
}
