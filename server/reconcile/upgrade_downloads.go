package reconcile

import (
	"fmt"
	"slices"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// prepareStep lists what the machine must download, or says which file the appliance lacks.
func (p *UpgradePlanner) prepareStep(
	rack *inventory.Rack, m inventory.Machine, state lifecycle.State, due outdated,
) (step protocol.PrepareStep, err error) {
	if err := p.assets.CheckSysexts(rack, m); err != nil {
		return step, fatalError{err}
	}
	for _, version := range p.versions.etcdPath(rack, state) {
		if err := p.assets.RequireEtcd(rack, version); err != nil {
			return step, err
		}
	}
	if due.node {
		if err := p.assets.RequireImages(rack, m.Arch); err != nil {
			return step, err
		}
		if step.Sysext, err = p.kubernetesSysext(rack, m); err != nil {
			return step, err
		}
		step.Images = kubeadmImages(rack, state, rack.Kubernetes.Version)
		if stacksEtcd(rack, state) {
			step.Images = append(step.Images, rack.Kubernetes.EtcdImage(p.assets.EtcdVersion(rack)))
		}
	}
	if due.os {
		if step.SysextPayloads, err = p.sysextPayloads(rack, m, state.Running); err != nil {
			return step, err
		}
		step.Payload, err = p.assets.Update(rack, m.Arch)
	}
	return step, err
}

func (p *UpgradePlanner) kubernetesSysext(rack *inventory.Rack, m inventory.Machine) (inventory.Sysext, error) {
	sysexts, err := p.assets.Sysexts(rack, m)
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
func (p *UpgradePlanner) sysextPayloads(
	rack *inventory.Rack, m inventory.Machine, running inventory.Running,
) (payloads []inventory.Asset, err error) {
	if bound := running.Sysexts.VersionBound; len(bound) > 0 {
		return nil, fatalError{fmt.Errorf("%s has the sysext %s, which works only on Flatcar %s; "+
			"list an image for Flatcar %s under sysexts, and run `pilotlight replace %[1]s`",
			m.Name, bound[0], running.OS, rack.OS.Version)}
	}
	// An older agent reports none. The plan then uses the rack file's list, and the agent is replaced before the download.
	listed := rack.OfficialSysextsOf(m)
	names := slices.Concat(listed, running.Sysexts.Official)
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if !inventory.ValidSysextName(name) {
			return nil, fatalError{fmt.Errorf("%s lists %q in %s, which is not an extension's name; remove it there", m.Name, name,
				inventory.EnabledSysextsPath)}
		}
		payload, status := p.assets.SysextUpdate(rack, m.Arch, name)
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
