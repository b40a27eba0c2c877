package plan

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

type refusals []inventory.Change

func (r *refusals) addf(machines []string, path, field, format string, args ...any) {
	*r = append(*r, inventory.Change{
		Field: field, Machines: machines, Effect: inventory.EffectRefused, Path: path, Reason: fmt.Sprintf(format, args...),
	})
}

// conflicts lists what the new rack asks for that no reinstall could fix
// in time, because it would harm a machine or a cluster that is running.
func (p plan) conflicts() (refused refusals) {
	installedAs, installedAt := map[inventory.MAC]string{}, map[netip.Addr]string{}
	for name, state := range p.states {
		if _, listed := p.after.ByName(name); (listed || state.InService()) && p.installation(name) != nil {
			for _, addr := range append([]netip.Addr{state.Installation.Address}, state.Installation.Others...) {
				installedAt[addr] = name
			}
		}
		if state.InService() {
			installedAs[state.BootMAC] = name
		}
	}
	delete(installedAt, netip.Addr{})

	if virtual := p.after.Topology(); len(virtual.Holders) > 0 && installedAt[virtual.Address] != "" {
		name := installedAt[virtual.Address]
		refused.addf([]string{name}, "kubernetes.endpoint", "kubernetes.endpoint",
			"%s is installed with %s; choose another endpoint, or reinstall %[1]s first", name, virtual.Address)
	}
	for _, name := range p.dropped() {
		if err := p.dropRefusal(name); err != nil {
			refused.addf([]string{name}, "machines", "machines", "%v", err)
		}
	}
	for i, m := range p.after.Machines {
		at, machine := inventory.MachinePath(i), []string{m.Name}
		for j, mac := range m.MACs {
			// Under a new name it would be new, and leave its work for the installer at its next boot.
			if name, installed := installedAs[mac]; installed && name != m.Name {
				refused.addf(machine, yamldoc.Item(at+".macs", j), "macs",
					"%s is installed as %s; run `pilotlight remove %[2]s` before renaming it to %s", mac, name, m.Name)
			}
		}
		claim := func(path, field string, addr netip.Addr) {
			name, used := installedAt[addr]
			// Format 1 let a dropped machine's address be given away, which must not block every later change.
			if on := p.installation(m.Name); used && name != m.Name && (on == nil || on.Address != addr) {
				refused.addf(machine, path, field,
					"%s is installed with %s; give %s another address, or first reinstall or remove %[1]s", name, addr, m.Name)
			}
		}
		claim(at+".address", "address", m.Address)
		for _, addr := range p.after.OtherAddresses(m) {
			claim(at+".interfaces", "interfaces", addr)
		}
		if on := p.installation(m.Name); p.runsCluster(m.Name) && on != nil && p.after.Kubernetes != nil {
			state := p.states[m.Name]
			losesRole := state.Has(inventory.DutyControlPlane) && !m.Has(inventory.ControlPlane) || state.InEtcd && !m.Has(inventory.Etcd)
			for _, field := range []string{"address", "roles"} {
				if !rules[field].satisfied(*on, p.after.Rack, m) && (field == "address" || losesRole) {
					refused.addf(machine, at+"."+field, field,
						"cannot change, since the cluster runs on %s; restore its %s, or run `pilotlight remove %[1]s` first",
						m.Name, field)
				}
			}
		}
	}
	return refused
}

// dropRefusal says why not even --prune drops a machine, if it does not.
func (p plan) dropRefusal(name string) error {
	switch state := p.states[name]; {
	case p.runsCluster(name) || p.cluster.Started() && (state.Has(inventory.DutyHAProxy) || state.Has(inventory.DutyKeepalived)):
		return fmt.Errorf("%s cannot be dropped, since the cluster runs on it; run `pilotlight remove %[1]s` first", name)
	case state.Busy():
		return fmt.Errorf("%s cannot be dropped until its %s has ended; keep it in the rack file until then", name, state.Chore.Kind)
	case state.Wiping(p.now):
		return fmt.Errorf("%s cannot be dropped while it is being wiped; wait, or run `pilotlight wipe %[1]s --cancel`", name)
	case state.Former != nil || state.EraseArmed(p.now) && (state.InService() || state.Phase == inventory.PhaseInstalling):
		return fmt.Errorf("%s cannot be dropped while it is being installed or erased; run `pilotlight install %[1]s --cancel` first", name)
	}
	return nil
}

// runsCluster reports whether the machine is a control plane or a member of etcd, or is to start the cluster.
func (p plan) runsCluster(name string) bool {
	return p.states[name].IsControlPlane() || p.states[name].InEtcd || p.cluster.Founding(name)
}

// frozen reports whether it is too late to change a field of the cluster.
func (p plan) frozen(r rule) bool {
	if !r.untilInit || p.cluster.Initialised() {
		return r.inCluster && p.cluster.Started()
	}
	return slices.ContainsFunc(p.cluster.Founders, func(name string) bool {
		return p.states[name].InCluster || p.states[name].Bootstrapping(p.now)
	})
}
