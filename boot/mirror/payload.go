package mirror

import (
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

// Payload returns what a machine needs to boot live, or says what is missing.
func (m *Mirror) Payload(rack *inventory.Rack, arch inventory.Arch) (inventory.Payload, error) {
	if err := m.require(m.installNeeds(rack, arch)); err != nil {
		return inventory.Payload{}, err
	}
	release := releaseOf(rack, arch)
	return inventory.Payload{
		Kernel: m.asset(release.key(kernelFile), kernelFile),
		Initrd: m.asset(release.key(initrdFile), initrdFile),
		Agent:  m.agent(arch).Asset("pilotlight"),
	}, nil
}

// Update returns the payload that takes an installed machine to the rack's release, or says why it is missing.
func (m *Mirror) Update(rack *inventory.Rack, arch inventory.Arch) (inventory.Asset, error) {
	n := m.updateNeed(rack, arch)
	return m.asset(n.keys[0], updateFile), m.require([]need{n})
}

// Agent returns the daemon's own build for an architecture, or says why it is missing.
func (m *Mirror) Agent(arch inventory.Arch) (inventory.Asset, error) {
	return m.agent(arch).Asset("pilotlight"), m.require([]need{m.agentNeed(arch)})
}

// Sysexts returns a machine's system extensions, or says which is missing or refused.
func (m *Mirror) Sysexts(rack *inventory.Rack, machine inventory.Machine) (sysexts []inventory.Sysext, err error) {
	for _, s := range m.sysextsOf(rack, machine) {
		if err := m.require([]need{m.sysextNeed(rack, s)}); err != nil {
			return nil, err
		}
		described, err := m.checkSysext(s)
		if err != nil {
			return nil, err
		}
		sysexts = append(sysexts, described)
	}
	return sysexts, nil
}

// SysextsByName is [Mirror.Sysexts] without a mirror: the assets have names only.
func SysextsByName(rack *inventory.Rack, machine inventory.Machine) []inventory.Sysext {
	return collect.Map(extensionsOf(rack, machine, releaseOf(rack, machine.Arch)), extension.byName)
}

// RequireImages says which of kubeadm's images is still missing, if any.
func (m *Mirror) RequireImages(rack *inventory.Rack, arch inventory.Arch) error {
	return m.require(m.kubeadmNeeds(rack, arch))
}

func (m *Mirror) asset(key, name string) inventory.Asset {
	b, _ := m.store.Lookup(key)
	return b.Asset(name)
}
