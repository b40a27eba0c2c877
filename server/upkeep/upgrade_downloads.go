package upkeep

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/server/fleet"
)

// downloads lists what the machine must download, or says which file the appliance lacks.
func (u *Upgrades) downloads(rack *inventory.Rack, m fleet.Machine, due outdated) (step protocol.PrepareStep, err error) {
	if err := u.Assets.CheckSysexts(rack, m.Machine); err != nil {
		return step, fatalError{err}
	}
	for _, version := range u.EtcdPath(rack, m.State) {
		if err := u.Assets.RequireEtcd(rack, version); err != nil {
			return step, err
		}
	}
	if due.node {
		if err := u.Assets.RequireImages(rack, m.Arch); err != nil {
			return step, err
		}
		if step.Sysext, err = u.kubernetesSysext(rack, m.Machine); err != nil {
			return step, err
		}
		step.Images = fleet.KubeadmImages(rack, m.State, rack.Kubernetes.Version)
		if fleet.StacksEtcd(rack, m.State) {
			step.Images = append(step.Images, rack.Kubernetes.EtcdImage(u.Assets.EtcdVersion(rack)))
		}
	}
	if due.os {
		if step.SysextPayloads, err = u.sysextPayloads(rack, m); err != nil {
			return step, err
		}
		step.Payload, err = u.Assets.Update(rack, m.Arch)
	}
	return step, err
}

func (u *Upgrades) kubernetesSysext(rack *inventory.Rack, m inventory.Machine) (inventory.Sysext, error) {
	sysexts, err := u.Assets.Sysexts(rack, m)
	i := slices.IndexFunc(sysexts, func(s inventory.Sysext) bool { return s.Extension == inventory.KubernetesSysext })
	if err != nil {
		return inventory.Sysext{}, err
	} else if i < 0 {
		return inventory.Sysext{}, fmt.Errorf("%s is a Node, and its roles no longer say so; put them back, or remove it", m.Name)
	}
	return sysexts[i], nil
}

// sysextPayloads returns what flatcar-update demands besides the OS's own payload, or says why the
// update would break one of the machine's extensions. An error that waiting cannot fix is fatal.
func (u *Upgrades) sysextPayloads(rack *inventory.Rack, m fleet.Machine) (payloads []inventory.Asset, err error) {
	changing := u.Store.Drift(rack, m.Machine, m.State).System().Fields()
	for _, name := range m.State.Running.Sysexts.VersionBound {
		if !slices.ContainsFunc(changing, func(field string) bool { return strings.HasPrefix(field, "sysexts."+name+".") }) {
			return nil, fatalError{fmt.Errorf("%s has the sysext %s, which works only on Flatcar %s; list an image for Flatcar %s under sysexts",
				m.Name, name, m.State.Running.OS, rack.OS.Version)}
		}
	}
	// An older agent reports none. The plan then uses the rack file's list, and the agent is replaced before the download.
	listed := rack.OfficialSysextsOf(m.Machine)
	names := slices.Concat(listed, m.State.Running.Sysexts.Official)
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if !inventory.ValidSysextName(name) {
			return nil, fatalError{fmt.Errorf("%s lists %q in %s, which is not an extension's name; remove it there", m.Name, name,
				inventory.EnabledSysextsPath)}
		}
		payload, status := u.Assets.SysextUpdate(rack, m.Arch, name)
		switch {
		case status.Ready:
			payloads = append(payloads, payload)
		case status.Failed && !slices.Contains(listed, name):
			return nil, fatalError{fmt.Errorf("%s has %s in %s, and so needs %s: %s "+
				"(a bundle has it only if the rack file lists `%[2]s: {official: true}` under sysexts)",
				m.Name, name, inventory.EnabledSysextsPath, status.Name, status.Message)}
		default:
			return nil, fmt.Errorf("waiting for %s: %s", status.Name, status.Message)
		}
	}
	return payloads, nil
}
