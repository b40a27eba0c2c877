package inventory

import (
	"cmp"
	"slices"

	"github.com/pilotlight/pilotlight/inventory/collect"
)

// Boot says how a machine is netbooted. It can be set for the rack, a group or a machine.
type Boot struct {
	// Console lists the live system's consoles, as the kernel's console= takes them.
	Console []string `json:"console,omitempty"`
	// KernelArguments are added to the live system's command line.
	KernelArguments []string `json:"kernelArguments,omitempty"`
	FromDisk        DiskBoot `json:"fromDisk,omitempty" enum:"auto,exit,sanboot,no-offer"`
}

// DiskBoot is a way to send an installed machine from the network on to its disk.
type DiskBoot string

// The ways. The zero DiskBoot, or "auto", is DiskBootExit on UEFI and DiskBootSAN on BIOS.
const (
	DiskBootAuto DiskBoot = "auto"
	// DiskBootExit has iPXE fail, so that the firmware tries its next entry.
	DiskBootExit DiskBoot = "exit"
	// DiskBootSAN has iPXE start the first disk itself.
	DiskBootSAN DiskBoot = "sanboot"
	// DiskBootNoOffer gives the firmware no boot file at all.
	DiskBootNoOffer DiskBoot = "no-offer"
)

// BootOf is the Boot of [Rack.SettingsOf], at a cost that suits a packet.
func (r *Rack) BootOf(m Machine) Boot {
	boot := r.Boot
	for _, group := range m.Groups {
		boot = r.Groups[group].Boot.over(boot)
	}
	return m.Boot.over(boot)
}

func (b Boot) over(base Boot) Boot {
	b.Console = collect.Or(b.Console, base.Console)
	b.KernelArguments = slices.Concat(base.KernelArguments, b.KernelArguments)
	b.FromDisk = cmp.Or(b.FromDisk, base.FromDisk)
	return b
}
